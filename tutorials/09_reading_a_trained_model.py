# %% [markdown]
# # 9. Reading a trained model
#
# On our artificial tasks, we knew why a reader was right or wrong. On real text we have to find the
# reason, which is the subject of *interpretability*. In this lesson you derive an estimate of which
# attention weights matter, test it with ablations, and sort a reader's mistakes into kinds. It
# follows lessons 7 and 8.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
from collections import Counter

import numpy as np

import minirc
from minirc import log_softmax, nn
from minirc.course.lessons import new_plot, published_reader, real_squad, show
from minirc.squad import GoldAnswer, Question, tokenize
from minirc.squad.examples import Example
from minirc.squad.mistakes import judge
from minirc.viz.answer_figures import word_figure
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# minirc comes with a reader that was trained on SQuAD. It is lesson 7's BiDAF with a few additions,
# such as an input feature that marks the words that are in both the question and the passage. We
# ask it a question. Then we add a sentence that does not change the correct answer, and ask again.
#
# **Predict.** The new sentence is about another building. Would it mislead you? Will it mislead the
# reader?
#
# <details><summary>Answer</summary>
#
# It misleads the reader. The new sentence shares three words in a row with the question, "designed
# the stone". Both the reader's attention and its extra feature respond to shared words.
#
# </details>

# %%
reader = minirc.Reader.load()
question = "Who designed the stone bridge?"
plain = "The stone bridge is the work of Anna Weber."
passage = plain + " Paul Klein designed the stone tower."
for text in (plain, passage):
    answer = reader.answer(text, question)
    print(f"{text}\n    {answer.text!r}, with probability {answer.probability:.2f}")

# %% tags=["claims"]
assert reader.answer(plain, question).text == "Anna Weber"
assert answer.text == "Paul Klein"

# %% [markdown]
# An input that is designed to make a model fail is an *adversarial example*. Can the reader's
# attention tell us why it failed? Here is its context-to-question map $\alpha$, with a row for each
# token of the passage, as in lesson 7. `reader.batcher` turns tokens into the model's input, and
# `nn.record_attention` keeps the attention weights of a forward pass.

# %%
words, asked = (tuple(tokenize(text).words) for text in (passage, question))
batch, NAME = reader.batcher([Example(words, asked)]), "attention.context_to_question"
with nn.record_attention(reader.model) as maps:
    logits = reader.model(batch)  # (1, 2, N): for the start and for the end
alpha = maps[NAME]  # (1, N, M)
figure = heat_map(alpha.data[0], words, asked, "Attention weights")
figure.axes[0].set(xlabel="question (key)", ylabel="passage (query)")
show(figure, "09-weight")

# %% [markdown]
# Every row sums to 1, whether its token matters or not. So the map shows what each token attends
# to, but not which of these weights the answer depends on.
#
# ## Weight times gradient
#
# An *attribution* method gives each part of a model's computation a number that says how much it
# contributed to an output. We derive one for attention weights, in three steps.
#
# **Choose the output to explain.** Let $y = \ln p_\text{start} + \ln p_\text{end}$, at the first
# and the last token of the reader's answer. That is the *log-probability* of the answer.
#
# **Define what "matters" means.** A weight matters if $y$ would change without it. We could ablate
# each $\alpha_{ij}$ by setting it to 0, and run the model again. But for N passage tokens and M
# question tokens, that takes $N \times M$ forward passes.
#
# **Estimate all the ablations at once.** A small change $\Delta$ in one weight changes $y$ by about
# $\Delta \, \partial y / \partial \alpha_{ij}$. This is the *first-order approximation*, which
# treats $y$ as a linear function of the weight. Setting the weight to 0 is the change
# $\Delta = -\alpha_{ij}$. So $y$ falls by about
#
# $$\alpha_{ij} \, \frac{\partial y}{\partial \alpha_{ij}}$$
#
# We call this *weight × gradient*. Papers call the general method *gradient × input*. One backward
# pass, along the diagram's red arrows, gives all the derivatives.
#
# ![The forward pass gives y, and the backward pass its gradient at the attention
# weights](diagram:weight_times_gradient)
#
# **Predict.** Let $y = 0.9 \times 0 + 0.1 \times 10$, with the attention weights 0.9 and 0.1, and
# the values 0 and 10. What is weight × gradient for each of the two weights?
#
# <details><summary>Answer</summary>
#
# The gradients are the values, so the products are 0 and 1. The token with nine tenths of the
# attention contributed nothing.
#
# </details>
#
# Now we compute it for the reader's wrong answer.

# %%
why = reader.explain(passage, question)  # minirc's own attribution, and the answer's span
start, end = why.span


def log_probability(logits):
    log_p = log_softmax(logits[0])
    return log_p[0, start] + log_p[1, end]


