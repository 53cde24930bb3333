# %% [markdown]
# # 4. Positions and scaling
#
# ## The question
#
# The attention of lesson 3 has two faults. It cannot tell "dog bites man" from "man bites dog", and
# it stops learning when its vectors get wide. Why, and what mends each?

# %%
import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.course.lessons import new_plot, show
from minirc.nn.positional import sinusoids
from minirc.viz.figures import new_figure

np.set_printoptions(precision=3, suppress=True)
rng = np.random.default_rng(0)

# %% [markdown]
# ## The equations
#
# Add a vector $P_p$ to the word at position $p$, and divide the scores by $\sqrt{d}$, where $d$ is
# the number of features:
#
# $$P_{p,2i} = \sin \frac{p}{10000^{2i/d}} \qquad P_{p,2i+1} = \cos \frac{p}{10000^{2i/d}}$$
#
# $$A = \mathrm{softmax}\left(\frac{QK^\top}{\sqrt{d}}\right)$$
#
# ## By hand
#
# With $d = 4$ the two divisors are 1 and 100. So $P_0 = (0, 1, 0, 1)$, and
# $P_1 = (\sin 1, \cos 1, \sin 0.01, \cos 0.01) = (0.841, 0.540, 0.010, 1.000)$.

# %%
print(sinusoids(2, 4))
assert np.allclose(sinusoids(2, 4), [[0, 1, 0, 1], [0.841, 0.540, 0.010, 1]], atol=1e-3)

# %% [markdown]
# ## Order
#
# A weighted mean does not care about the order of its terms. Without positions, "dog" comes out the
# same whether it bites or is bitten.

# %%
dog, bites, man = rng.normal(size=(3, 16))
sentences = Tensor(np.array([[dog, bites, man], [man, bites, dog]]))


def difference_at_dog(x):
    output, _ = nn.scaled_dot_product_attention(x, x, x)
    return abs(output.data[0, 0] - output.data[1, 2]).max()


bare, placed = map(difference_at_dog, [sentences, nn.SinusoidalPositions(16)(sentences)])
print(f"without positions {bare:.3f}, with them {placed:.3f}")
assert bare < 1e-12 < 0.1 < placed

# %% [markdown]
# Why waves? Since $\sin a \sin b + \cos a \cos b = \cos(a - b)$, the dot product of two positions
# depends only on how far apart they are. That makes the stripes on the right.

# %%
P = sinusoids(50, 64)
products = P @ P.T
assert np.allclose(products[3, 8], products[40, 45])

figure = new_figure(7, 3.2)
left, right = figure.subplots(1, 2, sharey=True)
left.imshow(P, "RdBu", aspect="auto")
left.set(xlabel="feature", ylabel="position", title="P")
right.imshow(products, "Blues", aspect="auto")
right.set(xlabel="position", title="P·Pᵀ")
show(figure, "04-positions")

# %% [markdown]
# ## Scale
#
# A score is a sum of $d$ products. If the features are independent, with variance 1, its standard
# deviation is $\sqrt{d}$.
#
# Large scores saturate the softmax. With two keys, the slope of a weight is $a(1 - a)$. Scores that
# differ by 1 give $a = 0.73$ and a slope of 0.20. Scores that differ by 16 give a slope of
# $10^{-7}$. We measure that for 2,000 random queries, each with six keys.


# %%
def measure(d, scale):
    """The scores' spread, a row's largest weight, and the size of its scores' gradient."""
    queries, keys = rng.normal(size=(2000, 1, d)), rng.normal(size=(2000, d, 6))
    scores = Tensor((queries @ keys)[:, 0] * scale, requires_grad=True)
    weights = minirc.softmax(scores)
    weights.backward(rng.normal(size=weights.shape))
    gradient = np.linalg.norm(scores.grad, axis=1)
    return scores.data.std(), np.median(weights.data.max(axis=1)), np.median(gradient)


sizes = [1, 4, 16, 64, 256, 1024]
unscaled = np.array([measure(d, 1) for d in sizes])
scaled = np.array([measure(d, d**-0.5) for d in sizes])

print(f"{'':5}{'unscaled':^30}{'scaled':^30}\n{'d':>5}" + "    spread   largest  gradient" * 2)
for d, *rows in zip(sizes, unscaled, scaled, strict=True):
    print(f"{d:5}" + "".join(f"{s:10.1f}{w:10.3f}{g:10.1e}" for s, w, g in rows))
assert np.allclose(unscaled[:, 0], np.sqrt(sizes), rtol=0.1)

# %% [markdown]
# ## A picture

# %%
axes = new_plot(xscale="log", yscale="log", xlabel="d", ylabel="median gradient at the scores")
axes.plot(sizes, unscaled[:, 2], "o-", label="QKᵀ")
axes.plot(sizes, scaled[:, 2], "o-", label="QKᵀ/√d")
axes.legend()
show(axes, "04-vanishing")
assert unscaled[-1, 2] < 1e-4 * scaled[-1, 2]
assert scaled[:, 2].max() < 1.5 * scaled[:, 2].min()

# %% [markdown]
# Unscaled and wide, the typical row has chosen one key before training begins, and gets almost no
# gradient with which to change its mind. Scaled, the width makes no difference.
#
# ## Exercises
#
# `debug_scores` and `derive_attention`.
#
# To discuss: change the gradient's `np.median` to `np.mean`. It falls far more slowly. Which rows
# keep it up?
