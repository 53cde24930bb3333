# %% [markdown]
# # 11. Positions and scaling
#
# The attention of lesson 3 has two faults. It cannot tell "dog bites man" from "man bites dog", and
# it is hard to train when its queries and keys have many features. In this lesson you see each
# fault happen, and derive its fix: *positional encoding* for the first, and *scaled dot-product
# attention* for the second. Transformers use both. It follows lesson 3.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Array, Backward, Tensor, nn, optim, primitive, softmax
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.viz.figures import new_figure
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# In lesson 3, each word's features said which of the six words it was, so its partner could find
# it. A real word's features do not say where in the sentence it stands. Here each of eight words
# holds only a random message, in the last 4 of its 16 features. Every word but the first has to
# output the message of the word just before it.
#
# The layer is lesson 3's self-attention, written as an `nn.Module`. Like PyTorch's
# `torch.nn.Module`, this class collects the parameters of the layers in its attributes, and runs
# `forward` when it is called. For now, ignore `positions` and `scale`.
#
# **Predict.** Always answering 0 gives a mean squared error of 1. How low does attention get?
#
# <details><summary>Answer</summary>
#
# Only a little below 1. A word can attend to the other seven, but cannot tell which of them came
# just before it. At best it outputs their mean, which leaves an error of $6/7 = 0.86$.
#
# </details>


# %%
class Attention(nn.Module):
    def __init__(self, positions=0.0, width=16, scale=1.0):
        self.query, self.key = nn.Linear(16, width), nn.Linear(16, width)
        self.value = nn.Linear(16, 4)
        self.positions, self.scale = positions, scale

    def forward(self, x):
        x = x + self.positions  # (B, N, 16)
        weights = softmax(self.query(x) @ self.key(x).mT * self.scale)  # (B, N, N)
        return weights @ self.value(x), weights


def sentences(rng, batch=32):
    x = np.zeros((batch, 8, 16), np.float32)
    x[:, :, 12:] = rng.normal(size=(batch, 8, 4))
    return Tensor(x), x[:, :-1, 12:]  # what words 1 to 7 should output


def train(lr=0.03, **options):
    minirc.seed(0)
    layer, rng, losses = Attention(**options), np.random.default_rng(0), []
    optimizer = optim.Adam(layer.parameters(), lr=lr)
    for _ in range(400):
        x, wanted = sentences(rng)
        loss = ((layer(x)[0][:, 1:] - wanted) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"The last 50 steps have an error of {np.mean(losses[-50:]):.3f}.")
    return layer, losses


unordered, without_positions = train()

# %% tags=["claims"]
assert 0.8 < np.mean(without_positions[-50:]) < 1

# %% [markdown]
# More training would not help. Word $i$'s output is
#
# $$o_i = \frac{\sum_j e^{q_i \cdot k_j} \, v_j}{\sum_j e^{q_i \cdot k_j}}$$
#
# and a sum is the same in any order. Each $q$, $k$ and $v$ depends only on its own word. So if we
# shuffle the words, each word still gets exactly the same output. We say that self-attention is
# *permutation equivariant*: shuffling its inputs only shuffles its outputs in the same way.

