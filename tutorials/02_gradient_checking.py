# %% [markdown]
# # 2. Gradient checking
#
# In this lesson you test a backward function against its forward pass, which is called a *gradient
# check*. You see four ways in which such a check can mislead you, and how it can find the line that
# is wrong. It follows lesson 1.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, optim, primitive
from minirc.course import exercises
from minirc.course.lessons import new_plot, show

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# In lesson 1 we wrote the backward function of tanh ourselves, and the engine used it without
# checking it. Suppose that it had a bug: $1 - y$ in place of $1 - y^2$. Here is that lesson's
# multilayer perceptron (MLP), trained once with each derivative.
#
# **Predict.** With the wrong derivative, does training crash, does the loss rise, or does it fall?
#
# <details><summary>Answer</summary>
#
# It falls steeply at first, and then goes slowly up and down. The wrong factor $1 - y$ is positive
# like the right one, so each example's contribution to the gradient keeps its sign. And the last
# layer's gradient does not pass through the tanh at all. The model learns, but ends with a higher
# loss than it should.
#
# </details>


# %%
@primitive
def tanh(x):
    y = np.tanh(x)
    return y, lambda grad: grad * (1 - y * y)


@primitive
def buggy_tanh(x):
    y = np.tanh(x)
    return y, lambda grad: grad * (1 - y)


inputs, rng = np.linspace(-3, 3, 64)[:, None], np.random.default_rng(0)
start = [0.5 * rng.normal(size=shape) for shape in [(1, 16), (16,), (16, 1), (1,)]]


