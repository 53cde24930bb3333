# %% [markdown]
# # 17. RoPE, the KV cache and grouped-query attention
#
# Recent language models, such as Llama, differ from GPT-2 in their attention layer. In this lesson
# you make a GPT's attention depend on the distance between tokens, generate text without repeating
# work, and reduce the memory that generation needs. It builds on the GPT of lesson 14.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import string

import numpy as np

import minirc
from minirc import Tensor, concatenate, nn, optim
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.nn.multi_head import merge_heads, split_heads

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# Here is a language with one rule. A text starts with three random letters. To get each later
# letter, take the letter three positions back, and go one step on in the alphabet: `cat dbu ecv`,
# without the spaces. After z comes a.
#
# We train lesson 14's GPT, with a single block and without weight tying, on texts of 16 letters.
# Then we test it on texts of 96. Its table of positional embeddings has 96 rows, so such texts fit.
#
# **Predict.** The rule is the same everywhere. How often is the model right at position 10, and at
# position 20?
#
# <details><summary>Answer</summary>
#
# Always at 10, and about as often as a guess at 20. Rows 16 to 95 of the table never got a
# gradient, so they still hold their random starting values. The model has learned a separate fact
# for each position, such as "10 attends to 8", and nothing about distance. We say that it does not
# *extrapolate* to longer texts.
#
# </details>