# %%
rng = np.random.default_rng(1)
x, order = sentences(rng)[0], rng.permutation(8)
shuffled_before, shuffled_after = unordered(x[:, order])[0], unordered(x)[0][:, order]
same = np.allclose(shuffled_before.data, shuffled_after.data, atol=1e-5)
print("Shuffling the words only shuffles the outputs:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# ## Positional encoding
#
# The order has to be put into the words' features. So we add a vector $P_p$ to the word at position
# $p$, counting from 0. This vector is the *positional encoding*. What should it be?
#
# The number $p$ itself is a poor choice. It grows without limit, and would soon be much larger than
# the word's own features. A sine or cosine, a *sinusoid*, stays between -1 and 1. So take a pair of
# features, and let them be the sine and cosine of an angle that grows by $\theta$ from each
# position to the next. We call $\theta$ the *frequency*:
#
# $$P_p = (\sin p\theta, \; \cos p\theta)$$
#
# This has a second advantage. By the formulas for the sine and cosine of a difference, the encoding
# of the previous position is
#
# $$\sin (p - 1)\theta = \cos\theta \, \sin p\theta - \sin\theta \, \cos p\theta$$
#
# $$\cos (p - 1)\theta = \sin\theta \, \sin p\theta + \cos\theta \, \cos p\theta$$
#
# That is $P_p$ times a matrix which does not depend on $p$. So a single $W_Q$ can turn every word's
# encoding into a query for the position before it.
#
# With only one frequency, the encoding repeats when the angle has grown by $2\pi$, and then two
# positions look alike. So we use many frequencies. High ones tell nearby positions apart, and low
# ones tell distant positions apart. With $D$ features there are $D/2$ pairs, and pair $i$ has the
# frequency $\theta_i = 1/10000^{2i/D}$:
#
# $$P_{p,2i} = \sin p\theta_i \qquad P_{p,2i+1} = \cos p\theta_i$$
#
# This is the *sinusoidal positional encoding*.
#
# **Predict.** With $D = 4$, what are $P_0$ and $P_1$? You may use $\sin 1 = 0.84$ and
# $\cos 1 = 0.54$.
#
# <details><summary>Answer</summary>
#
# The frequencies are 1 and 1/100. So $P_0 = (0, 1, 0, 1)$ and $P_1 = (0.84, 0.54, 0.01, 1.00)$.
#
# </details>


# %%
def sinusoids(length, dim):
    angles = np.arange(length)[:, None] / 10_000 ** (np.arange(0, dim, 2) / dim)  # (N, D/2)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(length, dim)


print(sinusoids(2, 4))
same = np.allclose((x + sinusoids(8, 16)).data, nn.SinusoidalPositions(16)(x).data)
print("Adding them equals nn.SinusoidalPositions:", same)

P = sinusoids(50, 64)
figure = new_figure(7.5, 3.2)
left, right = figure.subplots(1, 2)
figure.colorbar(left.imshow(P, "RdBu", aspect="auto"))
left.set(xlabel="feature", ylabel="position", title="The encoding P")
figure.colorbar(right.imshow(P @ P.T, "Blues", aspect="auto"))
right.set(xlabel="position", ylabel="position", title="Dot products P·Pᵀ")
show(figure, "11-positions")

# %% tags=["claims"]
assert same
assert np.allclose(sinusoids(2, 4), [[0, 1, 0, 1], [0.84, 0.54, 0.01, 1]], atol=0.005)
assert np.isclose(P[3] @ P[8], P[40] @ P[45])

# %% [markdown]
# On the left, each row is the encoding of one position. The first features have high frequencies,
# and change quickly down the picture. The last ones hardly change over 50 positions.
#
# On the right are the dot products of all pairs of encodings. Since
# $\sin a \sin b + \cos a \cos b = \cos(a - b)$, each depends only on the distance between the two
# positions. That is why every diagonal has a single colour.
#
# minirc's layer for this is `nn.SinusoidalPositions`. PyTorch has no such layer, so its users write
# these few lines themselves.
#
# Now we train as before, with the encoding added. In the heat map, each row holds the attention
# weights of one word, averaged over a batch.

# %%
ordered, with_positions = train(positions=sinusoids(8, 16))
weights, labels = ordered(x)[1].data.mean(axis=0), list("01234567")
figure = heat_map(weights, labels, labels, "With positional encoding")
figure.axes[0].set(xlabel="position of the key", ylabel="position of the query")
figure.axes[0].tick_params(labelrotation=0)
show(figure, "11-trained")

# %% tags=["claims"]
assert np.mean(with_positions[-50:]) < 0.05
assert (weights[1:].argmax(axis=1) == np.arange(7)).all()

# %% [markdown]
# Each of words 1 to 7 attends to the word before it. The output of word 0 is not in the loss, so
# its row means nothing.
#
# ## Break it: wide queries and keys
#
# The queries and keys of real models have more than 16 features. We call that number their *width*.
# A greater width should do no harm, since the layer could set the extra features to 0.
#
# **Predict.** We make the width 2,048, and change nothing else. Does the layer learn faster, as
# fast, or hardly at all?
#
# <details><summary>Answer</summary>
#
# Hardly at all, at our learning rate of 0.03. Its scores are sums of 2,048 products. They are soon
# so large that each softmax puts all its weight on one word, right or wrong. The next section shows
# why a wrong choice is then hard to correct.
#
# </details>

# %%
wide, unscaled = train(positions=sinusoids(8, 16), width=2048)
largest = wide(x)[1].data.max(axis=-1).mean()
print(f"A row's largest weight is {largest:.3f} on average.")

# %% tags=["claims"]
assert np.mean(unscaled[-50:]) > 0.5
assert largest > 0.9

# %% [markdown]
# ## Why divide by $\sqrt{d}$
#
# **How large is a score?** It is $s = \sum_{m=1}^d q_m k_m$, for queries and keys of $d$ features.
# Suppose that all these features are independent, with mean 0 and variance 1. Then each product has
# mean 0, and variance $E[q_m^2] \, E[k_m^2] = 1$, where $E$ is the expected value. The variances of
# independent terms add up, so $s$ has variance $d$. Its typical size, the standard deviation, is
# $\sqrt{d}$.
#
# **What does a large score do?** Lesson 3 found that the gradient of a score is
# $\bar{s}_j = a_j (\bar{a}_j - \sum_k a_k \bar{a}_k)$, where $a$ are the attention weights. If one
# weight is 1 and the rest are 0, this is 0 for every $j$. Where the weight is 0, the factor $a_j$
# is 0. Where the weight is 1, the bracket is 0. We say that the softmax is *saturated*. Almost no
# gradient reaches $W_Q$ and $W_K$, so they learn very little from that row. This is one case of a
# *vanishing gradient*.
#
# **The fix** is to divide by $\sqrt{d}$, which gives the scores variance 1 at any width. This is
# *scaled dot-product attention*:
#
# $$O = \mathrm{softmax}\left(\frac{QK^\top}{\sqrt{d}}\right) V$$
#
# The diagram shows the layer with both fixes, for one sentence of $N$ words.
#
# ![The positional encoding is added to the words, and the scores are divided by the square root of
# d before the softmax](diagram:attention_with_positions_and_scale)
#
# We check the derivation on 2,000 random queries, each with six keys.
#
# **Predict.** From $d = 4$ to $d = 1024$, by what factor does the standard deviation of the
# unscaled scores grow?
#
# <details><summary>Answer</summary>
#
# By $\sqrt{1024 / 4} = 16$, from 2 to 32. Two scores that differ by 32 have weights in the ratio
# $e^{32}$, which is about $10^{14}$.
#
# </details>


# %%
def measure(d, scale):
    """The standard deviation (std) of the scores, and the median length of a row's gradient."""
    queries, keys = rng.normal(size=(2000, 1, d)), rng.normal(size=(2000, d, 6))
    scores = Tensor((queries @ keys)[:, 0] * scale, requires_grad=True)
    softmax(scores).backward(rng.normal(size=scores.shape))
    return scores.data.std(), np.median(np.linalg.norm(scores.grad, axis=1))


measured = {d: (measure(d, 1), measure(d, d**-0.5)) for d in (4, 64, 1024)}
print(f"{'':5}{'unscaled':>20}{'scaled':>20}\n{'d':>5}" + "       std  gradient" * 2)
for d, row in measured.items():
    print(f"{d:5}" + "".join(f"{std:10.1f}{gradient:10.1e}" for std, gradient in row))

# %% tags=["claims"]
assert all(np.allclose([a[0], b[0]], [d**0.5, 1], rtol=0.1) for d, (a, b) in measured.items())
assert measured[1024][0][1] < 1e-4 * measured[1024][1][1]
assert np.isclose(measured[4][1][1], measured[1024][1][1], rtol=0.1)

# %% [markdown]
# Without the scale, the gradient vanishes as $d$ grows. With it, the width makes no difference.
#
# We train the wide layer once more, with the scale. It now computes the same as minirc's
# `nn.scaled_dot_product_attention`. PyTorch has a function of that name in `torch.nn.functional`,
# which returns the output without the weights.

# %%
layer, scaled = train(positions=sinusoids(8, 16), width=2048, scale=2048**-0.5)

y = x + layer.positions
theirs, _ = nn.scaled_dot_product_attention(layer.query(y), layer.key(y), layer.value(y))
same = np.allclose(layer(x)[0].data, theirs.data, atol=1e-4)
print("Ours equals nn.scaled_dot_product_attention:", same)

axes = new_plot(xlabel="step", ylabel="mean squared error", ylim=(0, 1.7))
curves = {"no positions": without_positions, "positions": with_positions}
for label, losses in (curves | {"wide": unscaled, "wide, scaled": scaled}).items():
    axes.plot(losses, label=label, linewidth=1)
axes.legend(ncols=4, loc="upper center", columnspacing=1)
show(axes, "11-losses")

# %% tags=["claims"]
assert same
assert np.mean(scaled[-50:]) < 0.05

# %% [markdown]
# ## Is the scale necessary?
#
# So far we have used one learning rate. Before we say that a layer cannot learn, we should try
# others.
#
# **Predict.** We train both wide layers again, with a rate that is ten times smaller. Does the
# unscaled one still fail?
#
# <details><summary>Answer</summary>
#
# No, both learn. Adam moves each weight by about the learning rate, and a score adds up the changes
# in 2,048 products. At 0.03, a single step saturates nearly every row, before the layer has found
# the right word. At 0.003 the scores grow more slowly, and the layer finds that word in time.
#
# </details>

# %%
slower = {}
for name, scale in [("unscaled", 1), ("scaled", 2048**-0.5)]:
    print(f"{name}, at 0.003:", end=" ")
    _, slower[name] = train(lr=0.003, positions=sinusoids(8, 16), width=2048, scale=scale)

# %% tags=["claims"]
assert all(np.mean(losses[-50:]) < 0.05 for losses in slower.values())
after_a_step = {}
for rate in (0.03, 0.003):
    minirc.seed(0)
    layer = Attention(sinusoids(8, 16), width=2048)
    ((layer(x)[0][:, 1:] - x[:, :-1, 12:]) ** 2).mean().backward()
    optim.Adam(layer.parameters(), lr=rate).step()
    after_a_step[rate] = layer(x)[1].data.max(axis=-1).mean()
assert after_a_step[0.003] < 0.93 < 0.97 < after_a_step[0.03]

# %% [markdown]
# So attention can learn without the scale, but the learning rate then has to suit the width. With
# the scale, the wide layer learns at both rates, as the narrow one does. No scale makes every rate
# work: at 0.3, none of this lesson's layers learns.
#
# ## Exercises
#
# Write each answer in its cell, and run the cell to have it checked. Both are primitives, as in
# lesson 1: they work on NumPy arrays, and `backward` returns a gradient for each argument. Lesson 3
# derived the steps of this backward pass. Only the scale is new.
#
# `debug_scores`: the forward pass is right. The backward pass has two mistakes, and the check shows
# them one at a time.


# %%
@primitive
def scores(queries: Array, keys: Array) -> tuple[Array, Backward]:
    """S = Q·Kᵀ/√D, for Q and K that are both (N, D)."""
    root = queries.shape[-1] ** 0.5

    def backward(grad):
        return grad @ keys, grad @ queries / root

    return queries @ keys.T / root, backward


exercises.check("debug_scores")

# %% [markdown]
# `derive_attention`: backpropagate through the weighted mean, the softmax and the scaled scores.
# There is a batch axis in front, so transpose with `.mT`.


# %%
@primitive
def attention(queries: Array, keys: Array, values: Array) -> tuple[Array, Backward]:
    scale = queries.shape[-1] ** -0.5
    scores = queries @ keys.mT * scale  # (B, N, M)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)

    def backward(grad):
        raise NotImplementedError  # your code here

    return weights @ values, backward


exercises.check("derive_attention")

# %% [markdown]
# ## To discuss
#
# 1. We could train a vector for each position, like any other parameter. That is a *learned
#    positional embedding*. What would it gain, and what happens at a position that never occurred
#    in training?
# 2. We put the messages in the last four features. Look at the picture of $P$: why does that make
#    the task easier?
# 3. In `measure`, change the gradient's `np.median` to `np.mean`. The mean falls far more slowly as
#    $d$ grows. Which rows still have a large gradient?
#
# ## Further reading
#
# - Ashish Vaswani and others (2017), *Attention Is All You Need*. Section 3.2.1 has the scale, and
#   section 3.5 the positional encoding.
# - Peter Shaw, Jakob Uszkoreit and Ashish Vaswani (2018), *Self-Attention with Relative Position
#   Representations*. It adds no position to the words, and makes the scores depend on the distance
#   between two words instead. Lesson 17 has another way to do that.
