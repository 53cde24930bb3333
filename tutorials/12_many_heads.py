# %% [markdown]
# # 12. Many heads
#
# A verb needs both its subject and its object, and needs to know which is which. In this lesson you
# find a task that a single attention cannot do, build the *multi-head attention* that can, and test
# what each head does. It follows lesson 11.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, concatenate, nn, optim, softmax
from minirc.course import exercises
from minirc.course.attention_check import AttentionError, check_attention
from minirc.course.lessons import new_plot, show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# In lesson 11, each word had to output its left neighbour's message. Now six words stand in a ring,
# so that the last is next to the first. Each has to output two messages: its left neighbour's in
# features 0 to 3, and its right neighbour's in features 4 to 7. The loss ignores the other features
# of the output.
#
# A word has 16 features. Four are its random message, and the rest are a simple positional
# encoding: a 3 in the feature that belongs to its position, and 0 in the others.
#
# We begin with the layer of lesson 11, followed by one more linear layer, the *output projection*.
# (Papers often call a linear layer a projection.)
#
# **Predict.** Always answering 0 gives a mean squared error of 1. There is room for both messages
# in the output. How low does the error go?
#
# <details><summary>Answer</summary>
#
# To about 0.5. The layer can attend to one neighbour and miss the other. Or it can attend to both
# and get the mean of their messages, from which it cannot recover either. In both cases, half of
# the information is lost.
#
# </details>


# %%
def ring(rng, batch=32):
    content = rng.normal(size=(batch, 6, 4))
    position = np.broadcast_to(3 * np.eye(6, 12), (batch, 6, 12))
    left, right = np.roll(content, 1, axis=1), np.roll(content, -1, axis=1)
    return Tensor(np.concatenate([content, position], -1)), np.concatenate([left, right], -1)


def error(layer, x, wanted):
    return ((layer(x)[0][:, :, :8] - wanted) ** 2).mean()


def train(kind, *arguments):
    minirc.seed(0)
    layer, rng, losses = kind(*arguments), np.random.default_rng(0), []
    optimizer = optim.Adam(layer.parameters(), lr=0.01)
    for _ in range(600):
        loss = error(layer, *ring(rng))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"The last 50 steps have an error of {np.mean(losses[-50:]):.3f}.")
    return layer, losses


class OneHead(nn.Module):
    def __init__(self, dim):
        self.query, self.key, self.value, self.output = (nn.Linear(dim, dim) for _ in range(4))

    def forward(self, x):
        attended, weights = nn.scaled_dot_product_attention(
            self.query(x), self.key(x), self.value(x)
        )
        return self.output(attended), weights


_, one = train(OneHead, 16)

# %% tags=["claims"]
assert 0.4 < np.mean(one[-50:]) < 0.6

# %% [markdown]
# ## Multi-head attention
#
# The cause is in $o_i = \sum_j A_{ij} v_j$. The same attention weight $A_{ij}$ multiplies *every*
# feature of $v_j$. We want some features to come from the left, and others from the right. So
# different features need different attention weights.
#
# **Split the features.** Slice the $D$ features of $Q$, $K$ and $V$ into $H$ groups of $d = D/H$.
# Each group is an *attention head*, with its own scores, weights and result. We call $d$ the *head
# dimension*. A head's scores are sums of $d$ products, so we divide them by $\sqrt{d}$:
#
# $$\text{head}_h = \mathrm{softmax}\left(\frac{Q_h K_h^\top}{\sqrt{d}}\right) V_h$$
#
# **Concatenate the results.** Put the heads' results side by side, which we write with square
# brackets. That gives $D$ features again, with each head's result in its own slice.
#
# **Project them.** The output projection $W_O$ lets any head contribute to any feature of the
# output. Like Python, we count the heads from 0:
#
# $$O = [\text{head}_0; \dots; \text{head}_{H-1}] \, W_O$$
#
# ![Two heads each get half of the features of Q, K and V, and their results are concatenated and
# projected](diagram:two_attention_heads)
#
# If we cut the rows of $W_O$ into the same slices, the output is a sum,
# $O = \sum_h \text{head}_h W_{O,h}$. Each head adds its own term, so we can later remove one head
# and see what is missing.
#
# **Predict.** Take $D = 2$ and $H = 2$, so that each head has one feature and the scale is 1. The
# query is $(\ln 3, \ln 3)$, the keys are $(1, 0)$ and $(0, 1)$, and the values are $(4, 0)$ and
# $(0, 8)$. Before $W_O$, what is the result with two heads? What would it be with one?
#
# <details><summary>Answer</summary>
#
# Head 0 gets only the first feature of each vector. Its scores are $\ln 3$ and 0, its weights 3/4
# and 1/4, and its result 3. Head 1 has the weights 1/4 and 3/4, and the result 6. Together they
# give $(3, 6)$. A single head gives both keys the same score, and returns the mean of the values,
# $(2, 4)$.
#
# </details>


