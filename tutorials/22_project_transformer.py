# %% [markdown]
# # 22. A project: one design choice, fairly tested
#
# A transformer is made of many choices: its positional encoding, its norm, its number of heads. An
# ablation removes or replaces one of them, and measures what changes. Here we change the design,
# and train again. We go through one such study on a toy text, where a run takes a second or two.
# You then do your own on a real text. It builds on lessons 16 and 17.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
from itertools import combinations

import numpy as np

import minirc
from minirc import Tensor, nn, optim
from minirc.course import exercises
from minirc.course.demo import toy_questions
from minirc.course.lessons import new_plot, show
from minirc.lm import LanguageModel, evaluate

np.set_printoptions(precision=3, suppress=True, floatmode="fixed")

# %% [markdown]
# ## The problem
#
# Our text is made of the short passages of minirc's toy set, and its tokens are characters. We
# split it in three. The *training set* moves the weights. The *validation set* is for every choice
# that we make. The *test set* is used once, at the end. If we chose by it, its score would be too
# good.
#
# The score is lesson 16's perplexity, $e^\text{loss}$, and lower is better. We will train many
# models. Inside `with minirc.fast():`, or in a function with that decorator, layers run in a faster
# form that gives the same numbers up to rounding.


# %%
def passages(split):
    return list(dict.fromkeys(question.context for question in toy_questions(split)))


parts = passages("train")[:-15], passages("train")[-15:], passages("dev")[:15]
training, validation, test = ("\n".join(part) for part in parts)
ALPHABET = "".join(sorted(set(training)))
training_ids = np.array([ALPHABET.index(character) for character in training])
STEPS, BATCH, CONTEXT, SEEDS = 120, 12, 32, range(5)
print(training[:85])


@minirc.fast()
def train(seed, lr=0.01, **design):
    minirc.seed(seed)
    model = nn.GPT(len(ALPHABET), dim=32, heads=2, num_layers=1, context=CONTEXT, **design)
    optimizer, rng = optim.Adam(model.parameters()), np.random.default_rng(seed)
    for step in range(STEPS):
        firsts = rng.integers(len(training) - CONTEXT, size=(BATCH, 1))
        ids = training_ids[firsts + np.arange(CONTEXT + 1)]  # (B, N + 1)
        loss = nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 1.0)
        optimizer.lr = lr * min(1, (step + 1) / 10, 2 * (STEPS - step) / STEPS)
        optimizer.step()
    return LanguageModel(model, ALPHABET)


def perplexities(models, text):
    return np.array([evaluate(lm, text)["perplexity"] for lm in models])


# %% [markdown]
# The baseline is the design that we compare against. Ours is a GPT of one block, with a learned
# positional encoding. We train it five times. Only the *seed* differs, which decides the starting
# weights and the batches.
#
# **Predict.** A report says: "Our change lowers perplexity by 3%." It has one run of each design.
# Could two runs of the *same* design lie that far apart?
#
# <details><summary>Answer</summary>
#
# Here they do, and further. So one run of each cannot tell a better design from a lucky seed. Long
# runs of large models vary less, but the gains that are reported for them are small too.
#
# </details>

# %%
models = {"learned": [train(seed, positions="learned") for seed in SEEDS]}
scores = {"learned": perplexities(models["learned"], validation)}
spread = 1 - scores["learned"].min() / scores["learned"].max()
print(scores["learned"], f"The best is {spread:.0%} below the worst.")

# %% tags=["claims"]
assert spread > 0.03

