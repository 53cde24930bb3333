# %% [markdown]
# # 1. Autograd
#
# This lesson teaches backpropagation, the algorithm that computes the gradients with which neural
# networks are trained. After it you can do backpropagation by hand, add an operation of your own to
# minirc, and write a training loop. It is the first lesson of every track. You need Python with
# NumPy, matrix products, and the chain rule.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, nn, optim, primitive
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.viz.graph import draw_graph

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# A *model* is a function with adjustable numbers in it, called its *parameters* or *weights*. The
# *loss* is one number that says how wrong the model is. To improve the model we need the
# *gradient*: the derivative of the loss with respect to each weight, which tells us which way to
# move that weight.
#
# Here is a small neural network that should turn $x$ into $\sin x$. It has two *linear layers*,
# each a matrix product plus a vector called the *bias*. Between them stands an *activation
# function*, here tanh, which is applied to each number separately. Without it the network could
# only compute a straight line. Linear layers with activation functions between them are called a
# *multilayer perceptron (MLP)*, or a *feed-forward network*. The 16 numbers $h$ in the middle are
# its *hidden layer*.
#
# The loss is the *mean squared error*: the mean of $(\text{output} - \sin x)^2$ over $B = 64$
# examples. Examples that go through the model together are called a *batch*.
#
# ![Dark arrows lead from x through the MLP to the loss, and red arrows carry gradients
# back](diagram:mlp_and_its_gradients)
#
# Each dark arrow is labelled with the shape of its array. Computing along these arrows is the
# *forward pass*. The obvious way to get a derivative is to change one weight a little, run the
# forward pass again, and divide the change in the loss by the change in the weight. This estimate
# is called a *finite difference*.
#
# **Predict.** $W_1$ has the shape (1, 16) and $W_2$ (16, 1). Their biases hold 16 numbers and one.
# How many forward passes do finite differences need for the whole gradient?
#
# <details><summary>Answer</summary>
#
# One for each of the 49 weights, and one to compare them with: 50 in all.
#
# </details>

# %%
inputs = np.linspace(-3, 3, 64)[:, None]  # (B, 1)
targets = np.sin(inputs)
rng = np.random.default_rng(0)
start = [0.5 * rng.normal(size=shape) for shape in [(1, 16), (16,), (16, 1), (1,)]]


def loss_of(w1, b1, w2, b2):
    return ((np.tanh(inputs @ w1 + b1) @ w2 + b2 - targets) ** 2).mean()


before, passes = loss_of(*start), 1
estimates = [np.zeros_like(array) for array in start]
for array, slopes in zip(start, estimates, strict=True):
    for index in np.ndindex(array.shape):
        array[index] += 1e-7
        slopes[index] = (loss_of(*start) - before) / 1e-7
        array[index] -= 1e-7
        passes += 1
print(passes, "forward passes for one gradient")

# %% tags=["claims"]
assert passes == 50

# %% [markdown]
# That is too slow for a large model. With a million weights and a forward pass of a tenth of a
# second, one gradient takes more than a day, and training needs thousands. *Backpropagation* gets
# all the derivatives from a single *backward pass*, which follows the red arrows from the loss to
# the layers.
#
# A library that does this for any function that you write is an *autograd* engine, short for
# *automatic differentiation*. minirc is one, and so is PyTorch, the library that most research
# uses. minirc takes the names of its layers, optimizers and autograd from PyTorch, and those of its
# array operations from NumPy. So what you learn here carries over.
#
# ## Backpropagation is the chain rule, applied from the end
#
# Call the final result $L$, and write $\bar{u}$ for $\partial L / \partial u$: how fast $L$ changes
# when $u$ does. We call $\bar{u}$ the gradient of $u$. Suppose that $u$ is used to compute $v$.
# Change $u$ by a small $\delta$. Then $v$ changes by $\delta \, \partial v / \partial u$, and $L$
# changes by $\bar{v}$ times that. If $u$ is used to compute several values, $v_1, \dots, v_k$, the
# change reaches $L$ through each of them, and their contributions add up:
#
# $$\bar{u} = \sum_{i=1}^{k} \bar{v}_i \, \frac{\partial v_i}{\partial u}$$
#
# Each operation has to know only its own *local derivative*, $\partial v_i / \partial u$. The
# effect of all later operations is contained in $\bar{v}_i$, the *upstream gradient*. So we start
# from $\bar{L} = 1$, and apply this formula to one value after another, towards the inputs. That is
# all of backpropagation. Its other name is *reverse-mode* automatic differentiation.
#
# Try it with $x = 2$, $a = x^2 = 4$, $b = a + 1 = 5$ and $L = a \cdot b = 20$.
#
# | | It is used in | So its gradient is | Value |
# | --- | --- | --- | --- |
# | $b$ | $L$ | $\bar{b} = \bar{L} \cdot a$ | ? |
# | $a$ | $L$ and $b$ | $\bar{a} = \bar{L} \cdot b + \bar{b} \cdot 1$ | ? |
# | $x$ | $a$ | $\bar{x} = \bar{a} \cdot 2x$ | ? |
#
# In minirc, a `Tensor` holds a NumPy array in `.data`, and remembers the operation and the inputs
# that made it. Those links form the *computational graph*. Mark the Tensors that you want gradients
# for with `requires_grad=True`. Then `backward()` runs backpropagation, and leaves each of their
# gradients in `.grad`. In PyTorch, `torch.tensor(2.0, requires_grad=True)` is used in the same way.
#
# **Predict.** What are the three values in the last column?
#
# <details><summary>Answer</summary>
#
# $\bar{b} = 4$, $\bar{a} = 5 + 4 = 9$ and $\bar{x} = 9 \cdot 4 = 36$. As a check, $L = x^4 + x^2$,
# whose derivative $4x^3 + 2x$ is 36 at $x = 2$.
#
# </details>

