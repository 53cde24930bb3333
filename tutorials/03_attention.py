# %% [markdown]
# # 3. Attention on six words
#
# ## The question
#
# In "Let's explore and discover the world", what is being explored is said four words later. How
# can one word's vector take in another's, wherever it stands, in a way that can be learned?

# %%
import numpy as np

import minirc
from minirc import Tensor, nn, optim
from minirc.course.lessons import show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The equation
#
# Each word's vector, a row of $X$, is turned into three. Its *query* says what it looks for, its
# *key* what it offers, and its *value* what it hands over.
#
# $$Q = XW_Q \qquad K = XW_K \qquad V = XW_V$$
#
# $$S = QK^\top \qquad A = \mathrm{softmax}(S) \qquad O = AV$$
#
# $S_{ij}$ scores word $j$ for word $i$. The softmax makes each row positive with a sum of 1, so
# each output is a weighted mean of the values.
#
# ## By hand
#
# One query, $(\ln 3, 0)$, and two keys, $(1, 0)$ and $(0, 1)$. The scores are $\ln 3$ and 0, their
# exponentials 3 and 1, and so the weights are 3/4 and 1/4. With the values $(4, 0)$ and $(0, 8)$,
# the output is $(3, 2)$.

# %%
query, keys, values = Tensor([[np.log(3), 0]]), Tensor([[1, 0], [0, 1]]), Tensor([[4, 0], [0, 8]])
output, weights = nn.dot_product_attention(query, keys, values)
print("weights", weights.data, "output", output.data)
assert np.allclose(output.data, [[3, 2]])

# %% [markdown]
# A mask hides a key by setting its score to $-\infty$ *before* the softmax. The others then share
# all of the weight.

# %%
output, weights = nn.dot_product_attention(query, keys, values, np.array([False, True]))
print("weights", weights.data, "output", output.data)
assert np.allclose(output.data, [[0, 8]])

# %% [markdown]
# ## Six words, forwards
#
# The vectors have 16 features. All of the numbers are random, so the pattern means nothing yet.

# %%
words = ["Let's", "explore", "and", "discover", "the", "world"]
minirc.seed(0)
X = Tensor(np.random.default_rng(0).normal(size=(6, 16)))
layers = [nn.Linear(16, 16, bias=False).astype(np.float64) for _ in "QKV"]

Q, K, V = (layer(X).retain_grad() for layer in layers)  # (6, 16) each
S = (Q @ K.T).retain_grad()  # (6, 6)
A = minirc.softmax(S).retain_grad()  # (6, 6)
output = A @ V  # (6, 16)

print("each row sums to", A.data.sum(axis=1))
show(heat_map(A.data, words, words, "Untrained: each row attends to the columns"), "03-weights")

# %% [markdown]
# ## Six words, backwards
#
# Put a loss on one word: $L = \frac12 \lVert O_\text{explore} \rVert^2$. Then $\bar{O}$ is $O$ in
# that row and 0 in the rest. Undo the forward pass, last step first:
#
# $$\bar{V} = A^\top \bar{O} \qquad \bar{A} = \bar{O} V^\top \qquad
# \bar{S}_{ij} = A_{ij} \Big( \bar{A}_{ij} - \sum_k A_{ik} \bar{A}_{ik} \Big) \qquad
# \bar{Q} = \bar{S} K \qquad \bar{K} = \bar{S}^\top Q$$

# %%
d_output = np.zeros((6, 16))
d_output[1] = output.data[1]
d_V = A.data.T @ d_output
d_A = d_output @ V.data.T
d_S = A.data * (d_A - (A.data * d_A).sum(axis=1, keepdims=True))
d_Q, d_K = d_S @ K.data, d_S.T @ Q.data

((output[1] ** 2).sum() / 2).backward()
for name, ours, tensor in zip("VASQK", [d_V, d_A, d_S, d_Q, d_K], [V, A, S, Q, K], strict=True):
    assert np.allclose(ours, tensor.grad)
    reached = [word for word, row in zip(words, ours, strict=True) if row.any()]
    print(f"{name} agrees with autograd, and has a gradient at:", *reached)

# %% [markdown]
# Only one query gets a gradient, but every key and every value does: that is how a loss on one
# word teaches the rest. The gradients of a row of scores sum to 0, since one weight can only grow
# at the expense of the others.

# %%
print(d_S[1], f"sums to {abs(d_S[1].sum()):.3f}")
assert np.isclose(d_S[1].sum(), 0)

# %% [markdown]
# ## A picture of learning
#
# Give the layer a job: both verbs have to put out the vector of "world". We say nothing about where
# to look, and train only $W_Q$ and $W_K$, with the words themselves as the values.

# %%
to_query, to_key, _ = layers
optimizer = optim.Adam([to_query.weight, to_key.weight], lr=0.01)
for _ in range(100):
    output, weights = nn.dot_product_attention(to_query(X), to_key(X), X)
    loss = ((output[[1, 3]] - X[5]) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

show(heat_map(weights.data, words, words, "Trained: both verbs look at “world”"), "03-trained")
assert (weights.data[[1, 3], 5] > 0.95).all()

# %% [markdown]
# The other rows moved too, because all words share $W_Q$ and $W_K$. No loss depends on them, so
# they still mean nothing.
#
# ## Exercises
#
# `write_masked_attention`, `debug_self_attention` and `debug_cross_attention`.
#
# For homework with other numbers, `minirc walkthrough --sentence "..." --seed 7` prints every
# matrix of this lesson, and `--json` gives them to a marking script.
