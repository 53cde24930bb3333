# %% [markdown]
# # 6. Reading comprehension
#
# In *extractive question answering*, also called *reading comprehension*, a model gets a passage
# and a question, and marks the words of the passage that answer it. Such a model is a *reader*. In
# this lesson you build the simplest reader with attention, train it and evaluate it. Then you test
# whether it uses the question at all, and see it overfit. It follows lessons 4 and 5.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
from dataclasses import replace

import numpy as np

import minirc
from minirc import Array, Backward, Tensor, concatenate, nn, optim, primitive
from minirc.course import exercises
from minirc.course.demo import hide_questions, toy_questions
from minirc.course.lessons import SMALL, new_plot, real_squad, show
from minirc.reader import ReaderConfig
from minirc.reader.spans import choose_span
from minirc.reader.word_reader import WordReader
from minirc.squad import GoldAnswer, evaluate, tokenize
from minirc.squad.examples import training_examples
from minirc.squad.metrics import f1_score, scored_words
from minirc.viz.answer_figures import distributions_figure

# %% [markdown]
# ## The problem
#
# The standard data set for this task is *SQuAD* (Rajpurkar et al., 2016), with about 100,000
# questions on passages from Wikipedia. We use minirc's toy set, which a program generated in the
# same format. Each passage has nine facts about three animals, and one question on each fact. The
# correct answer is called the *gold* answer.
#
# The model learns from the *training set*. The other passages are the *validation set*, also called
# *held-out* data. We never train on them, so they show how well the model *generalizes*: how well
# it does on text that it has not seen.
#
# A *tokenizer* splits the text into *tokens*, the units that the model reads. Here they are words
# and punctuation marks.

# %%
training, validation = toy_questions("train"), toy_questions("dev")
example = validation[0]
print(len(training), "questions for training, and", len(validation), "for validation\n")
print(example.context, example.question, example.answers[0].text, sep="\n")

# %% [markdown]
# Why not let the encoder-decoder of lesson 5 generate the answer? We make its task easy: the source
# is only the sentence that contains the answer, and the target is the answer and a full stop. All
# out-of-vocabulary words share one row of the embedding, that of the *unknown token*.
#
# **Predict.** After training, what does it write for "The owl eats mangoes."? No training passage
# mentions mangoes.
#
# <details><summary>Answer</summary>
#
# Some answer from the training set, which need not even be a food. It has one logit for each word
# of its vocabulary, and none for "mangoes". No amount of training on these passages could change
# that.
#
# </details>

# %%
facts = []
for question in training:
    gold = question.answers[0]
    sentence = question.context[: gold.start].split(".")[-1] + gold.text + "."
    facts.append((tokenize(sentence).words, tokenize(gold.text + ".").words))
known = ["<pad>", "<unknown>", *sorted({word for sentence, _ in facts for word in sentence})]


def to_ids(texts):
    """Each token's index in the vocabulary, padded with 0."""
    rows = [[known.index(word) if word in known else 1 for word in text] for text in texts]
    return np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])


minirc.seed(0)
embedding, encoder = nn.Embedding(len(known), 16), nn.GRU(16, 16, bidirectional=True)
decoder = nn.BahdanauDecoder(len(known), 32, 32)
parameters = [*embedding.parameters(), *encoder.parameters(), *decoder.parameters()]


def translate(source, previous):
    return decoder(previous, encoder(embedding(source), source != 0), source != 0)[0]