def train(activation):
    w1, b1, w2, b2 = weights = [Tensor(array.copy(), requires_grad=True) for array in start]
    optimizer, losses = optim.SGD(weights, lr=0.05), []
    for _ in range(1000):
        loss = ((activation(Tensor(inputs) @ w1 + b1) @ w2 + b2 - np.sin(inputs)) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


right, buggy = train(tanh), train(buggy_tanh)
print(f"From {right[0]:.2f} to {right[-1]:.4f}, or with the bug to {buggy[-1]:.4f}.")
axes = new_plot(xlabel="step", ylabel="loss", yscale="log")
axes.plot(right, label="right: 1 − y²")
axes.plot(buggy, label="wrong: 1 − y")
axes.legend()
show(axes, "02-bug")

# %% tags=["claims"]
assert 2 * right[-1] < buggy[-1] < buggy[0] / 5

# %% [markdown]
# If you had seen only the upper curve, you would have blamed the learning rate or the size of the
# network. A falling loss does not show that the gradient is right. We need a test that relies on
# the forward pass alone.
#
# ## Finite differences
#
# Lesson 1 estimated each derivative by a finite difference, which is too slow for training. For a
# test on a tiny input it is fast enough, but we have to know how accurate it is. The Taylor series
# gives the value of $f$ a step $h$ to either side of $x$:
#
# $$f(x + h) = f(x) + h f'(x) + \frac{h^2}{2} f''(x) + \frac{h^3}{6} f'''(x) + \dots$$
#
# $$f(x - h) = f(x) - h f'(x) + \frac{h^2}{2} f''(x) - \frac{h^3}{6} f'''(x) + \dots$$
#
# Subtract $f(x)$ from the first line and divide by $h$. That is the *one-sided difference* of
# lesson 1, and it is off by about $h f''(x) / 2$. Subtract the second line from the first instead,
# and the terms in $h^2$ cancel. Dividing by $2h$ leaves the *central difference*:
#
# $$\frac{f(x + h) - f(x - h)}{2h} = f'(x) + \frac{h^2}{6} f'''(x) + \dots$$
#
# The error from the terms that we leave out is called the *truncation error*. Here it shrinks with
# $h^2$, so a step ten times smaller is a hundred times more accurate.
#
# **Predict.** The slope of $x^3$ at $x = 2$ is 12. From the error terms, what do the two
# differences give with $h = 0.1$?
#
# <details><summary>Answer</summary>
#
# Here $f'' = 12$ and $f''' = 6$. The one-sided difference is off by about $0.1 \cdot 12 / 2 = 0.6$,
# and gives 12.61. The central one is off by $0.01 \cdot 6 / 6$, and gives 12.01.
#
# </details>


# %%
def central(f, x, h):
    return (f(x + h) - f(x - h)) / (2 * h)


estimate = central(lambda x: x**3, 2, 0.1)
print(f"one-sided {(2.1**3 - 2**3) / 0.1:.4f}, central {estimate:.4f}")

# %% tags=["claims"]
assert np.isclose(estimate, 12.01)

# %% [markdown]
# ## Break it: too small a step
#
# A computer rounds every result. The relative *rounding error* $\varepsilon$ is about $10^{-16}$
# for the type float64, and $10^{-7}$ for float32, which is the usual type for training. Our two
# values of $f$ are nearly equal, so subtracting them cancels their leading digits and keeps their
# rounding errors. Dividing by a small $2h$ then magnifies those errors. For a function whose values
# and derivatives are near 1, truncation and rounding together give an error of roughly
#
# $$h^2 + \frac{\varepsilon}{h}$$
#
# **Predict.** Which step is best for each type? Look for the $h$ at which the two terms are equal.
#
# <details><summary>Answer</summary>
#
# They are equal at $h = \varepsilon^{1/3}$, which is about $5 \cdot 10^{-6}$ for float64 and
# $5 \cdot 10^{-3}$ for float32. The error there is about $\varepsilon^{2/3}$, so we can hope for
# eleven correct digits in float64 and five in float32.
#
# </details>

# %%
steps, points = np.logspace(-12, 0, 49), np.linspace(0.5, 1.5, 101)
axes = new_plot(xscale="log", yscale="log", xlabel="step h", ylabel="median error in exp'(x)")
best = {}
for dtype in (np.float32, np.float64):
    x = points.astype(dtype)
    errors = [np.median(abs(central(np.exp, x, dtype(h)) - np.exp(points))) for h in steps]
    best[dtype] = steps[np.argmin(errors)]
    print(f"{dtype.__name__}: an error of {min(errors):.0e} at best, with h = {best[dtype]:.0e}")
    axes.plot(steps, errors, ".-", label=dtype.__name__)
axes.legend()
show(axes, "02-step-size")

# %% tags=["claims"]
assert 5e-4 < best[np.float32] < 5e-2
assert 5e-7 < best[np.float64] < 5e-5
assert not central(np.exp, points.astype(np.float32), np.float32(1e-9)).any()

# %% [markdown]
# Each curve has the shape of a V. Rounding error dominates on its left side, and truncation error
# on its right. The float32 curve is flat on the far left, because there $x + h$ rounds to $x$ and
# the estimate is 0. So check gradients in float64, even for a model that trains in float32.
#
# ## A checker in a dozen lines
#
# Like a loss, the function that we check has to return one number, but most functions return an
# array $y$. So we choose an array $r$ of the same shape, and take $L = \sum_i r_i y_i$. Then
# $\bar{y} = r$, and we can compute $\bar{x}$ in two independent ways.
#
# ![A backward pass and central differences each give the gradient of x](diagram:gradient_check)
#
# The upper path uses backpropagation, and its result is called the *analytic gradient*. The lower
# path changes one of the $n$ entries of $x$ at a time, and gives the *numerical gradient*. Our
# checker returns the largest difference between the two.
#
# The library's checker, `minirc.gradcheck`, returns a report if they agree, and raises an error
# otherwise. PyTorch's is `torch.autograd.gradcheck`. We try ours and minirc's on both versions of
# tanh.


# %%
def largest_error(f, x, r, h=1e-5):
    tensor = Tensor(x, requires_grad=True)
    (f(tensor) * r).sum().backward()

    numerical = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[index] = h
        above, below = ((f(Tensor(moved)).data * r).sum() for moved in (x + step, x - step))
        numerical[index] = (above - below) / (2 * h)
    return abs(tensor.grad - numerical).max()


def diagnosis(f, *arguments):
    """None if minirc.gradcheck passes, and otherwise its error."""
    try:
        minirc.gradcheck(f, *arguments)
    except minirc.GradcheckError as error:
        return error


x, r = np.array([0.5, -1.0, 2.0]), rng.normal(size=3)
for f in (tanh, buggy_tanh):
    error, passes = largest_error(f, x, r), diagnosis(f, x) is None
    print(f"{f.name}: our error is {error:.0e}, and gradcheck", "passes" if passes else "fails")

# %% tags=["claims"]
for f in (tanh, buggy_tanh):
    assert (largest_error(f, x, r) < 1e-8) == (diagnosis(f, x) is None) == (f is tanh)

# %% [markdown]
# ## Break it: sum the outputs
#
# Why a random $r$, when summing the outputs would be simpler? Consider the *softmax*, which turns
# any scores into probabilities. It takes exponentials to make them positive, and divides by their
# sum:
#
# $$y_i = \frac{e^{x_i}}{\sum_j e^{x_j}}$$
#
# It is `minirc.softmax`, and `torch.softmax` in PyTorch. We write it twice. The first version is
# built from Tensor operations, so autograd derives its gradient. The second is a primitive with a
# broken backward function, which always returns zeros.
#
# **Predict.** Does the broken softmax pass our check when $r$ is all ones?
#
# <details><summary>Answer</summary>
#
# Yes. Probabilities sum to 1 whatever the scores are, so $L$ is constant and its true gradient is
# zero. With a random $r$, $L$ changes when probability moves from one output to another. The true
# gradient is then not zero, and the check fails as it should.
#
# </details>


# %%
def plain_softmax(x):
    return x.exp() / x.exp().sum()


@primitive
def broken_softmax(x):
    return np.exp(x) / np.exp(x).sum(), lambda grad: np.zeros_like(x)


for name, f in [("plain: ", plain_softmax), ("broken:", broken_softmax)]:
    summed, weighted = largest_error(f, x, np.ones(3)), largest_error(f, x, r)
    print(f"{name} an error of {summed:.0e} with ones, and of {weighted:.0e} with a random r")

# %% tags=["claims"]
assert np.allclose(plain_softmax(Tensor(x)).data, minirc.softmax(Tensor(x)).data)
assert largest_error(plain_softmax, x, r) < 1e-8
assert summed < 1e-9 < 1e-2 < weighted

# %% [markdown]
# ## Break it: check at a kink
#
# The check can also fail for a backward function that is right. The activation function *ReLU*
# (rectified linear unit), $\max(x, 0)$, has slope 0 to the left of zero and slope 1 to the right.
# At zero it has a corner, or *kink*, where it is not differentiable and the Taylor series does not
# hold. Within $h$ of the kink, the central difference uses one point on each side, and gives a
# slope between 0 and 1.
#
# `minirc.gradcheck` notices when the slopes on the two sides differ. It then asks only that the
# gradient lie between them, and checks again at a nearby point.

# %%
ours = largest_error(minirc.relu, np.array([1e-7]), np.ones(1))
report = minirc.gradcheck(minirc.relu, np.array([-1.0, 0.0, 1.0]))
print(f"Our checker reports an error of {ours:.3f}. gradcheck passes, with {report.kinks} kink.")

# %% tags=["claims"]
assert ours > 0.4
assert report.kinks == 1

# %% [markdown]
# ## Finding the line that is wrong
#
# In a model of a hundred operations, "the gradient is wrong" is little help. But the graph records
# every operation with its inputs, so `minirc.gradcheck` can check each one alone. That finds the
# operation. To find the line, it uses the chain rule.
#
# A backward function computes one gradient after another, for the values of the forward pass in
# reverse order. We can measure each of those gradients too. Change an intermediate value slightly,
# run the rest of the forward pass, and take the central difference. Up to the mistake, the backward
# function's values agree with these measurements. The first one that does not is where the chain
# breaks.
#
# **Predict.** This primitive is an MLP with one hidden layer. Which of `dh`, `ds` and `dx` are true
# gradients?
#
# <details><summary>Answer</summary>
#
# Only `dh`. The line for `ds` has the derivative of a sigmoid, $h(1 - h)$, where that of ReLU
# belongs. The line for `dx` is written correctly, but it starts from the wrong `ds`.
#
# </details>


# %%
@primitive
def mlp(x, w1, w2):
    s = x @ w1
    h = np.maximum(s, 0)

    def backward(grad):
        dh = grad @ w2.T
        ds = dh * h * (1 - h)
        dx = ds @ w1.T
        return dx, x.T @ ds, h.T @ grad

    return h @ w2, backward


def explain(f, *shapes):
    """Print minirc's error for random inputs of these shapes, and return it."""
    error = diagnosis(f, *(rng.normal(size=shape) for shape in shapes))
    print(str(error).replace(error.file, "this cell"))
    return error


error = explain(mlp, (2, 3), (3, 4), (4, 5))

# %% tags=["claims"]
assert (error.faulty_code, error.repair) == ("ds = dh * h * (1 - h)", None)
assert error.step.startswith("`dh`")
assert "is used as the gradient of `s`" in error.step

# %% [markdown]
# The message shows the line, as a traceback does. Then it names the last gradient that is right,
# and the value that should have been the next one. The checker does not read the names `dh` and
# `ds`. It has measured that the later lines treat `ds` as the gradient of `s`.
#
# The mistake can also be in a value that the line uses. A line such as `slope = 1 - h` holds no
# gradient, so there is nothing to compare it with. That is why the message tells you to check those
# values too. The lines after that give the worst entry of the gradient, and the shapes of the call.
#
# ## Trying a repair
#
# Many mistakes are small: a sign, a transpose, an axis or a missing factor. So the checker also
# makes small edits to a copy of your function, one at a time. It shows an edit only if the gradient
# is then right, on other inputs too.
#
# **Predict.** One of the two primitives below has a wrong backward function. How will its gradient
# compare with the true one? And why would `/ 4` be a bad repair, although it passes on this input?
#
# <details><summary>Answer</summary>
#
# `row_mean` is wrong. The derivative of a mean of 4 entries with respect to each is 1/4, and the
# backward function leaves out that factor. Its gradient is 4 times too large. Dividing by 4 would
# be right only for rows of length 4, so the checker tries each repair on other sizes too.
#
# </details>


# %%
@primitive
def square(x):
    return x * x, lambda grad: 2 * x * grad


@primitive
def row_mean(x):
    return x.mean(axis=1, keepdims=True), lambda grad: grad * np.ones_like(x)


def variance(x):
    return row_mean(square(x - x.mean(axis=1, keepdims=True)))


error = explain(variance, (3, 4))

# %% tags=["claims"]
assert (error.primitive, error.cause) == ("row_mean", "constant factor")
assert "4 times" in error.advice
assert "/ x.shape[-1]" in error.repair

# %% [markdown]
# ## A missing term
#
# A value that is used twice gets two gradients, and the backward function has to add them. If it
# forgets one, it treats that use of the value as a constant. The checker can test for this. It
# holds one use constant, measures the gradient again, and compares that with your result.
#
# **Predict.** *SiLU* is the activation function $x \, \sigma(x)$, where $\sigma$ is the sigmoid.
# The forward pass below uses `x` twice. Which use gets no gradient?
#
# <details><summary>Answer</summary>
#
# The one inside the sigmoid. By the product rule, the derivative is $\sigma(x) + x \, \sigma'(x)$,
# and the backward function has only the first term.
#
# </details>


# %%
@primitive
def silu(x):
    gate = 1 / (1 + np.exp(-x))
    return x * gate, lambda grad: grad * gate


error = explain(silu, (5,))

# %% tags=["claims"]
assert error.cause == "missing term"
assert "No gradient comes back through `x` in `-x`" in error.step

# %% [markdown]
# ## Break it: check where every slope is 0
#
# A check shows that the gradient is right at the inputs that you gave it, and nowhere else. The
# backward function of this ReLU is twice too large. But at negative inputs the true slope is 0, and
# twice 0 is 0. The check passes, and its report warns that it has proved little.


# %%
@primitive
def buggy_relu(x):
    return np.maximum(x, 0), lambda grad: 2 * grad * (x > 0)


report = minirc.gradcheck(buggy_relu, np.array([-1.0, -2.0]))
print(report)

# %% tags=["claims"]
assert report.flat == ("x",)
assert diagnosis(buggy_relu, np.array([-1.0, 2.0])).cause == "constant factor"

# %% [markdown]
# The same happens in a layer whose weights start at 0, because no gradient passes through them. So
# check on random inputs and random weights.
#
# ## Exercises
#
# Write each answer in its cell, and run the cell to have it checked. For a wrong backward function,
# the hint names the line and the step of the chain rule, as above. It leaves the repair to you.
#
# `derive_softmax`: write the backward function of a softmax along the last axis. Every output of a
# row depends on every input of that row. Work out $\partial y_i / \partial x_j$ by the quotient
# rule, for $i = j$ and for $i \ne j$. Then multiply by $\bar{y}_i$ and sum over $i$. The forward
# subtracts the row's largest score, which changes no probability and keeps the exponentials from
# overflowing.


# %%
@primitive
def softmax(x):
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    y = exponentials / exponentials.sum(axis=-1, keepdims=True)

    def backward(grad):
        raise NotImplementedError  # your code here

    return y, backward


exercises.check("derive_softmax")

# %% [markdown]
# `derive_cross_entropy`: a classifier gives each class a score, called a *logit*. Its usual loss,
# the *cross-entropy*, is $-\ln$ of the probability that the softmax gives to the right class $t$.
# For one example that is $\ln \sum_j e^{x_j} - x_t$. PyTorch's is
# `torch.nn.functional.cross_entropy`. Here `logits` is (batch, classes), `targets` holds each
# example's $t$, and the result is the mean over the batch. `grad` is one number, which need not be
# 1. A keyword argument such as `targets` gets no gradient.


# %%
@primitive
def cross_entropy(logits, *, targets):
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    rows = np.arange(len(logits))

    def backward(grad):
        raise NotImplementedError  # your code here

    return -log_p[rows, targets].mean(), backward


exercises.check("derive_cross_entropy")

# %% [markdown]
# `debug_rms_norm`: this function, *RMSNorm*, divides each row of the Tensor `x` by its root mean
# square, and multiplies it by a learned `gain`. Its values are right, and autograd derives its
# gradient. Yet that gradient is wrong. Fix one line.


# %%
def rms_norm(x, gain):
    mean_square = (x.data * x.data).mean(axis=-1, keepdims=True)
    return x / (mean_square + 1e-5) ** 0.5 * gain


exercises.check("debug_rms_norm")

# %% [markdown]
# ## To discuss
#
# 1. A gradient check compares the backward pass with the forward pass. What kind of bug can it
#    never find?
# 2. Our checker needs two forward passes for each entry of $x$. How could two passes in all test a
#    gradient with a million entries?
# 3. At which inputs would `buggy_tanh` pass the check? What does that say about choosing test
#    inputs?
#
# ## Further reading
#
# - Andrej Karpathy (2019), *A Recipe for Training Neural Networks*. Why training fails silently,
#   and a routine that finds such faults early.
# - Jorge Nocedal and Stephen Wright (2006), *Numerical Optimization*, second edition. Section 8.1
#   derives the errors of both differences, and the best step for each.
# - David Goldberg (1991), *What Every Computer Scientist Should Know About Floating-Point
#   Arithmetic*. Read the part on cancellation, which explains the left side of the V.