y = log_probability(logits)
y.backward()
effect = (alpha.data * alpha.grad)[0]  # (N, M)
same = np.allclose(effect, why.map(NAME).weight_times_gradient, atol=1e-4)
print("Ours equals reader.explain's:", same)
figure = heat_map(effect, words, asked, "Weight × gradient", "estimated fall of y")
figure.axes[0].set(xlabel="question (key)", ylabel="passage (query)")
show(figure, "09-effect")

by_word = abs(effect).sum(axis=1)
top = np.argsort(-by_word)[:5]
weight_share, effect_share = 5 / len(words), by_word[top].sum() / by_word.sum()
print("The five tokens with the largest effects:", *[words[i] for i in top])
print(f"They have {weight_share:.0%} of the weight, and {effect_share:.0%} of the effect.")

# %% tags=["claims"]
assert same
assert effect_share > 1.5 * weight_share
named = [words.index(name) for name in ("Weber", "Paul", "Klein")]
assert (alpha.data[0, named, asked.index("Who")] > 0.8).all()
assert np.sign(effect[named, asked.index("Who")]).tolist() == [-1, 1, 1]

# %% [markdown]
# A blue cell supports the reader's answer, "Paul Klein", and a red cell counts against it. Compare
# the first columns of the two heat maps. "Weber", "Paul" and "Klein" all give nearly their whole
# weight to "Who", so they look alike in the first map. In the second, "Paul" and "Klein" are blue,
# and "Weber" is red.
#
# ## Break it: ablate each weight
#
# Weight × gradient is only an estimate. This passage is short enough to test it on every weight.
# Inside `nn.edit_attention`, the map is replaced by the result of our function. We first reduce
# each weight in turn by 10%, and then by 100%, and measure how far $y$ falls.
#
# **Predict.** Which predicts the measured fall better, the weight or weight × gradient? Is it
# equally good for both reductions?
#
# <details><summary>Answer</summary>
#
# Weight × gradient. A weight is always positive, so it cannot even tell us whether $y$ will rise or
# fall. The estimate is nearly exact for 10%. It is less accurate for 100%, since a first-order
# approximation holds only for small changes.
#
# </details>


# %%
def measured_falls(cut):
    fall = np.zeros_like(effect)
    for i, j in np.ndindex(fall.shape):
        kept = np.ones_like(effect)
        kept[i, j] -= cut
        with minirc.no_grad(), nn.edit_attention(reader.model, {NAME: lambda w, k=kept: w * k}):
            fall[i, j] = y.item() - log_probability(reader.model(batch)).item()
    return fall


axes = new_plot(xlabel="weight × gradient", ylabel="fall of y ÷ share removed")
axes.axline((0, 0), slope=1, color="0.6", linewidth=1)
falls, correlations = {}, {}
print("removed   correlation of the fall with: weight   weight × gradient")
for cut in (0.1, 1.0):
    falls[cut] = measured_falls(cut)
    correlations[cut] = np.corrcoef([falls[cut].ravel(), alpha.data.ravel(), effect.ravel()])[0, 1:]
    print(f"{cut:7.0%} {correlations[cut][0]:38.3f} {correlations[cut][1]:19.3f}")
    axes.scatter(effect, falls[cut] / cut, s=12, label=f"{cut:.0%} removed")
axes.legend()
show(axes, "09-ablations")

# %% tags=["claims"]
assert correlations[0.1][1] > 0.95 > correlations[1.0][1] > correlations[1.0][0]
largest = np.argsort(effect.ravel())[-2:]
assert np.allclose(falls[1.0].ravel()[largest] / effect.ravel()[largest], 2, atol=0.5)

# %% [markdown]
# Each dot is one ablation of one weight, and the estimate is exact for dots on the grey line. The
# dots for 10% are all close to it. For the two weights that matter most, at the top right, removing
# 100% has about twice the estimated effect. On another passage the error can be larger still. So
# use weight × gradient to find candidates, and an ablation to test them. `minirc lab` does both in
# a browser.
#
# ## Three kinds of mistake
#
# *Error analysis* is reading a model's mistakes and sorting them by cause. Makow's report, which
# our readers come from, does that in its section 4.4, and finds three kinds. For each kind we give
# a short passage and two questions: the first without the difficulty, and the second with it.
# `judge` says how a prediction differs from the gold answer. Its "elsewhere" means that they share
# no word, and "runs on" that the prediction contains the gold answer and more.


# %%
def compare(passage, gold, *questions):
    """Print each answer with its kind, and return the kinds."""
    kinds = []
    for text in questions:
        answer = reader.answer(passage, text)
        question = Question("q", passage, text, (GoldAnswer(gold, passage.index(gold)),))
        kinds.append(judge(question, {"q": answer.text}).kind)
        print(f"{text}\n    {answer.text!r}: {kinds[-1]}, probability {answer.probability:.2f}")
    return kinds