# %%
def attend_in_heads(queries, keys, values, heads):
    d, results, all_weights = queries.shape[-1] // heads, [], []
    for h in range(heads):
        q, k, v = (y[..., h * d : (h + 1) * d] for y in (queries, keys, values))  # (B, N, d)
        weights = softmax(q @ k.mT / d**0.5)  # (B, N, N)
        results.append(weights @ v)
        all_weights.append(weights)
    return concatenate(results, axis=-1), minirc.stack(all_weights, axis=1)  # and (B, H, N, N)


example = Tensor([[np.log(3), np.log(3)]]), Tensor([[1, 0], [0, 1]]), Tensor([[4, 0], [0, 8]])
for heads in (2, 1):
    output, _ = attend_in_heads(*example, heads)
    print(f"H = {heads}:", output.data[0])

# %% tags=["claims"]
assert np.allclose(attend_in_heads(*example, 2)[0].data, [[3, 6]])
assert np.allclose(attend_in_heads(*example, 1)[0].data, [[2, 4]])

# %% [markdown]
# The whole layer has the same four matrices as before, so more heads need no more parameters.
#
# minirc's layer is `nn.MultiheadAttention`. To compare ours with it, we copy our parameters into it
# through a *state dict*, which maps each parameter's name to its values. PyTorch's layer is
# `torch.nn.MultiheadAttention`. It needs `batch_first=True` to take our shapes, and lesson 21 lists
# the other differences.


# %%
class ManyHeads(OneHead):
    def __init__(self, dim, heads):
        super().__init__(dim)
        self.heads = heads

    def forward(self, x):
        attended, weights = attend_in_heads(self.query(x), self.key(x), self.value(x), self.heads)
        return self.output(attended), weights


ours, two = train(ManyHeads, 16, 2)

library = nn.MultiheadAttention(16, 2)
library.load_state_dict(ours.state_dict())  # copy our parameters, by their names
x, wanted = ring(np.random.default_rng(1), 200)
pairs = zip(ours(x), library(x), strict=True)  # the outputs, and then the attention weights
same = all(np.allclose(mine.data, theirs.data, atol=1e-5) for mine, theirs in pairs)
print("Ours equals nn.MultiheadAttention:", same)

axes = new_plot(xlabel="step", ylabel="mean squared error", ylim=(0, 1.2))
axes.plot(one, label="one head")
axes.plot(two, label="two heads")
axes.legend()
show(axes, "12-losses")

# %% tags=["claims"]
assert same
assert np.mean(two[-50:]) < 0.05

# %% [markdown]
# Two heads solve the task. The loss does not say how they should divide the work, so we look at
# their attention weights, averaged over 200 rings.

# %%
labels, weights = list("012345"), library(x)[1].data.mean(axis=0)
for head in range(2):
    figure = heat_map(weights[head], labels, labels, f"Head {head}")
    figure.axes[0].set(xlabel="position of the key", ylabel="position of the query")
    figure.axes[0].tick_params(labelrotation=0)
    show(figure, f"12-head-{head}")

# %% tags=["claims"]
assert (weights[0].argmax(axis=1) == (np.arange(6) - 1) % 6).all()
assert (weights[1].argmax(axis=1) == (np.arange(6) + 1) % 6).all()

