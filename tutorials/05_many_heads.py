# %% [markdown]
# # 5. Many heads
#
# ## The question
#
# A verb needs its subject and its object, and needs to know which is which. One row of weights can
# look at both, but it returns their mean. How can a word fetch two things and keep them apart?

# %%
import numpy as np

import minirc
from minirc import Tensor, nn, optim
from minirc.course.attention_check import check_attention
from minirc.course.lessons import new_plot, show
from minirc.nn.multi_head import merge_heads, split_heads
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The equation
#
# Cut the $d$ features of $Q$, $K$ and $V$ into $h$ slices. Each slice is a *head* with weights of
# its own. Put their results side by side, and mix them with one more matrix:
#
# $$\text{head}_k = \mathrm{softmax}\left(\frac{Q_k K_k^\top}{\sqrt{d/h}}\right) V_k \qquad
# O = [\text{head}_1; \dots; \text{head}_h] \, W_O$$
#
# ## By hand
#
# Take $d = 2$ and $h = 2$, so that each head has one feature and the scale is 1. The query is
# $(\ln 3, \ln 3)$, the keys are $(1, 0)$ and $(0, 1)$, and the values $(4, 0)$ and $(0, 8)$.
#
# Head 1 sees only first features. Its scores are $\ln 3$ and 0, its weights 3/4 and 1/4, and its
# output 3. Head 2 has the weights 1/4 and 3/4, and the output 6. A single head would score both
# keys alike, and return the mean, $(2, 4)$.

# %%
query = Tensor([[[np.log(3), np.log(3)]]])
keys, values = Tensor([[[1, 0], [0, 1]]]), Tensor([[[4, 0], [0, 8]]])
for heads, expected in [(2, [3, 6]), (1, [2, 4])]:
    split = [split_heads(part, heads) for part in (query, keys, values)]  # (1, heads, words, d/h)
    attended, weights = nn.scaled_dot_product_attention(*split)
    output = merge_heads(attended).data[0, 0]
    print(f"h = {heads}: weights", *weights.data[0, :, 0], "output", output)
    assert np.allclose(output, expected)

# %% [markdown]
# Heads cost no parameters: the same four matrices are only cut differently.

# %%
counts = {h: sum(p.size for p in nn.MultiheadAttention(16, h).parameters()) for h in (1, 2, 4)}
print(counts)
assert len(set(counts.values())) == 1

# %% [markdown]
# ## A job that one head cannot do
#
# Six words stand in a ring. Each holds four random numbers, and a code for its position. Each has
# to report its left neighbour's numbers and then its right neighbour's.
#
# One head can look at one neighbour and miss the other, or at both and confuse them. Either way it
# should be left with about half of the error that guessing 0 would make, which is 1.


# %%
def ring(rng, batch=32):
    content = rng.normal(size=(batch, 6, 4))
    position = np.broadcast_to(3 * np.eye(6, 12), (batch, 6, 12))
    left, right = np.roll(content, 1, axis=1), np.roll(content, -1, axis=1)
    return Tensor(np.concatenate([content, position], -1)), np.concatenate([left, right], -1)


def train(heads):
    minirc.seed(0)
    rng, layer, losses = np.random.default_rng(0), nn.MultiheadAttention(16, heads), []
    optimizer = optim.Adam(layer.astype(np.float64).parameters(), lr=0.01)
    for _ in range(600):
        x, wanted = ring(rng)
        output, weights = layer(x)
        loss = ((output[:, :, :8] - wanted) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, weights.data.mean(axis=0)


results = {heads: train(heads) for heads in (1, 2)}

# %% [markdown]
# ## A picture

# %%
axes = new_plot(xlabel="step", ylabel="mean squared error", ylim=(0, 1.2))
for heads, (losses, _) in results.items():
    print(f"h = {heads}: the last 50 steps average {np.mean(losses[-50:]):.3f}")
    axes.plot(losses, label=f"h = {heads}")
axes.legend()
show(axes, "05-losses")
assert np.mean(results[2][0][-50:]) < 0.05 < 0.4 < np.mean(results[1][0][-50:])

# %% [markdown]
# Nobody told the two heads how to share the work. For every word, they look at different
# neighbours.

# %%
places, weights = list("012345"), results[2][1]
for head in range(2):
    show(heat_map(weights[head], places, places, f"Head {head}"), f"05-head-{head}")
for word in range(6):
    assert set(weights[:, word].argmax(axis=1)) == {(word - 1) % 6, (word + 1) % 6}

# %% [markdown]
# ## Testing a layer
#
# Splitting heads is easy to get wrong in a way that keeps every shape and gradient right.
# `check_attention` tries the rules that any attention layer has to keep.

# %%
layer = nn.MultiheadAttention(8, 2)
print(*check_attention(lambda x, mask: layer(x, mask=mask), features=8), sep="\n")

# %% [markdown]
# ## Exercises
#
# `write_heads`.
#
# To discuss: `x.reshape(batch, heads, length, d // heads)` has the same shape as `split_heads`.
# Which numbers does its first head get?
