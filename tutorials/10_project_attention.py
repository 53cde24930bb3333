# %% [markdown]
# # 10. A project: your own attention
#
# In this lesson you put an attention layer of your own into a reader, compare it fairly with BiDAF,
# and analyse its errors. We go through the whole project once on the toy set, where a training run
# takes seconds. You then repeat it on SQuAD with your own idea. It follows lessons 7 and 9.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
from collections import Counter

import numpy as np

import minirc
from minirc import Mask, Tensor, concatenate, nn, optim, softmax
from minirc.course import exercises
from minirc.course.demo import toy_questions
from minirc.course.lessons import SMALL, new_plot, show
from minirc.reader import ReaderConfig
from minirc.reader.word_reader import WordReader
from minirc.squad import evaluate
from minirc.squad.comparison import compare
from minirc.squad.examples import training_examples
from minirc.squad.mistakes import judge, question_word

np.set_printoptions(precision=1, suppress=True)

# %% [markdown]
# ## The problem
#
# So far we trained each model once, and the differences between models were large. In research they
# are usually small. We train lesson 7's BiDAF three times on lesson 6's toy set, and stop while it
# still makes mistakes. The runs differ only in the *random seed*, the number that determines the
# initial weights and the order of the examples (`torch.manual_seed` in PyTorch).
#
# We also split the questions into three sets. Gradient descent uses the training set. We use the
# validation set for every choice that we make ourselves. That includes the *hyperparameters*:
# settings that gradient descent does not learn, such as the learning rate, the layers' sizes and
# the number of steps. The *test set* is used once, at the end. If we made choices by its score,
# that score would be higher than the score on new data.
#
# **Predict.** How far apart will the three exact-match scores be: within 1 point, or more than 5?
#
# <details><summary>Answer</summary>
#
# More than 5. A reader learns this task rather suddenly, and the step at which that happens depends
# on the seed. So one run of BiDAF "beats" another by more than most published improvements.
#
# </details>

# %%
questions, test = toy_questions("train"), toy_questions("dev")
training, validation = training_examples(questions[:1530]), questions[1530:]  # whole passages
STEPS, SEEDS = 100, range(3)


@minirc.fast()  # the GRUs run in their faster form, as in lesson 5
def train(attention, seed):
    minirc.seed(seed)
    config = ReaderConfig.preset("bidaf", **SMALL, embedding="words", attention=attention)
    reader, rng = WordReader.untrained(config, training), np.random.default_rng(seed)
    optimizer = optim.Adam(reader.model.parameters(), lr=0.01)
    for _ in range(STEPS):
        loss = reader.model.loss(reader.batcher([training[i] for i in rng.choice(1530, 32)]))
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 5.0)
        optimizer.step()
    return reader


def exact_match(reader, questions):
    return evaluate(questions, reader.predict(questions))["exact_match"]


readers = {"BiDAF": [train("bidaf", seed) for seed in SEEDS]}
scores = {"BiDAF": np.array([exact_match(reader, validation) for reader in readers["BiDAF"]])}
print("exact match of the three runs:", scores["BiDAF"])

# %% tags=["claims"]
assert np.ptp(scores["BiDAF"]) > 5

# %% [markdown]
# ## An idea, as equations
#
# Begin with a weakness that you can name. BiDAF's question-to-context attention makes only one
# summary of the passage, for the whole question. But in "What does the fox eat?", "fox" and "eat"
# match different parts of the passage. So let every question word have a summary of its own. This
# is *coattention* (Xiong, Zhong and Socher, 2017).
#
# **Score each pair.** The question first passes through a linear layer and a tanh, so that a
# question word can match passage words that differ from it:
#
# $$q_j \leftarrow \tanh(q_j W + b) \qquad L_{ij} = c_i \cdot q_j$$
#
# **Each question word attends to the passage**, with a softmax over its column of $L$. The result
# $s_j$ is its summary:
#
# $$\beta_{ji} = \mathrm{softmax}_i \, L_{ij} \qquad s_j = \sum_i \beta_{ji} \, c_i$$
#
# **Each passage word attends to the question**, with a softmax over its row. The values are the
# question words, each concatenated with its summary. So a passage word also gets information from
# other parts of the passage:
#
# $$\alpha_{ij} = \mathrm{softmax}_j \, L_{ij} \qquad g_i = \Big[ c_i; \; \sum_j \alpha_{ij} \,
# [q_j; s_j] \Big]$$
#
# The diagram shows one example, with N passage words, M question words and D features.
#
# ![Coattention: the question attends to the passage, and the passage to the
# result](diagram:coattention_layer)


