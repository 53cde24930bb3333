# %% [markdown]
# # 7. Reading comprehension
#
# ## The question
#
# Given a passage and a question, mark the words of the passage that answer it. That is the task of
# SQuAD (Rajpurkar et al., 2016). What does a model put out, how is it scored, and how do we know
# that it has read the question at all?

# %%
import numpy as np

import minirc
from minirc import optim
from minirc.course.demo import hide_questions, toy_questions
from minirc.course.lessons import SMALL, new_plot, real_squad, show, train_small
from minirc.reader import ReaderConfig
from minirc.reader.spans import choose_span
from minirc.reader.word_reader import WordReader
from minirc.squad import evaluate, tokenize
from minirc.squad.examples import training_examples
from minirc.squad.metrics import f1_score, scored_words

# %% [markdown]
# ## The data
#
# This lesson uses minirc's synthetic toy set, which has SQuAD's format. A file gives the answer as
# text and a character offset. A model needs the numbers of its first and last token, so the
# tokeniser remembers where each token came from.

# %%
training, held_out = toy_questions("train"), toy_questions("dev")
example = held_out[0]
answer, tokens = example.answers[0], tokenize(example.context)
first, last = tokens.covering(answer.start, answer.start + len(answer.text))
print(example.context, example.question, sep="\n")
print(f"{answer.text!r} is tokens {first} to {last}:", tokens.words[first : last + 1])

# %% [markdown]
# ## The equations
#
# The model gives two distributions over the passage's tokens. It is trained on the true start $s$
# and end $e$, and answers with the likeliest span of up to 20 tokens:
#
# $$L = -\ln p_\text{start}(s) - \ln p_\text{end}(e) \qquad
# \text{answer} = \arg\max_{i \le j < i + 20} p_\text{start}(i) \, p_\text{end}(j)$$
#
# An answer is scored on its words, without case, punctuation and articles. *Exact match* asks
# whether they are the gold answer's. With $P$ the share of its words that are right, and $R$ the
# share of the gold words that it has,
#
# $$F_1 = \frac{2PR}{P + R}$$
#
# ## By hand
#
# "The old mill pond" against "an old mill": $P = 2/3$ and $R = 1$, so $F_1 = 0.8$.

# %%
predicted, gold = scored_words("The old mill pond"), scored_words("an old mill")
print(predicted, gold, f1_score(predicted, gold))
assert np.isclose(f1_score(predicted, gold), 0.8)

# %% [markdown]
# Let $p_\text{start} = (0.4, 0.1, 0.5)$ and $p_\text{end} = (0.1, 0.7, 0.2)$. The best start is
# token 2, but its only span has $0.5 \times 0.2 = 0.10$. The span from 0 to 1 has 0.28.

# %%
p_start, p_end = np.array([0.4, 0.1, 0.5]), np.array([0.1, 0.7, 0.2])
best, greedy = choose_span(p_start, p_end), choose_span(p_start, p_end, greedy=True)
print("likeliest span", best, " best start first", greedy)
assert (best, greedy) == ((0, 1), (2, 2))

# %% [markdown]
# ## The baseline
#
# One bidirectional GRU turns the passage into vectors $c_i$ and the question into $q_j$. Each
# passage word attends to the question, and two linear layers score it as a start and as an end:
#
# $$a_i = \sum_j \mathrm{softmax}_j(c_i \cdot q_j) \, q_j \qquad
# \text{logits}_i = \mathrm{relu}([c_i; a_i] \, W) \, W_\text{out}$$
#
# This is the whole training loop.

# %%
minirc.seed(0)
rng, examples = np.random.default_rng(0), training_examples(training)
reader = WordReader.untrained(ReaderConfig.preset("baseline", **SMALL), examples)
optimizer = optim.Adam(reader.model.parameters(), lr=0.01)

losses = []
for _ in range(800):
    batch = reader.batcher([examples[i] for i in rng.choice(len(examples), 32)])
    loss = reader.model.loss(batch)
    optimizer.zero_grad()
    loss.backward()
    optim.clip_grad_norm(optimizer.parameters, 5.0)
    optimizer.step()
    losses.append(loss.item())

# %% [markdown]
# ## A picture
#
# A loss can be read as a number of guesses. If a reader is torn evenly between $k$ spans, its loss
# is $2 \ln k$. A toy passage has nine facts, three of each kind.

# %%
axes = new_plot(xlabel="step", ylabel="loss", ylim=(0, 9))
axes.plot(losses)
for k, meaning in [(9, "any of the nine facts"), (3, "any fact of the right kind")]:
    axes.axhline(2 * np.log(k), color="grey", linestyle="--")
    axes.text(800, 2 * np.log(k) + 0.15, meaning, ha="right")
show(axes, "07-loss")

scores = evaluate(held_out, reader.predict(held_out))
print("held out: exact match {exact_match:.1f}, F1 {f1:.1f}".format(**scores))
assert scores["exact_match"] > 60

# %% [markdown]
# The curve rests on the lower line for a while. There the reader knows that "where" wants a place,
# and has yet to learn to match the animal.
#
# ## Did it read the question?
#
# On many data sets a model can score well by picking whatever looks like an answer. The test is to
# train it again with every question replaced by "?". Here that cannot beat one in nine.

# %%
blind = train_small("baseline", hide_questions(training), steps=150)
scores = evaluate(held_out, blind.predict(hide_questions(held_out)))
print("without the questions: exact match {exact_match:.1f}, F1 {f1:.1f}".format(**scores))
assert scores["exact_match"] <= 100 / 9 + 1e-9

# %% [markdown]
# ## Real SQuAD
#
# This cell needs `minirc download squad`. It scores the reader that ships with minirc on every
# twentieth dev question. `minirc stats` describes the whole file, and
# `minirc train --preset baseline --minutes 10 --out runs/baseline` trains this lesson's model.

# %%
if sample := real_squad()[::20]:
    scores = evaluate(sample, minirc.Reader.load().predict(sample))
    print(len(sample), "questions: exact match {exact_match:.1f}, F1 {f1:.1f}".format(**scores))

# %% [markdown]
# ## Exercises
#
# `derive_cross_entropy`, if it is left from lesson 2.
#
# To discuss: what F1 does "not in 1932" get against "in 1932"? What does that say of the metric?