# %% [markdown]
# In head 0, every word attends to its left neighbour, and in head 1 to its right neighbour. The
# single square in a corner of each picture is where the ring closes. Which head takes which side is
# chance, and another seed or learning rate can swap them.
#
# ## Break it: ablate a head
#
# A heat map shows what a head attends to. To learn what the head *does*, we remove it and run the
# trained layer again. Such an experiment is called an *ablation*. In minirc, `nn.knock_out` sets a
# head's attention weights to 0, inside a `with nn.edit_attention(...)` block. The name "0.1" means
# head 1 of attention layer 0.
#
# **Predict.** Without one head, do both messages get a little worse, or is one of them lost?
#
# <details><summary>Answer</summary>
#
# One is lost, and the other hardly changes. Each head carries one neighbour's message, so the error
# on that message goes back to about 1.
#
# </details>

# %%
errors = []
for head in range(2):
    with nn.edit_attention(library, nn.knock_out(library, [f"0.{head}"])):
        squares = (library(x)[0].data[:, :, :8] - wanted) ** 2
    left, right = squares[..., :4].mean(), squares[..., 4:].mean()
    print(f"without head {head}: error {left:.2f} on the left message, {right:.2f} on the right")
    errors.append((left, right))

# %% tags=["claims"]
assert all(min(pair) < 0.3 < 0.8 < max(pair) for pair in errors)

# %% [markdown]
# ## Break it: a reshape without a transpose
#
# A loop over heads is slow. Libraries give the heads an axis of their own, $(B, H, N, d)$, and
# compute them all in one matrix product. It is tempting to get that shape with
# `x.reshape(B, H, N, d)`.
#
# **Predict.** One word has the features 0, 1, 2, 3, and a second has 4, 5, 6, 7. After that
# reshape, with $H = 2$, which numbers does head 0 get?
#
# <details><summary>Answer</summary>
#
# It gets 0, 1 and 2, 3. That is all of the first word, cut up as if it were two words. It should
# get 0, 1 and 4, 5. A reshape never changes the order of the numbers.
#
# </details>

# %%
numbers = np.arange(8).reshape(1, 2, 4)
print(numbers.reshape(1, 2, 2, 2)[0, 0])


def reshaped(x, mask):
    batch, length, dim = x.shape
    y = x.reshape(batch, 2, length, dim // 2)
    attended, weights = nn.scaled_dot_product_attention(y, y, y, mask[:, None, None, :])
    return attended.reshape(batch, length, dim), weights


minirc.gradcheck(reshaped, x.data[:2, :3, :4], np.full((2, 3), True))
print("Its shapes fit, and its gradients are right.")
rules = []
try:
    check_attention(reshaped, features=4)
except AttentionError as broken:
    rules = [failure.rule for failure in broken.failures]
print("The rules that it breaks:", *rules, sep="\n  ")

# %% tags=["claims"]
assert "padding changes no output" in rules

# %% [markdown]
# `minirc.gradcheck` compares the backward pass with *finite differences*: it changes each input a
# little, and measures how the output changes. That tests only whether the backward pass fits the
# forward pass. So it accepts a layer whose forward pass computes the wrong thing.
#
# `check_attention` tests rules that every attention layer has to keep, such as that padding changes
# no output. Here the reshape moves the features of a padded word to positions that the mask keeps.
#
# ## Exercises
#
# `write_heads`: split and merge the heads correctly, with one `x.reshape(...)` and one
# `x.transpose(...)` in each function. As in NumPy, `transpose` takes the new order of all the axes.
# (PyTorch calls that `permute`.) Run the cell to have it checked.


# %%
def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, N, D) to (B, H, N, D/H). Head 0 gets each word's first D/H features, and so on."""
    raise NotImplementedError  # your code here


def merge_heads(x: Tensor) -> Tensor:
    """(B, H, N, D/H) back to (B, N, D)."""
    raise NotImplementedError  # your code here


exercises.check("write_heads")

# %% [markdown]
# ## To discuss
#
# 1. More heads need no more parameters. Why not have 16 heads of one feature each? Try it on the
#    ring.
# 2. More heads do need more memory. Which array grows with $H$?
# 3. One head could return two messages unmixed, if words at even and at odd positions put their
#    messages in different features of the value. Why does that not help in this ring? And could a
#    linear $W_V$ arrange it?
#
# ## Further reading
#
# - Ashish Vaswani and others (2017), *Attention Is All You Need*. Section 3.2.2 has multi-head
#   attention, and Table 3 tries from 1 to 32 heads.
# - Paul Michel, Omer Levy and Graham Neubig (2019), *Are Sixteen Heads Really Better than One?*
#   They ablate the heads of trained models, and find that most can be removed with little loss.