# %% [markdown]
# ## Write the plan first
#
# After you have seen the numbers, it is easy to find some way in which your idea wins. So decide
# these things before the runs.
#
# - **The one change.** RoPE (lesson 17) instead of the learned positional encoding.
# - **What we expect, and why.** A lower perplexity. To spell, a model must attend to the last few
#   characters. With RoPE that is one rule, and otherwise it has to be learned for each position.
# - **The budget.** Both designs get 120 steps of 12 × 32 tokens.
# - **The hyperparameters.** *Hyperparameters* are the settings that training does not learn. Both
#   designs get the same sizes and the same learning rate.
# - **The seeds.** Five for each design, and we report all of them.
# - **What decides.** The gap between the mean validation perplexities, if it is beyond chance.
#
# ![The baseline and the variant are each trained with five seeds, on the same training set and
# budget. Their validation perplexities give a gap, and a permutation test says whether that is
# beyond chance.](diagram:fair_ablation)
#
# ## Test it before you train it
#
# A model with a bug trains too, and you would blame or praise the idea. The worst bug in a language
# model lets a position see later tokens, since that *improves* the perplexity. So we change the
# last token, and check that no earlier logit moves. We also count the weights, as a larger model
# may win by size alone.

# %%
ids = training_ids[None, :CONTEXT]
changed = ids.copy()
changed[0, -1] = (ids[0, -1] + 1) % len(ALPHABET)
moved, sizes = {}, {}
for name in ("learned", "rotary"):
    model = nn.GPT(len(ALPHABET), dim=32, heads=2, num_layers=1, context=CONTEXT, positions=name)
    moved[name] = np.flatnonzero(np.abs(model(ids).data - model(changed).data).max(axis=-1) > 1e-6)
    sizes[name] = sum(p.size for p in model.parameters())
    print(f"{name:8} {sizes[name]:,} weights; the logits move at the positions {moved[name]}")

# %% tags=["claims"]
assert all(positions.tolist() == [CONTEXT - 1] for positions in moved.values())
assert sizes["rotary"] < sizes["learned"]

# %% [markdown]
# Only the last position moves. The model with RoPE is the smaller one, so size cannot explain a
# win.
#
# ## The runs

# %%
models["rotary"] = [train(seed, positions="rotary") for seed in SEEDS]
scores["rotary"] = perplexities(models["rotary"], validation)

axes = new_plot(xlabel="positional encoding", ylabel="validation perplexity", xlim=(-0.7, 1.7))
for name, own in scores.items():
    print(f"{name:8} {own}  mean {own.mean():.3f}, standard deviation {own.std(ddof=1):.3f}")
    axes.scatter([name] * len(own), own)
show(axes, "22-seeds")

# %% tags=["claims"]
assert scores["rotary"].max() < scores["learned"].min()

# %% [markdown]
# Each dot is one seed. Every run with RoPE is better than every run without it.
#
# ## Is the gap beyond chance?
#
# Suppose that the design made no difference. Then the names "learned" and "rotary" would be mere
# labels on ten runs of one kind, and any five of the ten could as well have been called "rotary".
# There are $\binom{10}{5} = 252$ ways to choose those five. We compute the gap between the two
# means for each way, and count how often it is as wide as ours:
#
# $$p = \frac{\text{the number of ways with } |\text{gap}| \ge |\text{our gap}|}{252}$$
#
# This is a *permutation test*, and $p$ is its *p-value*: how often seeds alone would give so wide a
# gap. By custom, a gap with $p < 0.05$ is called *statistically significant*, or beyond chance.
#
# **Predict.** What is our $p$? And what is the smallest $p$ that three seeds of each could give?
#
# <details><summary>Answer</summary>
#
# Our two groups do not overlap, so only two ways give so wide a gap: the true one, and the one with
# the names swapped. That makes $p = 2/252 = 0.008$. With three seeds there are $\binom{6}{3} = 20$
# ways, so $p$ is at least $2/20 = 0.1$, however wide the gap is. This test needs four seeds or
# more.
#
# </details>


# %%
def p_value(first, second):
    runs = np.concatenate([first, second])
    ways = [list(way) for way in combinations(range(len(runs)), len(first))]
    gaps = np.array([runs[way].mean() - np.delete(runs, way).mean() for way in ways])
    return np.mean(np.abs(gaps) >= abs(first.mean() - second.mean()) - 1e-12)  # allow for rounding