# %%
def texts(rng, batch, length):
    starts, positions = rng.integers(26, size=(batch, 3)), np.arange(length)
    return (starts[:, positions % 3] + positions // 3) % 26  # (batch, length), where 0 is "a"


def trained(**options):
    minirc.seed(0)
    model = nn.GPT(26, dim=32, heads=4, num_layers=1, context=96, tied=False, **options)
    optimizer, rng = optim.Adam(model.parameters(), lr=0.01), np.random.default_rng(0)
    for _ in range(300):
        ids = texts(rng, 16, 17)  # 16 letters to read, and one more to predict
        loss = nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model


def accuracy(model):
    """At each of 96 positions, how often the model's most likely next letter is right."""
    ids = texts(np.random.default_rng(1), 100, 97)
    with minirc.no_grad():  # we want no gradients, so no graph is recorded
        return (model(ids[:, :-1]).argmax(axis=-1) == ids[:, 1:]).mean(axis=0)


learned = accuracy(trained())
print(f"Right at position 10: {learned[10]:.0%}. At position 20: {learned[20]:.0%}.")

# %% tags=["claims"]
assert learned[2:16].mean() > 0.95
assert learned[16:].mean() < 0.2

# %% [markdown]
# That is the first of three problems, and each has its own fix.
#
# - The model fails at positions that it was not trained on. *Rotary position embedding (RoPE)*
#   helps with that.
# - To generate one more token, it processes its whole text again. The *KV cache* avoids that.
# - The KV cache takes a lot of memory. *Grouped-query attention* makes it smaller.
#
# All three fixes change only the attention layer. The diagram shows where, and the next sections
# explain its boxes. The layer is given $N$ new tokens, which with the earlier ones makes $M$
# tokens. It has $H$ query heads and $G$ key-value heads, each of $d$ features. Until the last
# section, $G = H$. The batch axis is left out.
#
# ![Queries and keys are rotated, keys and values are appended to the cache and repeated for the
# heads that share them, and attention follows](diagram:attention_with_rope_cache_and_groups)
#
# ## Rotary position embedding (RoPE)
#
# The encodings of lessons 11 and 14 describe each token's *absolute position*. We want the score of
# a query at position $p$ and a key at position $r$ to depend only on their *relative position*, the
# distance $p - r$.
#
# **Two features.** With two features, the query is a vector in a plane, at some angle $\alpha$, and
# the key is a vector at an angle $\beta$. Their dot product depends only on their lengths and the
# angle between them:
#
# $$q \cdot k = \lVert q \rVert \, \lVert k \rVert \cos(\alpha - \beta)$$
#
# Now rotate each vector by its position times a fixed angle $\theta$. The query's angle becomes
# $\alpha + p\theta$, and the key's becomes $\beta + r\theta$. A rotation changes no length, so the
# score is
#
# $$\lVert q \rVert \, \lVert k \rVert \cos\big(\alpha - \beta + (p - r)\,\theta\big)$$
#
# The positions appear only as the distance $p - r$. The model controls $\alpha - \beta$ through
# $W_Q$ and $W_K$, so it can learn which distance gets the highest score.
#
# **The rotation matrix.** A rotation by $\phi$ takes $(1, 0)$ to $(\cos\phi, \sin\phi)$, and
# $(0, 1)$ to $(-\sin\phi, \cos\phi)$. Those are the rows of its matrix:
#
# $$(a, b) \begin{pmatrix} \cos\phi & \sin\phi \\ -\sin\phi & \cos\phi \end{pmatrix} = (a\cos\phi -
# b\sin\phi, \; a\sin\phi + b\cos\phi)$$
#
# **More features.** With a single $\theta$, the scores repeat after a full rotation. So we split
# the $d$ features into pairs, feature $i$ with feature $i + d/2$, and rotate each pair with its own
# frequency, $\theta_i = 1 / 10000^{2i/d}$. These are the frequencies of lesson 11's sinusoidal
# encoding. The number 10,000 is called the *base*, or `rope_theta` in the transformers library. The
# dot product is a sum over the pairs, so it still depends on the positions only through their
# distance.
#
# **Predict.** A query at position 5 gives some score to a key at position 2. We move the same two
# vectors to the positions (105, 102), (6, 2) and (2, 5). Which of these give the same score?
#
# <details><summary>Answer</summary>
#
# Only (105, 102). The pair (2, 5) has the distance $-3$, and $\cos(\alpha - \beta - 3\theta)$ is in
# general not $\cos(\alpha - \beta + 3\theta)$. So RoPE can tell "before" from "after".
#
# </details>


# %%
def rotate(x, start=0):
    """Rotate x (..., N, d), whose first token stands at position `start`."""
    length, d = x.shape[-2:]
    positions, R = start + np.arange(length), np.zeros((length, d, d))  # a matrix for each position
    for i in range(d // 2):
        j, angles = i + d // 2, positions / 10_000 ** (2 * i / d)
        R[:, i, i], R[:, i, j] = np.cos(angles), np.sin(angles)
        R[:, j, i], R[:, j, j] = -np.sin(angles), np.cos(angles)
    return (x[..., None, :] @ R)[..., 0, :]  # each token's row times its own matrix


rng = np.random.default_rng(0)
x = Tensor(rng.normal(size=(2, 5, 8)))
same = np.allclose(rotate(x, start=7).data, nn.rotate(x, start=7).data)
print("Ours equals nn.rotate:", same)

query, key = Tensor(rng.normal(size=(1, 8))), Tensor(rng.normal(size=(1, 8)))
scores = []
for p, r in [(5, 2), (105, 102), (6, 2), (2, 5)]:
    scores.append((rotate(query, p) @ rotate(key, r).mT).item())
    print(f"query at {p:3}, key at {r:3}: {scores[-1]:.3f}")

# %% tags=["claims"]
assert same
assert np.isclose(scores, scores[0]).tolist() == [True, True, False, False]

# %% [markdown]
# With `positions="rotary"`, `nn.GPT` has no table of positional embeddings. It rotates the queries
# and keys in every block instead. The values are not rotated, since the positions are needed only
# for the scores.
#
# We also train a model with *sliding-window attention*, with a window of 8. Its mask hides distant
# earlier tokens as well as all later ones: position $p$ can attend to $r$ only if
# $0 \le p - r < 8$.
#
# **Predict.** Without the window, is the model with RoPE right all the way to position 95?
#
# <details><summary>Answer</summary>
#
# No. It stays right for some way beyond position 15, and then fails too. Absolute positions no
# longer matter to it. But distances above 15 never occurred in training, so it has not learned to
# give them low scores. With the window, it never meets a new distance, and stays right.
#
# </details>

# %%
rotary = accuracy(trained(positions="rotary"))
model = trained(positions="rotary", window=8)
windowed = accuracy(model)

axes = new_plot(xlabel="position", ylabel="accuracy on the next letter", ylim=(0, 1.25))
axes.axvspan(0, 15, color="0.9")
axes.text(7.5, 1.1, "trained", ha="center")
for curve, label in [(learned, "learned"), (rotary, "RoPE"), (windowed, "RoPE, window of 8")]:
    axes.plot(curve, label=label)
axes.legend(ncols=3, loc="upper right", columnspacing=1)
show(axes, "17-lengths")

# %% tags=["claims"]
assert rotary[16:22].mean() > 0.8
assert rotary[64:].mean() < 0.5
assert windowed[2:].mean() > 0.95
assert all(curve[:2].max() < 0.2 for curve in (learned, rotary, windowed))

# %% [markdown]
# The grey band marks the positions that occurred in training. At positions 0 and 1 every model can
# only guess, since the letters that follow those are random. Another seed, or a learning rate of
# 0.001, gives the same three results. At 0.1, the two models without a window do much worse, and
# learned positions fail even inside the grey band.
#
# ## The KV cache
#
# To generate a token, lesson 14's loop runs the model on the whole text, and uses only the last row
# of logits. Which part of that work is new?
#
# In the first block, a token's key and value depend only on that token and its position. Because of
# the causal mask, the token attends to no later token, so its output does not change when the text
# grows. That output is the second block's input, so the same holds there, and in every later block.
# The keys and values of earlier tokens never change.
#
# So each block stores them, in a *key-value cache*, or *KV cache*. A new token appends one row to
# $K$ and one to $V$, which we write $[K; k]$, and attends with its own query:
#
# $$K \leftarrow [K; k] \qquad V \leftarrow [V; v] \qquad o = \mathrm{softmax}\big(q K^\top /
# \sqrt{d}\big) \, V$$
#
# Earlier queries are not stored, because they were needed only for earlier outputs. Inference then
# has two phases. The *prefill* runs the whole prompt at once, and fills the cache. After that, each
# *decoding step* runs a single token. In minirc the cache comes from `model.new_cache()`, and the
# transformers library calls it `past_key_values`.
#
# Here is the whole diagram as code, with lesson 14's forward pass around it. Both functions use the
# parameters of an `nn.GPT`. Our cache is a dictionary, which is empty at first. `split_heads` and
# `merge_heads` are those of lesson 12's exercise. The two lines with `group` change nothing while
# $G = H$. Our cache keeps every token. With a window, minirc's drops those that no later token can
# attend to.


# %%
def attention(layer, x, cache, rope):
    start = cache["keys"].shape[2] if cache else 0  # the number of earlier tokens
    queries = rope(split_heads(layer.query(x), layer.heads), start)  # (B, H, N, d)
    keys = rope(split_heads(layer.key(x), layer.kv_heads), start)  # (B, G, N, d)
    values = split_heads(layer.value(x), layer.kv_heads)  # (B, G, N, d)
    if cache:
        keys = concatenate([cache["keys"], keys], axis=2)  # (B, G, M, d)
        values = concatenate([cache["values"], values], axis=2)
    cache.update(keys=keys, values=values)

    group = np.arange(layer.heads) * layer.kv_heads // layer.heads
    keys, values = keys[:, group], values[:, group]  # repeat: (B, H, M, d)
    positions = np.arange(keys.shape[2])
    distance = positions[start:, None] - positions  # (N, M)
    visible = (distance >= 0) & (distance < (layer.window or np.inf))
    attended, _ = nn.scaled_dot_product_attention(queries, keys, values, visible)
    return layer.output(merge_heads(attended))


def forward(model, ids, caches, rope=rotate):
    """Logits for the new tokens `ids`. There is one cache for each block."""
    x = model.tokens(ids)
    for block, cache in zip(model.blocks, caches, strict=True):
        x = x + attention(block.attention, block.norms[0](x), cache, rope)
        x = x + block.feed_forward(block.norms[1](x))
    return model.logits(x)


def compare(model):
    """Do six tokens, and then four more one at a time, give the logits of all ten at once?"""
    ids = texts(rng, 2, 10)
    pieces = np.split(ids, [6, 7, 8, 9], axis=1)
    our_cache, its_cache = [{} for _ in model.blocks], model.new_cache()
    ours = concatenate([forward(model, piece, our_cache) for piece in pieces], axis=1)
    library = concatenate([model(piece, its_cache) for piece in pieces], axis=1)
    return all(np.allclose(logits.data, model(ids).data, atol=1e-4) for logits in (ours, library))


same = compare(nn.GPT(26, dim=32, heads=4, num_layers=3, positions="rotary", window=4))
print("Our cache and minirc's both give the logits of one pass over the whole text:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# **Predict.** We give the model a prompt of 3 letters, and it generates 60 more. How many tokens
# does it process without a cache, and how many with one?
#
# <details><summary>Answer</summary>
#
# Without a cache, $3 + 4 + \dots + 62 = 1950$. With one, it processes the 3 letters and then 59
# single ones, which is 62. The count grew with the square of the length, and now grows in
# proportion to the length.
#
# </details>


# %%
def generate(use_cache, rope=rotate):
    ids, caches, work = [2, 0, 19], [{}], 0  # "cat"
    for _ in range(60):
        if use_cache and caches[0]:
            new = ids[-1:]
        else:
            new, caches = ids, [{}]
        work += len(new)
        with minirc.no_grad():
            ids.append(int(forward(model, [new], caches, rope).data[0, -1].argmax()))
    text = "".join(string.ascii_lowercase[i] for i in ids)
    print(*(text[i : i + 3] for i in range(0, len(text), 3)), f"({work} tokens)")
    return text, work


(slow, slow_work), (fast, fast_work) = generate(use_cache=False), generate(use_cache=True)

# %% tags=["claims"]
assert (fast, slow_work, fast_work) == (slow, 1950, 62)
assert fast.startswith("catdbuecv")

# %% [markdown]
# ## Break it: the wrong position
#
# With a cache, the layer is given a single token. It is easy to forget that this token does not
# stand at position 0. We make that mistake by ignoring `start`.
#
# **Predict.** Does Python raise an error? If not, is the first new letter right?
#
# <details><summary>Answer</summary>
#
# There is no error, since every shape fits. The first new letter is right, because the prompt
# really does start at position 0. But every later token is rotated as if it stood at 0 too. So the
# distances are wrong, and so are most of the letters. A test of a cache has to run for several
# steps.
#
# </details>

# %%
broken, _ = generate(use_cache=True, rope=lambda x, start: rotate(x, 0))

# %% tags=["claims"]
assert broken[:4] == "catd"
assert np.mean([a == b for a, b in zip(broken, fast, strict=True)]) < 0.5

# %% [markdown]
# ## Grouped-query attention
#
# The cache saves computation, but takes memory. With $L$ blocks, each token adds a key and a value
# for every head of every block, which is $2LHd$ numbers. A model with $L = H = 32$ and $d = 128$,
# at 2 bytes a number, needs 2 GiB for one text of 4,096 tokens. Every decoding step reads all of
# it.
#
# The cache holds only keys and values, so we make fewer of those. In *grouped-query attention
# (GQA)*, the $H$ query heads form $G$ groups, and the heads of a group share one key-value head.
# Query head $h$ uses key-value head $g = \lfloor hG/H \rfloor$, where the brackets mean rounding
# down. That is the line `group = ...` above:
#
# $$\text{head}_h = \mathrm{softmax}\big(Q_h K_g^\top / \sqrt{d}\big) \, V_g$$
#
# The cache shrinks to $2LGd$ numbers for each token. $G = H$ is ordinary multi-head attention, and
# $G = 1$ is called *multi-query attention*. $G$ is `kv_heads` in minirc, and `num_key_value_heads`
# in the transformers library.
#
# **Predict.** With $G = 1$, all four heads have the same keys. Must they all have the same
# attention weights?
#
# <details><summary>Answer</summary>
#
# No. Each head still has its own queries, so it has its own scores and weights. But the heads now
# share their values too, so they can no longer read different information from the same token.
#
# </details>

# %%
print(f"The large model's cache: {2 * 32 * 32 * 128 * 2 * 4096 / 2**30:.0f} GiB")
same = compare(nn.GPT(26, dim=32, heads=4, num_layers=3, positions="rotary", kv_heads=2))
print("With G = 2, both caches still give the logits of one pass:", same)

ids, sizes, right = texts(rng, 1, 96), {}, {}
for G in (4, 2, 1):
    grouped, cache = trained(positions="rotary", window=8, kv_heads=G), {}
    forward(grouped, ids, [cache])
    sizes[G], right[G] = cache["keys"].size + cache["values"].size, accuracy(grouped)[2:].mean()
    print(f"G = {G}: {sizes[G] // 96} numbers for each token in the cache, {right[G]:.0%} right")

_, weights = grouped.blocks[0].attention(grouped.blocks[0].norms[0](grouped.tokens(ids[:, :6])))
print("With G = 1, the weights of position 5 on positions 0 to 5, with a row for each head:")
print(weights.data[0, :, -1])

# %% tags=["claims"]
assert same
assert all(size == 96 * 2 * G * 8 for G, size in sizes.items())
assert min(right.values()) > 0.9
assert np.ptp(weights.data[0, :, -1], axis=0).max() > 0.05
assert (weights.data[0, :, -1].argmax(axis=1) == 3).sum() >= 3

# %% [markdown]
# Most of the heads attend to position 3, which is the one that the rule needs. But the four rows
# are not all the same, although the heads have the same keys.
#
# Our rule is easy enough for one key-value head, unless the learning rate is too large: at 0.1, one
# of these three models gets only half of the letters right. On harder tasks $G = 1$ loses some
# accuracy, so published models choose a number in between. SmolLM2-135M, which minirc can run, has
# 9 query heads and 3 key-value heads.
#
# ## Exercises
#
# Write each answer in its cell, and run the cell to have it checked.
#
# `write_rotary`: our `rotate` does $d^2$ multiplications for each token, with a matrix that is
# nearly all zeros. Write it without that matrix, for `x` of shape $(B, N, d)$, positions from 0 and
# any `base`. Slice `x` into its two halves, and join the rotated halves with `concatenate`. The
# angles are constants, so NumPy can compute them.


# %%
def rotate(x, base):
    raise NotImplementedError  # your code here


exercises.check("write_rotary")

# %% [markdown]
# `write_kv_cache`: write a decoding step for one head, without RoPE or a window. `extend` appends a
# vector $(B, d)$ to a cache $(B, M, d)$. In `step`, the new token `x` $(B, D)$ has the query
# `x @ w[0]`, the key `x @ w[1]` and the value `x @ w[2]`, each $(B, d)$. Return its output
# $(B, d)$, and the longer keys and values. Use `minirc.softmax`, and remember the scale. Does it
# need a mask?


# %%
def extend(cache, new):
    raise NotImplementedError  # your code here


def step(x, w, keys, values):
    raise NotImplementedError  # your code here


exercises.check("write_kv_cache")

# %% [markdown]
# ## To discuss
#
# 1. With a window of 8, which keys could be removed from the cache? What else in `attention` would
#    then have to change?
# 2. A model has 4 blocks, each with a window of 8. How far back can a token be and still affect the
#    prediction?
# 3. Would a KV cache work in lesson 13's encoder, which has no causal mask? Would it help in
#    training a GPT?
#
# ## Further reading
#
# - Jianlin Su and others (2021), *RoFormer: Enhanced Transformer with Rotary Position Embedding*.
#   It derives RoPE with complex numbers.
# - Ofir Press, Noah Smith and Mike Lewis (2022), *Train Short, Test Long*. Our first experiment on
#   real text, and another way to extrapolate, called ALiBi.
# - Noam Shazeer (2019), *Fast Transformer Decoding: One Write-Head is All You Need*. Why reading
#   the cache limits the speed of generation, and multi-query attention.
# - Joshua Ainslie and others (2023), *GQA: Training Generalized Multi-Query Transformer Models from
#   Multi-Head Checkpoints*. The values of $G$ between 1 and $H$.