# %%
@minirc.reader.part("attention", "mine")
class Mine(nn.Module):
    attention_maps = {"beta": ("question", "passage"), "alpha": ("passage", "question")}  # noqa: RUF012

    def __init__(self, features):
        self.projection = nn.Linear(features, features)

    def forward(self, c, q, c_mask, q_mask):
        q = self.projection(q).tanh()
        L = c @ q.mT  # (B, N, M)
        beta = nn.tap(softmax(L.mT, mask=c_mask[:, None, :]))  # (B, M, N)
        alpha = nn.tap(softmax(L, mask=q_mask[:, None, :]))  # (B, N, M)
        attended = alpha @ concatenate([q, beta @ c], axis=-1)  # (B, N, 2D)
        return concatenate([c, attended], axis=-1), beta, alpha


# %% [markdown]
# ## Test it before you train it
#
# A layer with a bug often still trains, only worse, and you would then blame the idea. So test two
# things first. A *gradient check* compares the gradients from backpropagation with estimates from
# small changes to each input (`torch.autograd.gradcheck`). `minirc.gradcheck` raises an error if
# they differ. The second test is that padding does not change the output.
#
# If there is another implementation of the layer, compare with that too. `nn.Coattention` adds a
# *sentinel* to each text: an extra learned vector, which a word can attend to when nothing else
# matches. If we edit its maps so that the sentinels get no weight, its output has to equal ours.

# %%
rng, layer = np.random.default_rng(0), Mine(4)
c, q = Tensor(rng.normal(size=(1, 5, 4))), Tensor(rng.normal(size=(1, 3, 4)))
masks = np.arange(5) < [[3]], np.arange(3) < [[2]]  # 3 real passage words, and 2 question words
minirc.gradcheck(layer, c, q, *masks)
print("The gradient check passed.")

output = layer(c, q, *masks)[0].data
unpadded = layer(c[:, :3], q[:, :2], masks[0][:, :3], masks[1][:, :2])[0].data
print("Padding changes nothing:", np.allclose(output[:, :3], unpadded))


def no_sentinel(weights):
    words = weights * (np.arange(weights.shape[-1]) < weights.shape[-1] - 1)
    return words / words.sum(axis=-1, keepdims=True)


library = nn.Coattention(4)
library.projection = layer.projection
with nn.edit_attention(library, dict.fromkeys(library.attention_maps, no_sentinel)):
    same = np.allclose(output, library(c, q, *masks)[0].data)
print("Ours equals nn.Coattention:", same)

# %% tags=["claims"]
assert np.allclose(output[:, :3], unpadded)
assert same

# %% [markdown]
# ## A fair comparison
#
# Change only one thing. Both designs get the same data, hyperparameters and seeds. If you tune the
# hyperparameters of one, tune those of the other equally. Report the number of parameters too,
# since a larger model may win only because it is larger.

# %%
readers["mine"] = [train("mine", seed) for seed in SEEDS]
scores["mine"] = np.array([exact_match(reader, validation) for reader in readers["mine"]])

axes = new_plot(xlabel="design", ylabel="validation exact match", xlim=(-0.7, 1.7), ylim=(0, 105))
for name, own in scores.items():
    size = sum(p.size for p in readers[name][0].model.parameters())
    print(f"{name:6} {size:,} parameters, scores {own}, mean {own.mean():.1f}")
    axes.scatter([name] * len(own), own, alpha=0.6)