# %%
x = Tensor(2.0, requires_grad=True)
a = x**2
b = a + 1
L = a * b
x.name, a.name, b.name, L.name = "xabL"
show(draw_graph(L), "01-diamond")

L.backward(retain_graph=True)  # backward() would otherwise free the graph, which we use again
print("dL/dx =", x.grad)

# %% tags=["claims"]
assert x.grad == 36

# %% [markdown]
# The picture is the computational graph, with each gradient in red. Two arrows leave $a$, one for
# each use, so its gradient of 9 is a sum of two contributions.
#
# ## Break it: the wrong order
#
# The function below is a whole backward pass. A Tensor's `node` (PyTorch's `grad_fn`) records the
# operation that made it. It is None for a *leaf*, a Tensor such as $x$ that we made ourselves.
# `node.gradients` is one step of the chain rule: it turns the result's gradient into a contribution
# to each input's gradient. The function visits the Tensors in whatever order we give it.
#
# **Predict.** We visit $a$ before $b$. Does the pass crash? If not, what is $\bar{x}$?
#
# <details><summary>Answer</summary>
#
# It does not crash, and gives 20. When we visit $a$, its gradient holds only the 5 that came
# straight from $L$, and passes on $5 \cdot 4$. The 4 that comes through $b$ arrives too late.
#
# </details>


# %%
def backward_in(order):
    grads = {order[0]: np.ones(())}
    for tensor in order:
        if tensor.node is not None:
            terms = tensor.node.gradients(grads[tensor])
            for source, term in zip(tensor.node.inputs, terms, strict=True):
                if term is not None:  # a constant gets no gradient
                    grads[source] = grads.get(source, 0) + term
    return float(grads[order[-1]])


right, wrong = backward_in([L, b, a, x]), backward_in([L, a, b, x])
print(f"L, b, a, x gives {right}\nL, a, b, x gives {wrong}")

# %% tags=["claims"]
assert (right, wrong) == (36, 20)

# %% [markdown]
# So we may visit a Tensor only after every Tensor that was computed from it. A list in which every
# Tensor comes after its inputs is called a *topological order*, and the backward pass reads such a
# list from its end. minirc uses the order in which the Tensors were made, since a result is always
# made after its inputs.
#
# ## From numbers to matrices
#
# A gradient always has the shape of the array that it belongs to. Take a linear layer,
# $Y = XW + b$, where each row of $X$ is one example. One entry of the result is
#
# $$Y_{ij} = \sum_k X_{ik} W_{kj} + b_j$$
#
# The weight $W_{kj}$ is used once for each example $i$, and is multiplied there by $X_{ik}$. The
# chain rule sums over those uses, and that sum is itself a matrix product:
#
# $$\bar{W}_{kj} = \sum_i X_{ik} \bar{Y}_{ij} \qquad\text{so}\qquad \bar{W} = X^\top \bar{Y}$$
#
# The bias $b_j$ is also used once for each example, with the factor 1, so
# $\bar{b}_j = \sum_i \bar{Y}_{ij}$. NumPy calls this reuse *broadcasting*. An array that is
# broadcast in the forward pass has its gradient summed in the backward pass.
#
# We build the layer from Tensor operations, and compare it with these formulas and with minirc's
# `nn.Linear`. PyTorch's `torch.nn.Linear` is the same layer, but stores $W$ transposed.
# `Y.backward(d_Y)` starts the backward pass with the array `d_Y` as $\bar{Y}$.


