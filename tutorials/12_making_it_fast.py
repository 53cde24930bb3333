# %% [markdown]
# # 12. Making it fast
#
# ## The question
#
# A layer that is written as its equations is easy to read, and slow. Where does the time go, and
# how can we win it back without giving up the readable form?

# %%
import timeit
import tracemalloc
from contextlib import nullcontext

import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.autograd.graph import topological_order
from minirc.course.lessons import new_plot, show

rng = np.random.default_rng(0)

# %% [markdown]
# ## The equation
#
# Each operation costs some microseconds of Python, and makes a new array that has to travel to
# memory and back:
#
# $$\text{time} \approx \text{operations} \times \text{overhead} +
# \frac{\text{bytes moved}}{\text{bandwidth}} + \frac{\text{arithmetic}}{\text{rate}}$$
#
# A *fused* operation does the work of several, with a backward derived by hand. It cuts the first
# two terms.
#
# ## By hand
#
# For a softmax $y_i = e^{x_i} / \sum_j e^{x_j}$, autograd goes back through a division, a sum and
# an exponential. On paper those collapse into one line, which needs only $y$:
#
# $$\bar{x}_i = y_i \Big( \bar{y}_i - \sum_j \bar{y}_j y_j \Big)$$
#
# With $y = (3/4, 1/4)$ and $\bar{y} = (1, 0)$, the sum is 3/4, and $\bar{x} = (3/16, -3/16)$.


# %%
def plain_softmax(x):
    exponentials = (x - x.data.max(axis=-1, keepdims=True)).exp()
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


@minirc.primitive
def fused_softmax(x):
    y = x - x.max(axis=-1, keepdims=True)
    np.exp(y, out=y)  # into the array that we already have
    y /= y.sum(axis=-1, keepdims=True)
    return y, lambda grad: y * (grad - (grad * y).sum(axis=-1, keepdims=True))


def operations(output):
    return sum(tensor.node is not None for tensor in topological_order(output))


for softmax in (plain_softmax, fused_softmax):
    x = Tensor([np.log(3), 0], requires_grad=True)
    y = softmax(x)
    count = operations(y)
    y.backward(np.array([1, 0], np.float32))
    print(f"{count} recorded, gradient {x.grad}")
    assert np.allclose(x.grad, [3 / 16, -3 / 16])

# %% [markdown]
# A backward by hand can be wrong, so every twin gets a gradient check, and is compared with its
# plain form.

# %%
x = rng.normal(size=(3, 5))
print(minirc.gradcheck(fused_softmax, x))
assert np.allclose(fused_softmax(Tensor(x)).data, plain_softmax(Tensor(x)).data)

# %% [markdown]
# ## The GRU's twin
#
# minirc's layers run their twins unless they are inside `with minirc.plain():`. The plain GRU
# records dozens of operations for every word. Its twin, in `minirc/fused/gru.py`, is one. It
# also multiplies all of the inputs by $W$ at once, since only $hU$ has to wait for the last step.

# %%
gru = nn.GRU(100, 64, bidirectional=True)
FORMS = {"plain": minirc.plain, "fused": nullcontext}
x = Tensor(rng.normal(size=(32, 100, 100)).astype(np.float32), requires_grad=True)

gradients = []
for name, form in FORMS.items():
    x.grad = None
    with form():
        output = gru(x)
    print(f"{name}: {operations(output):,} recorded")
    output.sum().backward()
    gradients.append(x.grad)
assert np.allclose(*gradients, atol=1e-4)

# %% [markdown]
# ## A picture
#
# Forward and backward, for a batch of 32. The times are those of whichever computer runs the cell.


# %%
def milliseconds(layer, x):
    return 1e3 * min(timeit.repeat(lambda: layer(x).sum().backward(), number=1, repeat=3))


lengths = [25, 50, 100, 200]
inputs = [Tensor(rng.normal(size=(32, n, 100)).astype("f"), requires_grad=True) for n in lengths]
axes = new_plot(xlabel="words", ylabel="milliseconds")
for name, form in FORMS.items():
    with form():
        axes.plot(lengths, [milliseconds(gru, x) for x in inputs], "o-", label=name)
axes.legend()
show(axes, "12-gru")

# %% [markdown]
# ## Computing twice to store less
#
# The additive scores of lesson 9 have a hidden vector for every pair of words. Their twin works
# through those in blocks that fit the processor's cache, keeps none, and computes them again for
# the backward pass.

# %%
scores = nn.AdditiveScores(128, 128, 64)
x = Tensor(rng.normal(size=(4, 200, 128)).astype(np.float32))
for name, form in FORMS.items():
    tracemalloc.start()
    with form():
        scores(x, x).sum().backward()
    print(f"{name}: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at the peak")
    tracemalloc.stop()

# %% [markdown]
# ## The GPU
#
# CuPy has NumPy's interface, so the same layers run on a GPU once their arrays are there. Each
# small operation is then a kernel launch, so the first term of our equation matters even more.
# [docs/gpu.md](../docs/gpu.md) says what has been tested. Without a GPU, the cell says what to
# install.

# %%
x = Tensor(rng.normal(size=(32, 100, 100)).astype(np.float32))
expected = gru(x).numpy()
try:
    on_gpu = gru.to("cuda")(x.to("cuda"))
except minirc.InputError as error:
    print("Skipped:", error)
else:
    print("largest difference from the CPU:", abs(on_gpu.numpy() - expected).max())

# %% [markdown]
# ## Exercises
#
# `derive_gru_step`, `derive_layer_norm` and `derive_attention` are each the backward of a twin.
# Time yours against the plain layer.
#
# To discuss: as the hidden size grows, the twin's lead shrinks. Which term of the equation takes
# over?
