# %% [markdown]
# # 1. Autograd
#
# ## The question
#
# Training moves every weight a little way against its gradient. A reader has several hundred
# thousand weights, and nobody differentiates it on paper. How does a program get all of those
# derivatives, for about the cost of running the model twice more?

# %%
# Installs minirc where it is missing, as on Colab. Anywhere else this cell does nothing.
import importlib.util
import os
import subprocess
import sys

if not getattr(importlib.util.find_spec("minirc"), "origin", None):
    address = ".."  # a checkout, a git URL or a wheel
    here = os.path.dirname(globals().get("__file__", "")) or "."
    command = [sys.executable, "-m", "pip", "install", address]
    pip = subprocess.run(command, cwd=here, capture_output=True, text=True)
    if pip.returncode:
        sys.exit(
            f"{pip.stderr}\npip could not install minirc from {address}. Ask your instructor for "
            "the course's git URL or wheel, set `address` above to it, and run this again."
        )
    importlib.invalidate_caches()

# %%
import numpy as np

import minirc
from minirc import Tensor
from minirc.autograd.graph import topological_order
from minirc.course.lessons import show
from minirc.viz.graph import draw_graph

# %% [markdown]
# ## The equation
#
# Write $\bar{u}$ for $\partial y / \partial u$: how fast the result $y$ moves when $u$ does. If $u$
# is used to compute $v_1, \dots, v_k$, the chain rule says
#
# $$\bar{u} = \sum_{i=1}^{k} \bar{v}_i \, \frac{\partial v_i}{\partial u}$$
#
# Each operation only has to know its own small derivative, $\partial v_i / \partial u$. Start from
# $\bar{y} = 1$ and work towards the inputs.
#
# ## By hand
#
# Let $x = 2$, $a = x^2 = 4$, $b = a + 1 = 5$ and $y = a \cdot b = 20$. The value $a$ is used twice,
# so the graph is a diamond. Fill in the last column before you run the cell.
#
# | | Rule | Value |
# | --- | --- | --- |
# | $\bar{b}$ | $\bar{y} \cdot a$ | 4 |
# | $\bar{a}$ | $\bar{y} \cdot b + \bar{b} \cdot 1$ | 5 + 4 = 9 |
# | $\bar{x}$ | $\bar{a} \cdot 2x$ | 36 |


# %%
def diamond():
    x = Tensor(2.0, requires_grad=True)
    a = x**2
    b = a + 1
    y = a * b
    x.name, a.name, b.name, y.name = "xaby"
    return x, a, b, y


x, a, b, y = diamond()
y.backward()
print("y =", y.item(), " dy/dx =", x.grad)
assert x.grad == 36  # y = x⁴ + x², and 4x³ + 2x is 36

# %% [markdown]
# ## A picture
#
# Each operation left a note of its inputs on its result. Those notes are the graph. Find the three
# values of the table in it.

# %%
x, a, b, y = diamond()
show(draw_graph(y), "01-diamond")

# %% [markdown]
# ## Why the order matters
#
# Here is a whole backward pass. It visits the Tensors in the order that it is given, and each one
# hands its gradient on to its inputs.


# %%
def backward_in(order):
    grads = {order[0]: np.ones(())}
    for tensor in order:
        if tensor.node is not None:
            for source, share in zip(
                tensor.node.inputs, tensor.node.gradients(grads[tensor]), strict=True
            ):
                if share is not None:  # a constant gets none
                    grads[source] = grads.get(source, 0) + share
    return float(grads[order[-1]])


right, wrong = backward_in([y, b, a, x]), backward_in([y, a, b, x])
print("y, b, a, x gives", right)
print("y, a, b, x gives", wrong)
assert (right, wrong) == (36, 20)

# %% [markdown]
# In the second order, $a$ passed its gradient on when it held only the 5 that came straight from
# $y$. The 4 that came through $b$ arrived too late. Nothing crashed, and 20 looks as good as 36.
#
# So a Tensor has to wait for everything that used it. A *topological order* lists every Tensor
# after its inputs, and the backward pass reads that list from its end.

# %%
order = topological_order(y)[::-1]
print([tensor.name for tensor in order], "gives", backward_in(order))

# %% [markdown]
# ## An operation of your own
#
# An operation returns its result, and a function from the result's gradient to the input's. That is
# all that the engine knows about any operation, its own included.


# %%
@minirc.primitive
def cube(x):
    def backward(grad):
        return grad * 3 * x**2

    return x**3, backward


x = Tensor([1.0, 2.0, 3.0], requires_grad=True)
cube(x).sum().backward()
print(x.grad)
assert x.grad.tolist() == [3, 12, 27]

# %% [markdown]
# Broadcasting is a diamond too. A bias that is added to three rows is used three times, so its
# gradient is a sum of three.

# %%
bias = Tensor([0.0, 0.0], requires_grad=True)
(Tensor(np.ones((3, 2))) + bias).sum().backward()
print(bias.grad)
assert bias.grad.tolist() == [3, 3]

# %% [markdown]
# ## Using it
#
# Gradient descent on $(w^3 - 8)^2$ finds the cube root of 8.

# %%
w = Tensor(1.0, requires_grad=True)
for _ in range(100):
    w.grad = None  # gradients add up, so clear the last step's
    ((cube(w) - 8) ** 2).backward()
    w.data -= 0.003 * w.grad
print(f"w = {w.item():.4f}")
assert abs(w.item() - 2) < 1e-3

# %% [markdown]
# ## Exercises
#
# `minirc exercises start work` writes them into the folder `work`, and
# `minirc exercises check work` grades them. Do `derive_sigmoid`, `derive_matmul` and
# `debug_backward`.
#
# To discuss: leave out `w.grad = None` above. What does the loop do then, and why?