# %%
def linear(x, weight, bias):
    return x @ weight + bias


minirc.seed(0)  # the same random weights on every run
layer = nn.Linear(3, 2)  # it makes its own random weight (3, 2) and bias (2,)
X, d_Y = Tensor(rng.normal(size=(5, 3))), rng.normal(size=(5, 2))
Y = linear(X, layer.weight, layer.bias)
Y.backward(d_Y)
for name, ours, theirs in [
    ("output", Y.data, layer(X).data),
    ("gradient of W", X.data.T @ d_Y, layer.weight.grad),
    ("gradient of b", d_Y.sum(axis=0), layer.bias.grad),
]:
    print(f"Our {name} equals minirc's:", np.allclose(ours, theirs, atol=1e-5))

# %% tags=["claims"]
assert np.allclose(Y.data, layer(X).data, atol=1e-5)
assert np.allclose(layer.weight.grad, X.data.T @ d_Y, atol=1e-5)
assert np.allclose(layer.bias.grad, d_Y.sum(axis=0), atol=1e-5)

# %% [markdown]
# ## An operation of your own
#
# The MLP still needs its tanh. minirc has one, but writing our own shows all that the engine knows
# about any operation. A *primitive* is an operation whose derivative is written by hand. In minirc
# it is a function on NumPy arrays that returns two things: its result, and its *backward function*,
# which turns the result's gradient into the input's. With several inputs, the backward function
# returns a tuple. The line `@primitive` makes it an operation on Tensors. In PyTorch you would
# write a subclass of `torch.autograd.Function`.
#
# For $y = \tanh x$ the derivative is $1 - y^2$, so $\bar{x} = \bar{y} \, (1 - y^2)$.
#
# One forward and one backward pass now give the 49 derivatives that took 50 passes before.


# %%
@primitive
def tanh(x):
    y = np.tanh(x)

    def backward(grad):
        return grad * (1 - y * y)

    return y, backward


def network(w1, b1, w2, b2):
    hidden = tanh(linear(Tensor(inputs), w1, b1))  # (B, 16)
    return linear(hidden, w2, b2)  # (B, 1)


weights = [Tensor(array.copy(), requires_grad=True) for array in start]
((network(*weights) - targets) ** 2).mean().backward()
print("finite differences:", estimates[1][:5])  # five entries of the gradient of b1
print("backpropagation:   ", weights[1].grad[:5])

# %% tags=["claims"]
assert all(np.allclose(w.grad, n, atol=1e-5) for w, n in zip(weights, estimates, strict=True))

# %% [markdown]
# ## The training loop
#
# The gradient points in the direction in which the loss rises fastest. So *gradient descent* takes
# a small step the other way, again and again: $w \leftarrow w - \eta \bar{w}$. The factor $\eta$ is
# the *learning rate*. It is a *hyperparameter*: a setting that we choose, and that training does
# not change.
#
# The update is not part of the model, so the graph should not record it. We therefore apply it to
# the NumPy array in `.data`. In PyTorch you would put it inside `with torch.no_grad():`.


# %%
def train(clear=True):
    weights, losses = [Tensor(array.copy(), requires_grad=True) for array in start], []
    for _ in range(1000):
        loss = ((network(*weights) - targets) ** 2).mean()  # 1. forward
        if clear:
            for weight in weights:
                weight.grad = None  # 2. clear the previous gradient
        loss.backward()  # 3. backward
        for weight in weights:
            weight.data = weight.data - 0.05 * weight.grad  # 4. update
        losses.append(loss.item())  # item() gives a plain Python number
    return weights, losses


weights, losses = train()
print(f"The loss fell from {losses[0]:.3f} to {losses[-1]:.4f}.")
axes = new_plot(xlabel="x", ylabel="output")
axes.plot(inputs, targets, "k.", label="sin x")
axes.plot(inputs, network(*start).data, label="before training")
axes.plot(inputs, network(*weights).data, label="after training")
axes.legend(loc="upper center")
show(axes, "01-fit")

# %% tags=["claims"]
assert losses[-1] < 0.01 < 0.3 < losses[0]

