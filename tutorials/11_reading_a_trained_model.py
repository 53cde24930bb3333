# %% [markdown]
# # 11. Reading a trained model
#
# ## The question
#
# A reader gives an answer. Can its attention tell us why? And when it is wrong, what kind of wrong
# is it? We use the small BiDAF that ships with minirc, which was trained on SQuAD.

# %%
from collections import Counter

import numpy as np

import minirc
from minirc import Tensor
from minirc.course.demo import PASSAGE, QUESTION
from minirc.course.lessons import published_reader, real_squad, show
from minirc.squad import GoldAnswer, Question
from minirc.squad.mistakes import judge
from minirc.viz.answer_figures import spans_figure, word_figure
from minirc.viz.heat_map import heat_map

reader = minirc.Reader.load()

# %% [markdown]
# ## The equation
#
# A large weight $A_{ij}$ says that a value was fetched, not that it mattered. Let $y$ be the
# logarithm of the answer's probability. If that one weight were 0, $y$ would fall by about
#
# $$A_{ij} \, \frac{\partial y}{\partial A_{ij}}$$
#
# ## By hand
#
# Let $y = 0.9 \times 0 + 0.1 \times 10$: two weights, and the values 0 and 10. The gradients are
# the values, so weight × gradient is 0 and 1. The word with nine tenths of the attention did
# nothing.

# %%
weights = Tensor([0.9, 0.1], requires_grad=True)
(weights * np.array([0, 10])).sum().backward()
print(weights.data * weights.grad)
assert np.allclose(weights.data * weights.grad, [0, 1])

# %% [markdown]
# ## A picture
#
# The answer and its rivals, then the same attention map in both views.

# %%
why = reader.explain(PASSAGE, QUESTION)
show(spans_figure(why), "11-spans")

alpha = why.map("attention.context_to_question")
effect = alpha.weight_times_gradient
show(heat_map(alpha.weights.T, alpha.columns, alpha.rows, "Weight"), "11-weight")
show(heat_map(effect.T, alpha.columns, alpha.rows, "Weight × gradient", "effect"), "11-effect")

# %% [markdown]
# Every passage word has to spend a weight of 1, so the first picture has ink in every column. The
# effect is concentrated on a few words:

# %%
by_word = abs(effect).sum(axis=1)
top = np.argsort(-by_word)[:8]
share = by_word[top].sum() / by_word.sum()
print(f"8 of {len(by_word)} words have {share:.0%} of it:", *[alpha.rows[i] for i in top])
assert share > 0.5

# %% [markdown]
# This is a local estimate, and proves no cause. `minirc ask --html why.html` makes a page of these
# views for any question.
#
# ## Three pitfalls
#
# Section 4.4 of Makow's paper names three ways in which a reader fails. Below, each gets a passage
# written for this lesson, and two questions: one with the difficulty, and one without.


# %%
def compare(passage, gold, *questions):
    """Print each answer with its kind, as `minirc errors` sorts them, and return the kinds."""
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
assert kinds[0] == "exact" != kinds[1]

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
assert kinds[0] == "exact" != kinds[1]

# %% [markdown]
# **Phrase boundaries.** The reader finds the place, and disagrees with us on where to stop. That
# costs all of the exact match and some of the F1, though a person might accept the answer.

# %%
kinds = compare(
    "After the storm the harbour was closed again until the spring. Its wall is made of granite "
    "blocks from a nearby quarry.",
    "granite",
    "What kind of blocks is the wall made of?",
    "What is the wall made of?",
)
assert kinds[0] == "exact" != kinds[1] == "runs on"

# %% [markdown]
# Only the third pitfall can be seen in a prediction. The first two both come out as a wrong span,
# and it takes a person, or a pair of questions like these, to tell why.
#
# ## The paper's own examples
#
# This cell needs `minirc download squad`. It asks the paper's four questions, and then sorts the
# answers to every twentieth dev question by kind. Our reader is not the paper's, so it need not
# make the same mistakes.

# %%
PAPER = {
    "5726b6e05951b619008f7b9c": "Outside knowledge",
    "57060a6e52bb8914006897fa": "Reasoning about tokens",
    "57376c50c3c5551400e51ed1": "Phrase boundaries",
    "5725e6f6ec44d21400f3d72b": "Phrase boundaries",
}
if dev := real_squad():
    examples = [question for question in dev if question.id in PAPER]
    predictions = reader.predict(examples)
    for question in examples:
        outcome = judge(question, predictions)
        print(f"{PAPER[question.id]}: {question.question}")
        print(f"    gold {outcome.gold!r}, ours {outcome.prediction!r}: {outcome.kind}")

    predictions = reader.predict(dev[::20])
    print(Counter(judge(question, predictions).kind for question in dev[::20]).most_common())

# %% [markdown]
# ## A larger model
#
# DistilBERT has 72 heads, and read a great deal of English before it saw SQuAD. It runs on the
# blocks of lesson 10. The cell needs its weights, and says how to get them if they are missing. We
# pick the head whose attention from passage to question has the most effect.

# %%
if large := published_reader():
    why = large.explain(PASSAGE, QUESTION)
    head = why.main_map
    print(why.answer.text, f"with probability {why.answer.probability:.2f}")
    show(word_figure(head, why.words.passage[why.span[0]]), "11-distilbert")

# %% [markdown]
# ## Exercises
#
# Write a pair of questions of your own for each pitfall, and try them with
# `minirc ask --html why.html`. Then add a sentence to the passage that shares many words with the
# question but does not answer it. Does the answer move?
