# %% [markdown]
# # 2. Gradient checking
#
# ## The question
#
# A wrong gradient seldom crashes. The model just learns more slowly, or learns something else. How
# can we test a backward pass when the only thing that we trust is the forward pass?

# %%
import numpy as np

import minirc
from minirc import Tensor
from minirc.course.lessons import new_plot, show

# %% [markdown]
# ## The equation
#
# Nudge the input both ways, and see how far the output moves. This is the *central difference*:
#
# $$f'(x) = \frac{f(x + h) - f(x - h)}{2h} - \frac{h^2}{6} f'''(x) - \dots$$
#
# ## By hand
#
# Take $f(x) = x^3$ at $x = 2$, where the slope is 12. With $h = 0.1$:
# $(9.261 - 6.859) / 0.2 = 12.01$. The error is $h^2 f'''/6 = 0.01$, as the equation says. A
# one-sided difference gives $(9.261 - 8) / 0.1 = 12.61$.


# %%
def central(f, x, h):
    return (f(x + h) - f(x - h)) / (2 * h)


print(f"central {central(lambda x: x**3, 2, 0.1):.4f}, one-sided {(2.1**3 - 2**3) / 0.1:.4f}")
assert np.isclose(central(lambda x: x**3, 2, 0.1), 12.01)

# %% [markdown]
# ## A picture: step size and precision
#
# A smaller step should be better, but each $f$ is rounded, and dividing by $2h$ magnifies that. The
# error is about $h^2 + \varepsilon / h$, where $\varepsilon$ is $10^{-16}$ in float64 and $10^{-7}$
# in float32. Predict where each curve has its lowest point.

# %%
steps, points = np.logspace(-12, 0, 49), np.linspace(0.5, 1.5, 101)
axes = new_plot(xscale="log", yscale="log", xlabel="step h", ylabel="median error in exp'(x)")
best = {}
for dtype in (np.float32, np.float64):
    x = points.astype(dtype)
    errors = [np.median(abs(central(np.exp, x, dtype(h)) - np.exp(points))) for h in steps]
    best[dtype] = min(errors)
    print(f"{dtype.__name__}: {min(errors):.0e} at best, with h = {steps[np.argmin(errors)]:.0e}")
    axes.plot(steps, errors, ".-", label=dtype.__name__)
axes.legend()
show(axes, "02-step-size")
assert best[np.float64] < 1e-4 * best[np.float32]

# %% [markdown]
# Rounding rules the left of each V, and the function's bend the right. Float32 never gets more
# than about five digits, and only in a narrow range of steps. So `minirc.gradcheck` works on
# float64 copies, even of a float32 model.
#
# ## Kinks
#
# ReLU has slope 0 on the left of zero and 1 on the right. Within $h$ of zero the difference
# straddles the kink and reports something between the two, although the backward is right.

# %%
x = Tensor(np.array([1e-7]), requires_grad=True)
x.relu().sum().backward()
numeric = central(lambda x: np.maximum(x, 0), 1e-7, 1e-5)
print(f"autograd {x.grad[0]}, central difference {numeric:.3f}")

report = minirc.gradcheck(lambda x: x.relu(), np.array([-1.0, 0.0, 1.0]))
print("gradcheck passes, and counts the kinks:", report.kinks)
assert report.kinks == 1

# %% [markdown]
# ## Why summing a softmax checks nothing
#
# A difference needs one number, and the usual way to get one is to sum the outputs. But a softmax
# sums to 1 whatever its input, so the true gradient of that sum is 0. This backward is as wrong as
# can be, and passes.


# %%
@minirc.primitive
def lazy_softmax(x):
    y = np.exp(x) / np.exp(x).sum()
    return y, lambda grad: np.zeros_like(x)


def largest_error(function, x, weights):
    """Autograd against differences, for the single number sum(weights * function(x))."""
    leaf = Tensor(x, requires_grad=True)
    (function(leaf) * weights).sum().backward()

    def along(direction):
        return lambda t: (function(Tensor(x + t * direction)).data * weights).sum()

    numeric = [central(along(direction), 0, 1e-5) for direction in np.eye(len(x))]
    return abs(leaf.grad - numeric).max()


x = np.array([0.5, -1.0, 2.0])
summed = largest_error(lazy_softmax, x, np.ones(3))
weighted = largest_error(lazy_softmax, x, np.random.default_rng(0).normal(size=3))
print(f"error with a plain sum {summed:.0e}, with random weights {weighted:.0e}")
assert summed < 1e-9 < 1e-2 < weighted

# %% [markdown]
# ## From "wrong" to "where"
#
# `gradcheck` always uses random weights. When a check fails, it replays the operations one at a
# time to find the one at fault, and looks for a pattern in its error. Find the mistake in `scores`
# yourself, then run the cell.


# %%
@minirc.primitive
def scores(q, k):
    root = q.shape[-1] ** 0.5
    return q @ k.T / root, lambda grad: (grad @ k, grad.T @ q / root)


def attention(q, k, v):
    return minirc.softmax(scores(q, k)) @ v


try:
    minirc.gradcheck(attention, *np.random.default_rng(0).normal(size=(3, 5, 16)))
except minirc.GradcheckError as error:
    print(f"operation: {error.primitive}\nargument:  {error.input}\ncause:     {error.cause}")
    print(error.advice)
    found = error.primitive, error.cause
assert found == ("scores", "constant factor")

# %% [markdown]
# ## Exercises
#
# `derive_softmax`, `derive_cross_entropy` and `debug_rms_norm`. The hints that
# `minirc exercises check work` gives are this diagnosis.
#
# To discuss: a check compares the backward with the forward. What kind of bug can it never find?