# %% [markdown]
# The learning rate matters. Try 0.005, and the loss falls more slowly. Try 0.5, and each step goes
# so far past the minimum that the loss grows until it is `nan`, "not a number". Most experiments in
# this course depend on their learning rate, and some on their random seed. The lessons say where.
#
# Later lessons leave steps 2 and 4 to an *optimizer*. `optim.SGD` is the rule above. The name means
# *stochastic gradient descent*, because each step usually takes a new random batch of the data.
# `optim.Adam` is used in the same way. It divides each weight's step by the recent size of its
# gradients, which makes the learning rate easier to choose. PyTorch has both in `torch.optim`, and
# a training loop there calls `zero_grad()`, `backward()` and `step()` as ours does below.

# %%
again = [Tensor(array.copy(), requires_grad=True) for array in start]
optimizer = optim.SGD(again, lr=0.05)
for _ in range(1000):
    loss = ((network(*again) - targets) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"With the optimizer, the loss ends at {loss.item():.4f} too.")

# %% tags=["claims"]
assert np.isclose(loss.item(), losses[-1])

# %% [markdown]
# ## Break it: never clear the gradient
#
# `backward()` adds to `.grad`, and does not overwrite it. This is called *gradient accumulation*,
# and PyTorch does the same. So forgetting `zero_grad()` is a common bug.
#
# **Predict.** Without step 2, does the loss fall faster, stay where it is, or do something else?
#
# <details><summary>Answer</summary>
#
# It goes up and down, and never settles. Each step now follows the sum of all gradients so far. At
# a minimum of the loss the new gradient is 0, but the sum is not. So the weights move past the
# minimum, come back, and move past it again.
#
# </details>

# %%
_, uncleared = train(clear=False)
axes = new_plot(xlabel="step", ylabel="loss", yscale="log")
axes.plot(uncleared, label="never cleared", linewidth=0.7, color="C1")
axes.plot(losses, label="cleared", color="C0")
axes.legend(loc=(0.7, 0.2))
show(axes, "01-uncleared")

# %% tags=["claims"]
assert np.mean(uncleared[-200:]) > 10 * losses[-1]

# %% [markdown]
# ## Exercises
#
# Write each answer in its cell, and run the cell to have it checked.
#
# `derive_sigmoid`: the *sigmoid* $y = 1 / (1 + e^{-x})$ is an activation function whose output lies
# between 0 and 1. Write its backward function. As with tanh, the derivative can be written with $y$
# alone.


# %%
@primitive
def sigmoid(x):
    y = 1 / (1 + np.exp(-x))

    def backward(grad):
        raise NotImplementedError  # your code here

    return y, backward


exercises.check("derive_sigmoid")

# %% [markdown]
# `derive_matmul`: return the gradients of both matrices in $Y = AB$. We derived the second above.
# For the first, ask which entries of $Y$ use $A_{ik}$.


# %%
@primitive
def matmul(a, b):
    def backward(grad):
        raise NotImplementedError  # your code here

    return a @ b, backward


exercises.check("derive_matmul")

# %% [markdown]
# `debug_backward`: this engine for single numbers gets $xy + z$ right, but not every formula. A
# `Value` keeps its inputs, each paired with its local derivative, and those derivatives are all
# correct. Fix `backward`.


# %%
class Value:
    def __init__(self, data, *inputs):
        self.data, self.inputs, self.grad = data, inputs, 0.0

    def __add__(self, other):
        return Value(self.data + other.data, (self, 1), (other, 1))

    def __mul__(self, other):
        return Value(self.data * other.data, (self, other.data), (other, self.data))


def backward(output):
    output.grad = 1.0
    waiting, seen = [output], {output}
    while waiting:
        value = waiting.pop()
        for source, derivative in value.inputs:
            source.grad += value.grad * derivative
            if source not in seen:
                seen.add(source)
                waiting.append(source)


exercises.check("debug_backward")

# %% [markdown]
# ## To discuss
#
# 1. The backward function of our tanh uses `y`, which was computed in the forward pass. What does
#    that mean for the memory that training needs?
# 2. Gradient accumulation broke our loop. When is it useful?
# 3. A function has one input and a million outputs, and you want every derivative. Is
#    backpropagation still the cheapest way?
#
# ## Further reading
#
# - Christopher Olah (2015), *Calculus on Computational Graphs: Backpropagation*. The chain rule as
#   a sum over paths, in pictures.
# - David Rumelhart, Geoffrey Hinton and Ronald Williams (1986), *Learning representations by
#   back-propagating errors*. The four pages that made the method known.
# - Atılım Güneş Baydin, Barak Pearlmutter, Alexey Radul and Jeffrey Siskind (2018), *Automatic
#   Differentiation in Machine Learning: a Survey*. Read sections 2 and 3 for how autograd differs
#   from finite differences and from symbolic differentiation.