show(axes, "10-seeds")

# %% tags=["claims"]
assert scores["mine"].mean() < scores["BiDAF"].mean() - 10
assert 0.5 < np.ptp(scores["BiDAF"]) / (scores["BiDAF"].mean() - scores["mine"].mean()) < 2

# %% [markdown]
# Each dot is one seed, and dots that overlap look darker. Trust a difference between two designs
# only if it is large compared with the variation between seeds. Our idea seems to be worse. But
# BiDAF's best and worst runs are about as far apart as the two means, so a report would need more
# seeds. With the seeds 3 to 5, BiDAF has the higher mean again, but its worst run is below all
# three of ours. The learning rate matters too: at 0.001, both designs score about 9 after these 100
# steps, and the gap is gone.
#
# The choice of questions is a second source of variation: on other questions, the same two readers
# would get other scores. The *paired bootstrap* estimates that variation without new data:
#
# 1. Let $d_k$ be the difference between the two readers' scores on passage $k$. The gain is the
#    mean of the $d_k$.
# 2. Draw as many passages as we have, at random and with replacement, so that some are drawn twice
#    and others not at all. Take the mean of their $d_k$.
# 3. Repeat step 2 for 2,000 samples. The middle 95% of the means is the gain's 95% *confidence
#    interval*.
#
# We draw passages and not questions, because the questions on one passage are not independent: they
# tend to be right or wrong together. We compare the median run of each design on the test set.
# minirc's `compare` computes the same interval, with its own random samples.