def report(title, baseline, variant):
    change = variant.mean() / baseline.mean() - 1
    means = f"from {baseline.mean():.2f} to {variant.mean():.2f}"
    print(f"{title}: perplexity goes {means} ({change:+.0%}), p = {p_value(baseline, variant):.3f}")


report("five seeds", scores["learned"], scores["rotary"])
report("three seeds", scores["learned"][:3], scores["rotary"][:3])

# %% tags=["claims"]
assert p_value(scores["learned"], scores["rotary"]) == 2 / 252
assert p_value(scores["learned"][:3], scores["rotary"][:3]) == 2 / 20
assert p_value(np.array([1.0, 4.0]), np.array([2.0, 3.0])) == 1

# %% [markdown]
# Always give the size of the gap with its p-value. With enough seeds, a gap that is too small to
# matter is significant too. And a large $p$ does not show that two designs are equal, only that
# these runs cannot tell them apart.
#
# ## Break it: tune only one side
#
# Somebody wants to show that the learned encoding is better. They keep our runs of it, and train
# RoPE with Adam's default learning rate, 0.001. The steps, the data and the seeds are all the same.
#
# **Predict.** Which design wins now? Does the permutation test notice that something is wrong?
#
# <details><summary>Answer</summary>
#
# The learned encoding wins, with just as small a $p$. The test is right that the gap is not luck.
# But two things were changed, and it cannot say which of them caused the gap. In real reports this
# is rarely done on purpose: people tune their own idea for weeks, and run the baseline once.
#
# </details>

# %%
untuned = perplexities([train(seed, lr=0.001, positions="rotary") for seed in SEEDS], validation)
report("RoPE, not tuned", scores["learned"], untuned)

# %% tags=["claims"]
assert untuned.min() > scores["learned"].max()

# %% [markdown]
# One rate for both can be unfair too, if it happens to suit only one of them. In your project, give
# each design the same search: try the same three rates with one seed, and keep each design's best.
#
# ## The result
#
# All our choices are made, so we can now use the test set.

# %%
on_test = {name: perplexities(own, test) for name, own in models.items()}
report("test set", on_test["learned"], on_test["rotary"])

# %% tags=["claims"]
assert on_test["rotary"].mean() < on_test["learned"].mean()
assert p_value(on_test["learned"], on_test["rotary"]) < 0.05

# %% [markdown]
# State no more than you measured: *in a GPT of one block, after 120 steps on this toy text, RoPE
# gives a lower perplexity than a learned positional encoding*. We have not shown that the gap lasts
# in a longer run, a larger model or another text. Nor have we shown that our reason for it is the
# true one. The attention maps would be the place to look next.
#
# ## Exercises
#
# As a warm-up, `write_rotary`: write the part that we have just tested, without looking back at
# lesson 17. Run the cell to have it checked.


# %%
def rotate(x: Tensor, base: float) -> Tensor:
    """x (B, N, D), each pair (a, b) = (x[i], x[i + D/2]) of word p rotated by θ = p/base^(2i/D):

    a' = a·cos θ - b·sin θ      b' = a·sin θ + b·cos θ      (p and i count from 0)
    """
    raise NotImplementedError  # your code here


exercises.check("write_rotary")

