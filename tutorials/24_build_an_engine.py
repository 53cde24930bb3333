# %% [markdown]
# # 24. Build an engine
#
# In this lesson you write an autograd engine for arrays in 60 lines, train a network with it, and
# find each of its ideas again in minirc's source. It follows lessons 1, 2 and 23.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import inspect

import numpy as np

import minirc
from minirc import Tensor, primitive
from minirc.autograd.graph import backpropagate
from minirc.course import exercises
from minirc.course.lessons import new_plot, show

np.set_printoptions(precision=3, suppress=True)
rng = np.random.default_rng(0)

# %% [markdown]
# ## The problem
#
# Lesson 23's hand-written backward function was fast, and it is tempting to write whole models that
# way. But it is the derivative of one formula only. Here is one step of that lesson's RNN, without
# its input. We try a small change, and add the old hidden state to the new one. Adding a layer's
# input to its output is called a *residual connection*. The backward function is now wrong.


# %%
@primitive
def step(h, u, *, residual):
    y = np.tanh(h @ u)

    def backward(grad):
        d_a = grad * (1 - y * y)
        return d_a @ u.T, h.T @ d_a

    return (y + h if residual else y), backward


verdicts = {}
for name, residual in [("tanh(hU)", False), ("tanh(hU) + h", True)]:
    arrays = rng.normal(size=(2, 3)), rng.normal(size=(3, 3))
    try:
        minirc.gradcheck(step, *arrays, residual=residual)
        verdicts[name] = "right"
    except minirc.GradcheckError as error:
        verdicts[name] = f"wrong for {error.input}"
    print(f"{name}: the gradient is {verdicts[name]}")

# %% tags=["claims"]
assert verdicts == {"tanh(hU)": "right", "tanh(hU) + h": "wrong for h"}

# %% [markdown]
# In the new formula $h$ is used twice, so its gradient is a sum of two contributions. They are the
# two red arrows that end at $h$ in the diagram. The backward function above computes only the one
# that comes from `matmul`. It leaves out the one that comes straight from `add`.
#
# ![h is used by matmul and by add, and gets a gradient from each](diagram:input_used_twice)
#
# Every change to a model would need a new derivation. An autograd engine does that work for us, and
# we now build our own, from NumPy alone. It has four parts: a class that records the computational
# graph, the operations, a rule for broadcasting, and the backward pass. We will test it on the
# formula that just failed.
#
# ## Recording the graph
#
# Backpropagation needs two things from each result: which values it was made from, and how to turn
# its own gradient into theirs. Our `Var` stores both beside its array. A `Var` that we make
# ourselves, such as a weight, has no inputs, and is called a *leaf*.
#
# Python turns `a + b` into `a.__add__(b)`. Defining such methods is called *operator overloading*.
# It lets ordinary arithmetic call our operations, so the graph is built while the model runs. This
# design is called a *dynamic graph*, or *define-by-run*, and it is also PyTorch's.


# %%
# The engine, part 1
class Var:
    def __init__(self, data, inputs=(), backward=None):
        self.data = np.asarray(data, dtype=float)
        self.inputs = inputs  # the Vars that this one was made from
        self.backward = backward  # from this Var's gradient to one for each input

    def __add__(self, other):
        return add(self, other)

    def __mul__(self, other):
        return multiply(self, other)

    def __matmul__(self, other):
        return matmul(self, other)


# %% [markdown]
# ## Operations
#
# Each operation computes its result, and attaches its backward function. That function multiplies
# the upstream gradient by the *Jacobian*, the matrix of the derivatives of every output with
# respect to every input. So it is also called a *vector-Jacobian product (VJP)*. It never has to
# build that matrix, as these five rules show:
#
# | Forward | Why | Backward |
# | --- | --- | --- |
# | $y = a + b$ | Both derivatives are 1 | $\bar{a} = \bar{y}$, $\bar{b} = \bar{y}$ |
# | $y = ab$ | The product rule | $\bar{a} = \bar{y} b$, $\bar{b} = \bar{y} a$ |
# | $Y = AB$ | A sum of products | $\bar{A} = \bar{Y} B^\top$, $\bar{B} = A^\top \bar{Y}$ |
# | $y = \tanh x$ | Its derivative is $1 - y^2$ | $\bar{x} = \bar{y} (1 - y^2)$ |
# | $y = \sum_i x_i$ | Each derivative is 1 | $\bar{x}_i = \bar{y}$ |
#
# Each `lambda` below is a *closure*: it keeps the variables of the call that made it. That is how a
# backward function still has `a`, `b` or `y` when it runs much later.