# %%
def gain(first, second, questions):
    passages = [questions[k : k + 9] for k in range(0, len(questions), 9)]  # nine questions each
    d = np.array([exact_match(second, part) - exact_match(first, part) for part in passages])
    means = rng.choice(d, size=(2000, len(d))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    print(f"a gain of {d.mean():+.1f} points, with the 95% interval {low:+.1f} to {high:+.1f}")
    return low, high


pair = [readers[name][np.argsort(scores[name])[1]] for name in readers]  # the median runs
interval = gain(*pair, test)
theirs = compare(test, [reader.predict(test) for reader in pair]).systems[1].gains["exact_match"]
print("compare's interval: {:+.1f} to {:+.1f}".format(*theirs.interval))

# %% tags=["claims"]
assert np.allclose(interval, theirs.interval, atol=2)
assert interval[1] < 0

# %% [markdown]
# If the interval does not contain 0, the difference is *statistically significant*: the choice of
# questions alone is unlikely to explain it. `minirc compare` calls that "beyond chance". Here the
# whole interval is below 0, so our reader is significantly worse than the BiDAF reader.
#
# ## Break it: pick your seed
#
# **Predict.** We call BiDAF's best run "our new model", and its worst run "the baseline". Does the
# bootstrap reveal that they are the same design?
#
# <details><summary>Answer</summary>
#
# No. It finds a significant gain, and that is correct: one of these two trained readers is better
# than the other. The bootstrap says nothing about the designs. To compare designs, you need several
# seeds of each.
#
# </details>

# %%
worst, _, best = (readers["BiDAF"][i] for i in np.argsort(scores["BiDAF"]))
low, _ = gain(worst, best, validation)

# %% tags=["claims"]
assert low > 0

# %% [markdown]
# ## Error analysis
#
# A score says how often a reader is wrong. Its mistakes suggest what to try next. We take our
# layer's weakest run, and `judge` sorts its answers as in lesson 9.
#
# **Predict.** A toy passage says where three animals live, what they eat and when they wake. Does a
# partly trained reader mostly give the wrong kind of fact, or the right kind for the wrong animal?
#
# <details><summary>Answer</summary>
#
# The right kind for the wrong animal. In every passage, a "when" question is answered by a time
# such as "dawn", which is quick to learn. To find the right animal, the reader has to compare names
# between the question and the passage, and it learns that later.
#
# </details>

# %%
reader = readers["mine"][scores["mine"].argmin()]
predictions = reader.predict(validation)
outcomes = [judge(question, predictions) for question in validation]
print(Counter(outcome.kind for outcome in outcomes).most_common())

answers = {(q.context, q.answers[0].text): question_word(q) for q in validation}
wrong = [outcome for outcome in outcomes if outcome.kind != "exact"]
same_kind = [
    o for o in wrong if answers.get((o.question.context, o.prediction)) == question_word(o.question)
]
print(f"{len(same_kind)} of {len(wrong)} mistakes are the right kind of fact for another animal.")
for outcome in same_kind[:1]:
    print(f"{outcome.question.question} Predicted {outcome.prediction!r}, gold {outcome.gold!r}.")

# %% tags=["claims"]
assert len(same_kind) >= len(wrong) / 2

# %% [markdown]
# So this reader's main problem is not finding where an answer starts and ends. It has to learn
# sooner to match names. That suggests the next experiment: add the product $c_i \circ a_i$ to the
# layer's output, as BiDAF does, where $a_i = \sum_j \alpha_{ij} q_j$.
#
# An error analysis describes one trained reader. With a learning rate of 0.001 or 0.1, ours learns
# much less, and most of its mistakes are of other kinds.
#
# ## Exercises
#
# `write_coattention`: write the layer as two functions, without the question's linear layer and
# tanh, and without looking back at the class. Run the cell to have it checked.


# %%
def summaries(c: Tensor, q: Tensor, c_mask: Mask) -> Tensor:
    """sⱼ = Σᵢ softmaxᵢ(cᵢ·qⱼ) cᵢ, (B, M, D), for the context c (B, N, D), question q (B, M, D)."""
    raise NotImplementedError  # your code here


def coattention(c: Tensor, q: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """outputᵢ = Σⱼ softmaxⱼ(cᵢ·qⱼ) [qⱼ; sⱼ], (B, N, 2D)."""
    raise NotImplementedError  # your code here


exercises.check("write_coattention")

# %% [markdown]
# **The project.** Name a weakness of BiDAF, and design an attention layer that fixes it. Save the
# class, with its imports and its `@minirc.reader.part` line, as `mine.py`. Then run these commands
# in a terminal. Run the two `train` commands once for each of three seeds, with a new `--out`
# folder each time. Each run takes some minutes.
#
#     minirc download squad
#     minirc train --preset fast --attention bidaf --steps 2000 --seed 0 --out bidaf-0
#     minirc train --preset fast --attention mine --steps 2000 --seed 0 --out mine-0 \
#         --plugin mine.py
#
# Each run prints its score on a validation set, which is a few articles held out from SQuAD's
# training set. Make your choices by that score. At the very end, use SQuAD's dev set as the test
# set. Replace DEV below with the path of that file, which `minirc download squad` printed:
#
#     minirc compare bidaf-0 mine-0 --plugin mine.py --dev DEV
#     minirc predict DEV --plugin mine.py --model mine-0 --out mine.json
#     minirc errors DEV mine.json --examples 5
#
# Report your equations, your tests, every seed's score, the gain with its confidence interval, and
# three mistakes that you have explained as in lesson 9. "It made no difference" is a valid result.
#
# ## To discuss
#
# 1. A training step with your layer takes twice as long as one with BiDAF. Is it fair to compare
#    them after the same number of steps, or after the same time?
# 2. You try twenty ideas that all make no difference, and test each against BiDAF. How many do you
#    expect to give a significant difference?
# 3. With 400 steps, every run of either design gets most toy questions right. What, then, did our
#    comparison measure?
#
# ## Further reading
#
# - Caiming Xiong, Victor Zhong and Richard Socher (2017), *Dynamic Coattention Networks for
#   Question Answering*.
# - Nils Reimers and Iryna Gurevych (2017), *Reporting Score Distributions Makes a Difference*. What
#   the seed alone does to published comparisons.
# - Philipp Koehn (2004), *Statistical Significance Tests for Machine Translation Evaluation*. The
#   paired bootstrap.