# %% [markdown]
# ### The project
#
# Find a plain text of a few megabytes that you are allowed to use, such as some old novels. Move
# its last twentieth into `test.txt`, and keep the rest as `text.txt`. `minirc lm train` takes the
# last tenth of that as its validation set, which it calls "held-out".
#
# Its default model is your baseline: four blocks of 128 features, with RoPE. Choose one change.
#
# | Question | Flags of the variant | Take care |
# | --- | --- | --- |
# | Does RoPE's lead last on real text? | `--positions learned` | Compare at two budgets |
# | What does grouped-query attention cost? | `--kv-heads 1` | Report the KV cache's size too |
# | Is a short sliding window enough? | `--window 8` | Each block adds to the reach |
# | Is SwiGLU better than GELU? | `--activation swiglu` | Count the weights |
# | Many heads, or one? | `--heads 1` | A head's width changes too |
# | Deep or wide? | `--num-layers 1 --dim 256` | The weights are close, but time both |
# | Does dropout reduce overfitting? | `--dropout 0.2` | Use only 100 KB of text |
# | Characters, or byte-pair encoding? | `--tokenizer bpe` | A step then covers more text |
# | Is [a newer attention](../docs/variants.md) better? | `--attention latent` | Time both |
#
# Or test an idea of your own. Write it as a layer in a file, which is called a *plugin*, and give
# it a name. This one, `mine.py`, lets each head learn how sharp its softmax is:
#
#     import numpy as np
#
#     import minirc
#     from minirc import nn
#
#
#     @minirc.lm.part("attention", "mine")
#     class Mine(nn.CausalSelfAttention):
#         def __init__(self, dim, heads, **options):
#             super().__init__(dim, heads, **options)
#             self.scale = nn.Parameter(np.ones((heads, 1, 1), np.float32))
#
#         def attend(self, queries, keys, values, mask, i, j):
#             return super().attend(queries * self.scale, keys, values, mask, i, j)
#
# [The manual](../docs/extending.md#your-own-attention-in-a-gpt) explains `attend`, and how to
# replace the whole layer or the MLP. Before it trains, minirc warns you if your layer lets a token
# see later ones.
#
# Write your plan, and then search for each design's learning rate. `minirc lm train` has two rates,
# so halve or double them together, from `--lr 0.005 --muon-lr 0.01`. Then train each design in a
# terminal, with its rates and its flags, once for each of five seeds. A run takes some minutes.
#
#     minirc lm train --text text.txt --steps 1000 --seed 1 --out baseline-1
#     minirc lm train --text text.txt --steps 1000 --seed 1 --out mine-1 \
#         --plugin mine.py --attention mine
#
# The second command compares all the runs on the validation set. Name the baseline's first. If your
# terminal does not expand the `*`, write out the ten names.
#
#     minirc compare baseline-* mine-* --plugin mine.py
#
# It groups the runs that differ only in their seed, and scores them in lesson 16's bits per byte.
# For each design it prints the number of weights, the minutes of a run, the mean score and the gap.
# [Its verdict](../docs/analysis.md#is-it-more-than-the-seeds) comes from *Welch's t-test*, which
# asks the same question as our permutation test. That test assumes that the scores of the seeds
# are normally distributed, so it can work with fewer of them. At the very end, run the command
# once more with `--text test.txt`.
#
# For your own table, each training run has printed its `held_out_loss`. Give those to this lesson's
# `p_value`.
#
# **Hand in** at most four pages, with the commands or the code that repeat your runs:
#
# 1. Your plan, as you wrote it before the runs, and anything that you changed later.
# 2. Each design's number of weights, its time for a run, and the learning rates that you tried.
# 3. Every seed's validation score, with the gap and its p-value, and the result on the test set.
# 4. One more piece of evidence for *why*: learning curves, attention maps or generated text.
# 5. Your conclusion in one sentence, and what it does not cover. "These runs cannot tell the two
#    apart" is a result.
#
# ## To discuss
#
# 1. Your variant takes twice as long for a step. Is it fair to compare at equal steps, or at equal
#    minutes?
# 2. Twenty students each test a change that does nothing. How many do you expect to find $p <
#    0.05$?
# 3. After five seeds you have $p = 0.08$. You add one seed at a time, and stop as soon as $p <
#    0.05$. What is wrong with that?
#
# ## Further reading
#
# - Gábor Melis, Chris Dyer and Phil Blunsom (2018), *On the State of the Art of Evaluation in
#   Neural Language Models*. With equal tuning, an old baseline beat newer designs.
# - Sharan Narang and others (2021), *Do Transformer Modifications Transfer Across Implementations
#   and Applications?* Most of those that they tried did not.
# - Rotem Dror and others (2018), *The Hitchhiker's Guide to Testing Statistical Significance in
#   Natural Language Processing*.
