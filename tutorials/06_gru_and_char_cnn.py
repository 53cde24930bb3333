# %% [markdown]
# # 6. The GRU and the char-CNN
#
# ## The question
#
# Attention compares vectors, and can only find what they hold. How does a word's vector come to
# know the words around it? And what vector do we give to a word that we have never seen?

# %%
import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.course.lessons import new_plot, show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)
rng = np.random.default_rng(0)

# %% [markdown]
# ## The GRU's equations
#
# A gated recurrent unit reads one word $x$ at a time, and keeps a state $h$. Biases are left out
# here.
#
# $$r = \sigma(xW_r + hU_r) \qquad z = \sigma(xW_z + hU_z) \qquad
# n = \tanh(xW_n + r \circ hU_n)$$
#
# $$h' = (1 - z) \circ n + z \circ h$$
#
# $n$ is a candidate for the new state. The *update gate* $z$ says how much of the old one to keep.
#
# ## By hand
#
# One feature, with $W_n = 1$, a bias of $\ln 3$ on $z$, and all else 0. Then $z = 3/4$ and
# $n = \tanh x$. Give it one large input, for which $n = 1$, and then zeros. The state becomes 1/4,
# and shrinks by 3/4 a step: 0.25, 0.1875, 0.1406.

# %%
cell = nn.GRUCell(1, 1)
for parameter in cell.parameters():
    parameter.data[:] = 0
cell.weight_x.data[0, 2] = 1  # the columns are r, z and n
cell.bias_x.data[1] = np.log(3)

h, states = None, []
for x in (20, 0, 0):
    h = cell(Tensor([[x]]), h)
    states.append(h.item())
print(np.round(states, 4))
assert np.allclose(states, [1 / 4, 3 / 16, 9 / 64])

# %% [markdown]
# ## A picture: how far back does a gradient reach?
#
# The term $z \circ h$ is a road along which the gradient goes back in time, multiplied by $z$ at
# each step. We take a random GRU, shift the bias of its update gate, and measure how much the last
# state depends on each earlier input.

# %%
axes = new_plot(yscale="log", xlabel="steps back", ylabel="size of the gradient")
furthest = []
for shift in (0, 2, 4):
    minirc.seed(0)
    gru = nn.GRU(8, 16).astype(np.float64)
    gru.layers[0][0].bias_x.data[16:32] += shift
    x = Tensor(rng.normal(size=(20, 60, 8)), requires_grad=True)
    gru(x)[:, -1].sum().backward()
    sizes = np.linalg.norm(x.grad, axis=2).mean(axis=0)[::-1]
    axes.plot(sizes, label=f"z near {1 / (1 + np.exp(-shift)):.2f}")
    furthest.append(sizes[-1])
axes.legend()
show(axes, "06-reach")
assert furthest[0] < 1e-6 * furthest[2]

# %% [markdown]
# A GRU can learn to hold its gate open, but it starts with a short memory. Attention reaches any
# word in one step, which is why the readers use both.
#
# ## Both ways, and padding
#
# A bidirectional GRU adds a second pass from the end. In a batch, short texts are padded, and that
# pass reads the padding *first*. Without a mask, a text's vectors depend on its batch.

# %%
gru = nn.GRU(8, 16, bidirectional=True)
text = rng.normal(size=(1, 3, 8)).astype(np.float32)
padded = Tensor(np.pad(text, [(0, 0), (0, 4), (0, 0)]))
alone = gru(Tensor(text)).data
leak = abs(gru(padded).data[:, :3] - alone).max()
masked = abs(gru(padded, np.arange(7)[None] < 3).data[:, :3] - alone).max()
print(f"padding changes the output by {leak:.3f} without a mask, and by {masked:.3f} with one")
assert masked < 1e-6 < 0.01 < leak

# %% [markdown]
# ## The char-CNN's equation
#
# Give each character a vector $c_i$. Slide a window of $k$ characters along the word, and keep each
# filter's strongest response:
#
# $$y = \max_i \big( [c_{i - (k-1)/2}; \dots; c_{i + (k-1)/2}] \, W + b \big)$$
#
# ## By hand
#
# Let each letter's vector be one-hot, and build filters of width 3 that count how many letters of
# "ing", "ion" or "pre" are in their place. "reading" then scores 3 for "ing", and 1 for "ion" and
# 2 for "pre". Find the windows that give those.

# %%
patterns, words = ["ing", "ion", "pre"], ["reading", "glorping", "attention", "pretrain", "cat"]


def letters(word):
    return [ord(letter) - ord("a") + 1 for letter in word]  # 0 is padding


cnn = nn.CharCNN(27, char_dim=27, filters=3, width=3)
cnn.embedding.weight.data[:], cnn.weight.data[:], cnn.bias.data[:] = np.eye(27), 0, 0
for number, pattern in enumerate(patterns):
    cnn.weight.data[[0, 1, 2], letters(pattern), number] = 1

vectors = cnn([letters(word) + [0] * (9 - len(word)) for word in words]).data
show(heat_map(vectors, words, patterns, "Three filters", "letters in place"), "06-filters")
assert vectors[0].tolist() == [3, 1, 2]
assert vectors[1, 0] == 3

# %% [markdown]
# "glorping" is in no vocabulary, and still gets a vector that says "-ing". A trained reader learns
# 50 such filters, and joins their output to each word's ordinary vector.
#
# ## Exercises
#
# `derive_embedding`, `derive_max_pool`, `debug_bigru` and, for those who finish, `derive_gru_step`.