# %%
# The engine, part 2
def add(a, b):
    return Var(a.data + b.data, (a, b), lambda grad: (grad, grad))


def multiply(a, b):
    return Var(a.data * b.data, (a, b), lambda grad: (grad * b.data, grad * a.data))


def matmul(a, b):
    return Var(a.data @ b.data, (a, b), lambda grad: (grad @ b.data.T, a.data.T @ grad))


def tanh(x):
    y = np.tanh(x.data)
    return Var(y, (x,), lambda grad: (grad * (1 - y * y),))


def total(x):
    return Var(x.data.sum(), (x,), lambda grad: (grad * np.ones_like(x.data),))


# %% [markdown]
# ## Undoing broadcasting
#
# When we add a bias of shape (2,) to a batch of shape (3, 2), `add` gives the bias a gradient of
# shape (3, 2), with one row for each use. The rows have to be summed. NumPy broadcasts in two ways:
# it puts missing axes in front, and it stretches axes of size 1. We undo both in one function, so
# that no operation has to handle broadcasting itself.
#
# **Predict.** A gradient of ones has the shape (3, 2). What does it become for an input of shape
# (2,), for one of shape (3, 1), and for a single number?
#
# <details><summary>Answer</summary>
#
# Each entry gets its number of uses. That is `[3, 3]` for the shape (2,), a column of three 2s for
# the shape (3, 1), and 6 for the single number.
#
# </details>


# %%
# The engine, part 3
def unbroadcast(grad, shape):
    grad = grad.sum(axis=tuple(range(grad.ndim - len(shape))))  # the axes put in front
    stretched = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return grad.sum(axis=stretched, keepdims=True)


# %%
found = [unbroadcast(np.ones((3, 2)), shape).tolist() for shape in [(2,), (3, 1), ()]]
print(*found, sep="\n")

# %% tags=["claims"]
assert found == [[3, 3], [[2], [2], [2]], 6]

# %% [markdown]
# ## The backward pass
#
# A `Var` may pass its gradient on only when it has received a contribution from each of its uses.
# So we first count the uses of each `Var`. During the backward pass we count down, and a `Var` is
# ready when its count reaches zero. This visits the graph in *reverse topological order*.
#
# The function returns a dictionary with the gradient of every `Var` that the loss depends on.


# %%
# The engine, part 4
def gradients(loss):
    uses, found = {}, [loss]
    for var in found:  # the list grows as we go
        for source in var.inputs:
            if source not in uses:
                found.append(source)
            uses[source] = uses.get(source, 0) + 1

    grads, ready = {loss: np.ones(())}, [loss]
    while ready:
        var = ready.pop()
        terms = var.backward(grads[var]) if var.inputs else ()
        for source, term in zip(var.inputs, terms, strict=True):
            grads[source] = grads.get(source, 0) + unbroadcast(term, source.data.shape)
            uses[source] -= 1
            if uses[source] == 0:
                ready.append(source)
    return grads


# %% [markdown]
# That is the whole engine. It needs no new derivation for the formula that failed. We print the
# first row of the gradient of $h$, from our engine and from minirc.

# %%
arrays = rng.normal(size=(2, 3)), rng.normal(size=(3, 3))
h, u = (Var(array) for array in arrays)
grads = gradients(total(tanh(h @ u) + h))

their_h, their_u = (Tensor(array, requires_grad=True) for array in arrays)
((their_h @ their_u).tanh() + their_h).sum().backward()
print("ours:  ", grads[h][0], "\nminirc:", their_h.grad[0])