optimizer = optim.Adam(parameters, lr=0.02)
for first in range(0, len(facts), 20):
    source, target = map(to_ids, zip(*facts[first : first + 20], strict=True))
    loss = nn.cross_entropy(translate(source, np.pad(target[:, :-1], [(0, 0), (1, 0)])), target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

generated = {}
for food in ("acorns", "small fish", "mangoes"):
    source, written = to_ids([tokenize(f"The owl eats {food}.").words]), [0]
    while known[written[-1]] != "." and len(written) < 6:  # greedy decoding
        written.append(translate(source, [written]).data[0, -1].argmax())
    generated[food] = " ".join(known[number] for number in written[1:-1])
    print(f"The owl eats {food}. -> {generated[food]}")

# %% tags=["claims"]
assert [food for food, answer in generated.items() if answer != food] == ["mangoes"]
assert generated["mangoes"] in {q.answers[0].text for q in training}

# %% [markdown]
# Real answers are often names and numbers that are in no vocabulary. But they are in the passage,
# so the model can point at them and does not have to generate them.
#
# ## Predicting a span
#
# An answer is a *span*: a sequence of neighbouring tokens, given by the positions of its first and
# last token. A passage of N tokens has about $N^2/2$ spans. That is too many to score one by one,
# so we score the two ends separately. Each token gets one logit for being the start and another for
# being the end. A softmax over the positions then gives the distributions $p_\text{start}$ and
# $p_\text{end}$.
#
# If we treat the two choices as independent, the span from $s$ to $e$ has the probability
# $p_\text{start}(s) \, p_\text{end}(e)$. The loss is the *negative log-likelihood*: minus the
# logarithm of that probability for the gold span. A logarithm turns a product into a sum, so the
# loss is the sum of two cross-entropies:
#
# $$L = -\ln p_\text{start}(s) - \ln p_\text{end}(e)$$
#
# At inference, we take the most probable valid span. Its end must not come before its start, and it
# may have at most 20 tokens.
#
# **Predict.** Let $p_\text{start} = (0.4, 0.1, 0.5)$ and $p_\text{end} = (0.1, 0.7, 0.2)$, for
# tokens 0, 1 and 2. Which span is chosen?
#
# <details><summary>Answer</summary>
#
# From 0 to 1, with $0.4 \times 0.7 = 0.28$. The best start, 2, comes after the best end, 1. The
# only span that starts at 2 has $0.5 \times 0.2 = 0.10$.
#
# </details>

# %%
p_start, p_end = np.array([0.4, 0.1, 0.5]), np.array([0.1, 0.7, 0.2])
spans = np.triu(np.outer(p_start, p_end))  # row: start, column: end; triu keeps start <= end
best = divmod(int(spans.argmax()), 3)
print(spans.round(2))
print("ours:", best, " minirc's choose_span:", choose_span(p_start, p_end))

# %% tags=["claims"]
assert best == choose_span(p_start, p_end) == (0, 1)

# %% [markdown]
# ## The baseline
#
# A *baseline* is a simple model that later ones are compared with. Ours comes from Noah Makow's
# report *Exploring Attention Mechanisms for Reading Comprehension*, which minirc's readers follow.
# It has four steps.
#
# 1. **Encode.** One biGRU turns the passage into vectors $c_i$, and the question into vectors
#    $q_j$. The passage is also called the *context*, which is a different use of the word from
#    lesson 5's. Because both texts go through the same biGRU, similar phrases get similar vectors,
#    and a dot product can compare them.
# 2. **Attend.** Whether a word is the answer depends on the question. So the passage attends to the
#    question, with the $c_i$ as queries and the $q_j$ as keys and values:
#    $a_i = \sum_j \mathrm{softmax}_j(c_i \cdot q_j) \, q_j$.
# 3. **Blend.** What matters is whether $c_i$ and $a_i$ fit together, and a linear layer could only
#    add one score for each of them. So we follow it with a nonlinear activation function. We use
#    the *ReLU*, which sets negative numbers to 0 (`torch.relu`):
#    $b_i = \mathrm{ReLU}([c_i; a_i] \, W + \text{bias})$.
# 4. **Score.** A last linear layer turns each $b_i$ into two logits.
#
# Steps 3 and 4, two linear layers with an activation function between them, form an MLP like that
# of lesson 1. In the diagram, B is the number of questions in a batch, N the length of the passage,
# M that of the question, and D the number of features.
#
# ![The baseline: the passage attends to the question, and an MLP scores each
# token](diagram:baseline_reader)
#
# `training_examples` turns each gold answer into the positions of its first and last token. A
# `WordReader` has a vocabulary, a `batcher` that pads examples into arrays, and a `model`. We take
# the model's parameters, and write the four steps ourselves. A batch stores each passage once,
# however many questions it has, which saves most of the GRU's work.


# %%
def baseline(model, batch):
    def encode(rows):  # `rows` are indices into the batch's list of words, and 0 is padding
        return model.encoder(model.words(batch.word_ids[rows]), rows != 0)

    c = encode(batch.passages)[batch.passage_of]  # (B, N, D), each question's own passage
    q = encode(batch.questions)  # (B, M, D)
    weights = minirc.softmax(c @ q.mT, mask=batch.question_mask[:, None, :])  # (B, N, M)
    b = model.attention.blend(concatenate([c, weights @ q], axis=-1)).relu()  # (B, N, D)
    return model.output.heads(b).mT  # (B, 2, N); .mT swaps the last two axes


examples = training_examples(training)
config = ReaderConfig.preset("baseline", **SMALL)  # SMALL gives every layer few features
reader = WordReader.untrained(config, examples)
batch = reader.batcher(examples[:18])
same = np.allclose(baseline(reader.model, batch).data, reader.model(batch).data, atol=1e-5)
print("Ours equals minirc's baseline:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# Each training step takes four passages, with all nine questions on each. The passage's mask gives
# padding a probability of 0, so that it cannot be an answer.
#
# After training, we plot $p_\text{start}$ and $p_\text{end}$ for the example above.


# %%
@minirc.fast()  # the GRUs run in their faster form, as in lesson 5
def train(questions, steps):
    minirc.seed(0)
    rng, examples = np.random.default_rng(0), training_examples(questions)
    reader, losses = WordReader.untrained(config, examples), []
    optimizer = optim.Adam(reader.model.parameters(), lr=0.01)
    for _ in range(steps):
        passages = rng.choice(len(examples) // 9, 4)
        batch = reader.batcher([examples[9 * p + k] for p in passages for k in range(9)])
        logits, mask = baseline(reader.model, batch), batch.context_mask
        start, end = (nn.cross_entropy(logits[:, i], batch.spans[:, i], mask) for i in (0, 1))
        loss = start + end
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 5.0)
        optimizer.step()
        losses.append(loss.item())
    return reader, losses


reader, losses = train(training, steps=450)
why = reader.explain(example.context, example.question)
print(example.question, "->", why.answer.text)
show(distributions_figure(why), "06-distributions")

# %% [markdown]
# ## Exact match and F1
#
# SQuAD has two *metrics*, or ways to score an answer. Both first put the predicted and the gold
# answer into lower case, and remove punctuation and the words "a", "an" and "the". *Exact match*
# (EM) is 1 if what remains is equal, and 0 if not.
#
# *F1* gives credit for a partly correct answer. The *precision* $P$ is the share of the predicted
# words that are in the gold answer. The *recall* $R$ is the share of the gold words that are in the
# prediction. It is easy to get one of them high: a prediction of the whole passage has a recall
# of 1. So F1 is their harmonic mean, which is small if either is small:
#
# $$F_1 = \frac{2PR}{P + R}$$
#
# **Predict.** What F1 does "The old mill pond" get against the gold answer "an old mill"?
#
# <details><summary>Answer</summary>
#
# "old mill pond" against "old mill" has $P = 2/3$ and $R = 1$, so $F_1 = 0.8$. Its exact match is
# 0.
#
# </details>

# %%
predicted, gold = scored_words("The old mill pond"), scored_words("an old mill")
print(predicted, gold, "F1", f1_score(predicted, gold))

# %% tags=["claims"]
assert np.isclose(f1_score(predicted, gold), 0.8)

# %% [markdown]
# We evaluate the reader on the validation set, and give both metrics in percent. Then we ask the
# questions about food again, with the answer in each passage replaced by "mangoes".


# %%
def score(name, reader, questions):
    scores = evaluate(questions, reader.predict(questions))
    print(f"{name}: exact match {scores['exact_match']:.1f}, F1 {scores['f1']:.1f}")
    return scores["exact_match"]


def with_mangoes(question):
    gold = question.answers[0]
    context = question.context.replace(gold.text, "mangoes")
    return replace(question, context=context, answers=(GoldAnswer("mangoes", gold.start),))


on_validation = score("validation", reader, validation)
on_mangoes = score("mangoes", reader, [with_mangoes(q) for q in validation if "eat?" in q.question])

# %% tags=["claims"]
assert on_validation > 70
assert on_mangoes > 20

# %% [markdown]
# The encoder-decoder could never write "mangoes". The reader often finds it, although it sees only
# the unknown token there, because the words around it show that it is the answer. How often depends
# on the training, since no training passage has an unknown token. At a learning rate of 0.001, the
# reader still gets about nine in ten validation questions right, but hardly ever finds "mangoes".
# At 0.1, it gets fewer than a third of the validation questions right.
#
# ## Break it: no question
#
# A good score does not prove that a model uses the question. If each passage named only one home
# and we only ever asked "where", a model could ignore the question. To test that, we train again
# with every question replaced by "?". Removing one part of a model or its input, to measure how
# much that part contributes, is called an *ablation*.
#
# **Predict.** What is the highest exact match that a reader can reach without the question?
#
# <details><summary>Answer</summary>
#
# One in nine, or 11.1%. It gets the same input for all nine questions on a passage, so it gives
# them all the same answer, and their gold answers are all different.
#
# </details>

# %%
blind, blind_losses = train(hide_questions(training), steps=100)
without_question = score("without the question", blind, hide_questions(validation))

axes = new_plot(xlabel="training step", ylabel="training loss", ylim=(0, 9))
axes.plot(losses, label="baseline")
axes.plot(blind_losses, label="without the question")
for k, meaning in [(9, "k = 9: any fact"), (3, "k = 3: any fact of the right kind")]:
    axes.axhline(2 * np.log(k), color="grey", linestyle="--")
    axes.text(len(losses), 2 * np.log(k) + 0.15, meaning, ha="right")
axes.legend()
show(axes, "06-loss")

# %% tags=["claims"]
assert without_question <= 100 / 9 + 1e-9
assert abs(np.mean(blind_losses[-20:]) - 2 * np.log(9)) < 0.2
assert abs(np.mean(losses[60:90]) - 2 * np.log(3)) < 0.3
assert np.mean([". " in text for text in blind.predict(hide_questions(validation)).values()]) > 0.2

# %% [markdown]
# The score is even below 11.1%. The start and the end are predicted separately, so they often
# belong to different facts.
#
# The loss tells us how many answers a reader cannot decide between. If it finds $k$ spans equally
# probable, it gives the gold start and the gold end $1/k$ each, and the loss is $2 \ln k$. Without
# the question, the loss stops at $k = 9$. The baseline's loss stays near $k = 3$ for a while before
# it falls further. That is the loss of a reader that has learned which kind of fact is asked for,
# but not yet which animal. With a smaller learning rate, both curves take longer to reach these
# levels.
#
# ## Break it: too little data
#
# We trained on 200 passages. Now we train the same model on only 5.
#
# **Predict.** Will its exact match be high or low on those 5 passages? And on the validation set?
#
# <details><summary>Answer</summary>
#
# High on the training passages, and low on the validation set. The model has enough parameters to
# memorize 45 answers, and that lowers the training loss just as a general rule would. So little
# text also leaves a few words out of the vocabulary.
#
# </details>

# %%
few = training[:45]
memorizer, _ = train(few, steps=150)
on_training = score("its 5 training passages", memorizer, few)
on_validation = score("validation", memorizer, validation)

# %% tags=["claims"]
assert on_training > 90
assert on_validation < 60

# %% [markdown]
# This is *overfitting*: the model fits its training set in a way that does not generalize.
# (Memorizing takes time too: at a learning rate of 0.001, these 150 steps are too few.) The
# training loss cannot show it, which is why we need a validation set. More data is the best fix.
# Another is *early stopping*, which keeps the weights from the step with the best validation score,
# as `minirc train` does.
#
# *Regularization* is any change to training that is meant to reduce overfitting. A common kind is
# *dropout* (`torch.nn.Dropout`). In training, it sets each feature to 0 with a probability $p$, so
# that the model cannot rely on any single feature. It divides the other features by $1 - p$, which
# keeps the expected value the same. At inference it does nothing. As in PyTorch, `eval()` switches
# a model to inference, and `train()` switches it back.

# %%
dropout, ones = nn.Dropout(p=0.5), Tensor(np.ones(10))
in_training = dropout(ones).data
at_inference = dropout.eval()(ones).data
print("training: ", in_training, "\ninference:", at_inference)

# %% tags=["claims"]
assert set(in_training) == {0, 2}
assert set(at_inference) == {1}

# %% [markdown]
# The small readers of these lessons use no dropout. `minirc train --dropout` sets $p$ for a
# full-size one.
#
# ## Real SQuAD
#
# This cell needs `minirc download squad`. It evaluates the larger reader that comes with minirc on
# every twentieth question of the *dev set*, which is SQuAD's public validation set. To train this
# lesson's model on SQuAD, run `minirc train --preset baseline --minutes 10 --out runs/baseline`.

# %%
if sample := real_squad()[::20]:
    score(f"{len(sample)} questions", minirc.Reader.load(), sample)

# %% [markdown]
# ## Exercises
#
# `derive_cross_entropy`: write the backward function of this lesson's loss. Start from
# $-\ln \mathrm{softmax}(x)_t = -x_t + \ln \sum_k \exp x_k$, and differentiate with respect to one
# logit $x_j$. Run the cell to have it checked.


# %%
@primitive
def cross_entropy(logits: Array, *, targets: Array) -> tuple[Array, Backward]:
    """The mean of -ln softmax(logits)[target], for logits (batch, classes) and targets (batch,)."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    rows = np.arange(len(logits))

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return -log_p[rows, targets].mean(), backward


exercises.check("derive_cross_entropy")

# %% [markdown]
# ## To discuss
#
# 1. What F1 does "not in 1932" get against "in 1932"? What does that tell you about the metric?
# 2. Write two questions about a toy passage that no span can answer. What will the reader do with
#    them?
# 3. We removed the question. What would you change in the passage, to test whether the reader uses
#    the order of its words?
#
# ## Further reading
#
# - Rajpurkar, Zhang, Lopyrev and Liang (2016), *SQuAD: 100,000+ Questions for Machine Comprehension
#   of Text*. How the questions were collected, and how well people answer them.
# - Vinyals, Fortunato and Jaitly (2015), *Pointer Networks*. A softmax over positions instead of
#   one over a vocabulary.
# - Kaushik and Lipton (2018), *How Much Reading Does Reading Comprehension Require? A Critical
#   Investigation of Popular Benchmarks*. Our ablation of the question, on real data sets.