# %% [markdown]
# **Outside knowledge.** The second question needs a fact that the passage does not give.

# %%
kinds = compare(
    "The museum owns a letter by Charles Darwin, a notebook by Marie Curie and a telescope by "
    "Isaac Newton.",
    "Marie Curie",
    "Who is the notebook by?",
    "Which scientist discovered radium?",
)

# %% tags=["claims"]
assert kinds == ["exact", "elsewhere"]

# %% [markdown]
# **Reasoning about tokens.** The second question is about how the names are spelled.

# %%
kinds = compare(
    "The line has four stations. North Bridge and South Bridge opened in 1904. Elm Park opened in "
    "1921, and Old Bridge in 1930.",
    "Elm Park",
    "Which station opened in 1921?",
    "Which station does not have Bridge in its name?",
)

# %% tags=["claims"]
assert kinds == ["exact", "elsewhere"]

# %% [markdown]
# **Phrase boundaries.** The reader finds the right part of the passage, but its span starts or ends
# at another token than the gold span. Its exact match is then 0 and its F1 is lower, although a
# person might accept the answer.

# %%
kinds = compare(
    "After the storm the harbour was closed again until the spring. Its wall is made of granite "
    "blocks from a nearby quarry.",
    "granite",
    "What kind of blocks is the wall made of?",
    "What is the wall made of?",
)

# %% tags=["claims"]
assert kinds == ["exact", "runs on"]

# %% [markdown]
# Only the third kind can be recognized by comparing the prediction with the gold answer. The first
# two both give "elsewhere". To find the cause, a person has to read the example, or try a pair of
# questions like these.
#
# ## Makow's own examples
#
# This cell needs `minirc download squad`. It asks the report's four questions, and then counts the
# kinds of answer to every twentieth question of the dev set. Our reader is not Makow's, so it may
# not make the same mistakes.

# %%
EXAMPLES = {
    "5726b6e05951b619008f7b9c": "Outside knowledge",
    "57060a6e52bb8914006897fa": "Reasoning about tokens",
    "57376c50c3c5551400e51ed1": "Phrase boundaries",
    "5725e6f6ec44d21400f3d72b": "Phrase boundaries",
}
if dev := real_squad():
    examples = [one for one in dev if one.id in EXAMPLES]
    predictions = reader.predict(examples)
    for one in examples:
        outcome = judge(one, predictions)
        print(f"{EXAMPLES[one.id]}: {one.question}")
        print(f"    gold {outcome.gold!r}, ours {outcome.prediction!r}: {outcome.kind}")

    predictions = reader.predict(dev[::20])
    print(Counter(judge(one, predictions).kind for one in dev[::20]).most_common())

# %% [markdown]
# ## A larger model
#
# DistilBERT is a *transformer*, a model that is built from self-attention and MLPs, with no RNN. It
# has 72 attention maps. It was trained in two stages: *pretraining* on a large amount of English
# text with no questions, and then *fine-tuning*, which is further training on one task, here SQuAD.
# Lesson 20 covers both.
#
# The cell needs DistilBERT's weights, and says how to get them if they are missing. We give it our
# adversarial passage. Then we draw what the first token of its answer attends to, in the map whose
# attention from passage to question has the most weight × gradient.

# %%
if large := published_reader():
    why = large.explain(passage, question)
    print(why.answer.text, f"with probability {why.answer.probability:.2f}")
    show(word_figure(why.main_map, why.words.passage[why.span[0]]), "09-distilbert")

# %% [markdown]
# ## Exercises
#
# Write an adversarial sentence of your own. It must not change the correct answer, or contradict
# the passage. Run the cell to see whether it changes the reader's answer. Then make the sentence as
# short as you can.

# %%
sentence = ""  # your sentence here

story, about = "Anna Weber founded the school in 1921.", "When was the school founded?"
found = reader.answer(f"{story} {sentence}", about).text
print("not started" if not sentence else f"{'not yet' if '1921' in found else 'passed'}: {found!r}")

# %% [markdown]
# Next, write a pair of questions of your own for each of the three kinds, and try them with
# `compare`.
#
# ## To discuss
#
# 1. When the answer's probability is 0.999, every weight × gradient is nearly 0. Why? Does that
#    mean that no weight matters?
# 2. Our ablation left a token's weights with a sum below 1, which never happened in training. How
#    else could we remove a weight, and would $y$ fall by the same amount?
# 3. How could you train the reader to resist adversarial sentences? How would you test that it had
#    not just learned to recognize yours?
#
# ## Further reading
#
# - Robin Jia and Percy Liang (2017), *Adversarial Examples for Evaluating Reading Comprehension
#   Systems*. One added sentence halves the scores of sixteen readers.
# - Sofia Serrano and Noah Smith (2019), *Is Attention Interpretable?* They erase weights as we did,
#   and rank them by gradient too.