# %% tags=["claims"]
assert np.allclose(grads[h], their_h.grad)
assert np.allclose(grads[u], their_u.grad)

# %% [markdown]
# It can also train lesson 1's multilayer perceptron (MLP). We have no subtraction and no mean, so
# we add the negated targets and multiply by 1/64. We need not clear any gradient, since each call
# makes a new dictionary. We also train the MLP with minirc, and the two loss curves lie on top of
# each other. As in lesson 1, a learning rate of 0.5 would be too large for both.

# %%
inputs = np.linspace(-3, 3, 64)[:, None]
start = [0.5 * rng.normal(size=shape) for shape in [(1, 16), (16,), (16, 1), (1,)]]

w1, b1, w2, b2 = weights = [Var(array) for array in start]
ours = []
for _ in range(500):
    errors = tanh(Var(inputs) @ w1 + b1) @ w2 + b2 + Var(-np.sin(inputs))
    loss = total(errors * errors) * Var(1 / 64)
    grads = gradients(loss)
    for weight in weights:
        weight.data = weight.data - 0.05 * grads[weight]
    ours.append(float(loss.data))

w1, b1, w2, b2 = weights = [Tensor(array, requires_grad=True) for array in start]
optimizer, theirs = minirc.optim.SGD(weights, lr=0.05), []
for _ in range(500):
    loss = (((Tensor(inputs) @ w1 + b1).tanh() @ w2 + b2 - np.sin(inputs)) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    theirs.append(loss.item())

axes = new_plot(xlabel="step", ylabel="loss", yscale="log")
axes.plot(ours, linewidth=4, alpha=0.5, label="our engine")
axes.plot(theirs, "k--", linewidth=1, label="minirc")
axes.legend()
show(axes, "24-losses")

# %% tags=["claims"]
assert np.allclose(ours, theirs)
assert ours[-1] < ours[0] / 20

# %% [markdown]
# ## Break it: do not wait
#
# Is the counting really needed? In lesson 1 a wrong order lost a contribution, because each Tensor
# was visited only once. But the chain rule is a sum, so we could pass on each contribution
# separately, as soon as it arrives. That is a recursive function of four lines. We try that on 16
# steps of $h \leftarrow \tanh h + h$, which is a graph of 33 Vars.
#
# **Predict.** Is the recursion's gradient right? About how many calls does it make?
#
# <details><summary>Answer</summary>
#
# It is right, but it follows every *path* from the loss to the leaf. Each step uses $h$ twice,
# which doubles the number of paths. So the leaf is reached $2^{16} = 65{,}536$ times, in about
# 200,000 calls. With 100 steps it would never finish. Our engine adds up a `Var`'s contributions
# first and passes on their sum, so it visits each `Var` once.
#
# </details>


# %%
def pass_on_at_once(var, grad, arrivals):
    arrivals.append((var, grad))
    for source, term in zip(var.inputs, var.backward(grad) if var.inputs else (), strict=True):
        pass_on_at_once(source, term, arrivals)


h = leaf = Var(0.1)
for _ in range(16):
    h = tanh(h) + h

arrivals, grads = [], gradients(h)
pass_on_at_once(h, 1.0, arrivals)
at_leaf = [grad for var, grad in arrivals if var is leaf]
print(f"recursion: {sum(at_leaf):.4f}, in {len(arrivals):,} calls")
print(f"waiting:   {grads[leaf]:.4f}, in {len(grads)} visits")

# %% tags=["claims"]
assert round(len(arrivals), -5) == 200_000
assert np.isclose(sum(at_leaf), grads[leaf])
assert (len(at_leaf), len(grads)) == (2**16, 33)

# %% [markdown]
# ## Break it: change a weight too early
#
# A closure keeps the `Var`, and reads its `.data` only in the backward pass.
#
# **Predict.** We compute $L = w \cdot w$ at $w = 3$, then set $w$ to 5, and only then ask for the
# gradient. What do we get?
#
# <details><summary>Answer</summary>
#
# We get 10, the derivative at 5, for a loss that was computed at 3, where the derivative is 6.
# Nothing warns us. minirc records when each Tensor's `.data` was last set, and raises an error.
# PyTorch raises one too, if an *in-place operation* such as `w.add_(2)` has changed a tensor that
# the backward pass needs.
#
# </details>

# %%
w = Var(3.0)
loss = w * w
w.data = np.array(5.0)
print("ours:", gradients(loss)[w])

# %% tags=["claims"]
assert gradients(loss)[w] == 10

# %%
w, refusal = Tensor(3.0, requires_grad=True), None
loss = w * w
w.data = np.array(5.0)
try:
    loss.backward()
except RuntimeError as error:
    refusal = error
print("minirc:", refusal)

# %% tags=["claims"]
assert "changed after the forward pass" in str(refusal)

# %% [markdown]
# ## The same ideas in minirc
#
# Here is minirc's own backward pass. Compare it with our `gradients`, and find the line that adds
# up the contributions.

# %%
print(inspect.getsource(backpropagate))

# %% [markdown]
# | Ours | In `minirc/autograd/` | What it adds, and why |
# | --- | --- | --- |
# | `Var` | `Tensor`, in tensor.py | `requires_grad`, so that nothing is recorded for plain data |
# | `inputs`, `backward` | `Node`, in tensor.py | Its arrays are freed after the visit |
# | `add`, `tanh`, ... | arithmetic.py, elementwise.py | `@primitive` lets them use NumPy arrays |
# | `unbroadcast` | `unbroadcast`, in tensor.py | It also restores the type, such as float32 |
# | Counting uses | `topological_order`, in graph.py | It sorts by the time of creation |
# | `grads` | `pending` | Only leaves keep their gradients, in `.grad`, which saves memory |
#
# Like ours, it uses loops and no recursion. Python stops a recursion at about a thousand calls
# deep, which a recurrent layer on a long text would exceed. The rest of that folder is more
# operations, and checks like the one above. PyTorch's engine has the same parts: its nodes are each
# tensor's `grad_fn`, and it counts uses as ours does.
#
# ## Exercises
#
# First, give our engine a new operation. Write `relu`, which is $\max(x, 0)$ for each entry, after
# the pattern of `tanh`. The cell compares it with minirc's.


# %%
def relu(x):
    return None  # your code here


x, their_x = Var([-1.0, 2.0, 3.0]), Tensor([-1.0, 2.0, 3.0], requires_grad=True)
if (y := relu(x)) is None:
    print("not done yet")
else:
    r = np.array([4.0, 5.0, 6.0])
    (their_x.relu() * r).sum().backward()
    print("values right:  ", np.allclose(y.data, their_x.relu().data))
    print("gradient right:", np.allclose(gradients(total(y * Var(r)))[x], their_x.grad))

# %% [markdown]
# `derive_embedding`: now give minirc a new operation. An *embedding* (PyTorch's
# `torch.nn.Embedding`) turns each word's number, its *id*, into a vector by looking up that row of
# a table. Here `table` is (words, features), `ids` is (batch, length), and the result is (batch,
# length, features). Return the table's gradient. A word may occur several times, or not at all, so
# look up what `np.add.at` does. Run the cell to have it checked.


# %%
@primitive
def embedding(table, *, ids):
    def backward(grad):
        raise NotImplementedError  # your code here

    return table[ids], backward


exercises.check("derive_embedding")

# %% [markdown]
# ## To discuss
#
# 1. Our engine has no code for `if` or `for`. Why can it still differentiate a model that uses
#    them?
# 2. `add` returns one array for both of its inputs. What could go wrong if `gradients` added later
#    contributions in place, with `+=`, to the first array that arrived?
# 3. In the training loop, which gradients did our engine compute that nobody needed?
#
# ## Further reading
#
# - Andrej Karpathy (2020), *micrograd*. An engine for single numbers that is about as short as
#   ours. Compare how it finds its order.
# - Adam Paszke and others (2017), *Automatic differentiation in PyTorch*. A few pages on the same
#   design at full size, including how it detects changed arrays.
# - Andreas Griewank and Andrea Walther (2008), *Evaluating Derivatives*, second edition. The
#   standard book, for proofs of what a backward pass costs.
