# %% [markdown]
# # 25. Second derivatives
#
# After this lesson you can differentiate a gradient, measure how sharply a loss curves, and predict
# from that the learning rate at which training *diverges*, which means that the loss grows without
# limit. It follows lessons 1, 2, 23 and 24. It also uses eigenvalues, and explains what it needs of
# them.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, primitive
from minirc.autograd.graph import topological_order
from minirc.course import exercises
from minirc.course.lessons import new_plot, show

np.set_printoptions(precision=3, suppress=True)
rng = np.random.default_rng(0)

# %% [markdown]
# ## The problem
#
# We fit a cubic to $\sin x$ by gradient descent. The model is one matrix product: each row of $X$
# holds $1$, $x$, $x^2$ and $x^3$ for one example, and $w$ holds the four coefficients. We train it
# twice from the same weights. With a learning rate of 0.08 the loss falls. With one that is only
# 20% larger, it diverges.

# %%
points = np.linspace(-2, 2, 64)
X, targets = points[:, None] ** np.arange(4), np.sin(points)  # (64, 4) and (64,)


def cubic_loss(w):
    return ((Tensor(X) @ w - targets) ** 2).mean()


def descend(rate, steps):
    w, losses = Tensor(np.zeros(4), requires_grad=True), []
    for _ in range(steps):
        loss, w.grad = cubic_loss(w), None
        loss.backward()
        w.data = w.data - rate * w.grad
        losses.append(loss.item())
    return losses


axes = new_plot(xlabel="step", ylabel="loss", yscale="log")
for rate in (0.08, 0.096):
    axes.plot(descend(rate, 60), label=f"learning rate {rate}")
axes.legend()
show(axes, "25-two-rates")

# %% tags=["claims"]
assert descend(0.08, 60)[-1] < 0.01 < 100 < descend(0.096, 60)[-1]

# %% [markdown]
# The gradient says in which direction the loss falls, but not how far we can go before it rises
# again. That depends on how fast the gradient itself changes, which is a second derivative.
#
# Could we get it by running the backward pass on the gradient? Not with lesson 24's engine, nor
# with minirc's `backward()`. Their backward functions compute on NumPy arrays, so nothing records
# how the gradient was made, and it has no computational graph.

# %%
w = Tensor(np.zeros(4), requires_grad=True)
cubic_loss(w).backward()
print("The type of the gradient:", type(w.grad).__name__)

# %% tags=["claims"]
assert isinstance(w.grad, np.ndarray)

# %% [markdown]
# ## A backward pass that is recorded
#
# A backward pass is only more arithmetic. The rule for tanh, $\bar{y} \, (1 - y^2)$, is two
# products and a subtraction. If we do those on Tensors, the engine records them as it would any
# forward pass. The gradient then comes out as a Tensor with a graph of its own, and we can
# differentiate it again. This is called *double backward*.
#
# So we write lesson 24's rules once more, with Tensors in place of arrays. Each takes the result's
# gradient `g`, the result `y`, and the inputs. The backward pass is the same as before, over
# minirc's graph. `topological_order` lists the Tensors that a result depends on, each after its
# inputs. To stay short, this version handles single numbers only.

# %%
RULES = {
    "add": lambda g, y, a, b: (g, g),
    "subtract": lambda g, y, a, b: (g, -g),
    "negative": lambda g, y, x: (-g,),
    "multiply": lambda g, y, a, b: (g * b, g * a),
    "tanh": lambda g, y, x: (g * (1 - y * y),),
}


def derivative(output, x, rules=RULES):
    grads = {output: Tensor(1.0)}
    for y in reversed(topological_order(output)):
        if y.node is not None:
            terms = rules[y.node.primitive.name](grads[y], y, *y.node.inputs)
            for source, term in zip(y.node.inputs, terms, strict=True):
                grads[source] = grads[source] + term if source in grads else term
    return grads[x]


# %% [markdown]
# The rules use only operations that have rules themselves. So we can differentiate as many times as
# we like. The library's version is `minirc.grad(y, [x])`, which handles arrays and all of minirc's
# operations, and returns a tuple with a Tensor for each `x`. In PyTorch it is
# `torch.autograd.grad(y, [x], create_graph=True)`.
#
# **Predict.** Lesson 1's example was $L = x^4 + x^2$, whose first derivative is 36 at $x = 2$. What
# are its second and third derivatives there?
#
# <details><summary>Answer</summary>
#
# The first derivative is $4x^3 + 2x$. The second is $12x^2 + 2 = 50$, and the third is $24x = 48$.
#
# </details>

# %%
x = Tensor(2.0, requires_grad=True)
ours = theirs = (x * x) * (x * x + 1)
found = []
for order in (1, 2, 3):
    ours, (theirs,) = derivative(ours, x), minirc.grad(theirs, [x])
    print(f"derivative {order}: ours {ours.item()}, minirc's {theirs.item()}")
    found.append((ours.item(), theirs.item()))

# %% tags=["claims"]
assert found == [(36, 36), (50, 50), (48, 48)]

# %% [markdown]
# ## Break it: a rule that is not recorded
#
# It is an easy mistake to write `y.data` for `y` in a rule. The numbers are the same, but they are
# *detached*: the graph no longer connects them to $x$. In PyTorch, `y.detach()` has this effect. We
# try it on $f(x) = x \tanh x$, whose first derivative is $\tanh x + x \, (1 - y^2)$, with
# $y = \tanh x$.
#
# **Predict.** With that mistake in the rule for tanh, which is wrong: the first derivative, the
# second, or both?
#
# <details><summary>Answer</summary>
#
# Only the second. The factor $1 - y^2$ has the right value, but the engine treats it as a constant,
# and so leaves out the term with its derivative. No check of first derivatives can see this.
# `minirc.gradcheck(f, x, order=2)` checks second derivatives as well, like PyTorch's
# `torch.autograd.gradgradcheck`.
#
# </details>

# %%
detached = RULES | {"tanh": lambda g, y, x: (g * (1 - y.data * y.data),)}
x, results = Tensor(1.0, requires_grad=True), []
for name, rules in [("right rule:  ", RULES), ("with y.data: ", detached)]:
    first = derivative(x * x.tanh(), x, rules)
    second = derivative(first, x, rules)
    print(f"{name} first {first.item():.4f}, second {second.item():.4f}")
    results.append((first.item(), second.item()))

# %% tags=["claims"]
y = np.tanh(1.0)
assert np.allclose(results[0], [y + (1 - y * y), 2 * (1 - y * y) * (1 - y)], atol=1e-5)
assert np.allclose(results[1], [y + (1 - y * y), 2 * (1 - y * y)], atol=1e-5)

# %% [markdown]
# ## Many weights: the Hessian
#
# With $n$ weights, the gradient $g$ has $n$ entries, and each has a derivative with respect to each
# weight. These form the *Hessian*, the symmetric $n \times n$ matrix
# $H_{ij} = \partial g_i / \partial w_j$. For a million weights it has $10^{12}$ entries, far too
# many to store.
#
# Luckily we seldom need more than its product with a vector $v$. That product says how the gradient
# changes when the weights move along $v$. Take the single number $g \cdot v$, with $v$ held
# constant, and differentiate it:
#
# $$\frac{\partial}{\partial w_j} \sum_i g_i v_i = \sum_i H_{ij} v_i = (Hv)_j$$
#
# The last step uses the symmetry of $H$. So a *Hessian-vector product* takes two backward passes,
# however many weights there are. The first is recorded, and the second differentiates $g \cdot v$.
#
# ![The second backward pass differentiates g · v, and gives Hv](diagram:hessian_vector_product)
#
# We can check that on the cubic. Its loss is $\lVert Xw - t \rVert^2 / 64$ for the targets $t$, so
# its gradient is $2 X^\top (Xw - t) / 64$. Differentiating again gives $H = 2 X^\top X / 64$,
# whatever $w$ is. Multiplying by the four unit vectors should give the four columns of that matrix.


# %%
def hessian_times(loss_of, weights, v):
    w = Tensor(weights, requires_grad=True)
    (g,) = minirc.grad(loss_of(w), [w])
    (product,) = minirc.grad((g * v).sum(), [w])
    return product.data


H = np.stack([hessian_times(cubic_loss, np.zeros(4), v) for v in np.eye(4)], axis=1)
print(H.round(3) + 0)  # adding 0 turns -0 into 0

# %% tags=["claims"]
assert np.allclose(H, 2 * X.T @ X / 64)

# %% [markdown]
# ## The largest safe learning rate
#
# Start with one weight, and the loss $\frac12 \lambda w^2$. Its second derivative $\lambda$ is its
# *curvature*, and its gradient is $\lambda w$. A step with the learning rate $\eta$ gives
#
# $$w \leftarrow w - \eta \lambda w = (1 - \eta \lambda) \, w$$
#
# Every step multiplies the distance from the minimum by $1 - \eta \lambda$. The distance shrinks
# only while that factor lies between $-1$ and 1, that is, while $\eta < 2 / \lambda$. Beyond that,
# each step goes past the minimum, and ends further from it than it began.
#
# With many weights, the same happens along each *eigenvector* of the Hessian. That is a direction
# $v$ with $Hv = \lambda v$, and its *eigenvalue* $\lambda$ is the curvature in that direction.
# Training diverges if it does so in any one direction, so the largest eigenvalue sets the limit.
# Papers call it the *sharpness* of the loss.
#
# We can find it with Hessian-vector products alone. Any vector is a weighted sum of eigenvectors,
# and multiplying by $H$ scales each by its eigenvalue. After many multiplications, almost all that
# is left is the eigenvector whose eigenvalue is largest in size. This is called *power iteration*.


# %%
def sharpness(loss_of, weights):
    v = rng.normal(size=len(weights))
    for _ in range(30):
        v = v / np.linalg.norm(v)
        previous, v = v, hessian_times(loss_of, weights, v)
    return previous @ v  # v · Hv, for a v of length 1


largest = sharpness(cubic_loss, np.zeros(4))
eigenvalues = np.linalg.eigvalsh(H)  # this needs the whole matrix
print(f"Power iteration finds {largest:.3f}. NumPy finds all four: {eigenvalues}")

# %% tags=["claims"]
assert round(eigenvalues[0], 1) == 0.4
assert np.isclose(largest, eigenvalues[-1])

# %% [markdown]
# **Predict.** From that number, where between 0.08 and 0.096 does training begin to diverge? What
# happens at 1% below that rate, and at 1% above?
#
# <details><summary>Answer</summary>
#
# The limit is $2 / \lambda$, about 0.089. At 1% below it, the factor is $-0.98$, so the weights
# *oscillate*: they change sides of the minimum at every step, and slowly come closer. At 1% above
# it, the factor is $-1.02$, and the oscillation grows without limit.
#
# </details>

# %%
limit = 2 / largest
below, above = (descend(share * limit, 300)[-1] for share in (0.99, 1.01))
print(f"The limit is {limit:.4f}. After 300 steps, the loss is {below:.4f} just below it,")
print(f"and {above:,.0f} just above it.")

# %% tags=["claims"]
assert round(limit, 3) == 0.089
assert below < 0.001 < 1000 < above

# %% [markdown]
# ## The sharpness of a neural network
#
# The cubic's Hessian is the same for all weights. A neural network's changes during training. We
# take lesson 1's multilayer perceptron (MLP), with its 49 weights in one vector. First we check its
# Hessian-vector product as in lesson 2. $Hv$ is the derivative of the gradient along $v$, so a
# central difference of two gradients has to agree with it.

# %%
inputs = np.linspace(-3, 3, 64)[:, None]


def network_loss(w):
    hidden = (Tensor(inputs) * w[:16] + w[16:32]).tanh()  # (64, 16)
    return ((hidden @ w[32:48] + w[48] - np.sin(inputs[:, 0])) ** 2).mean()


def gradient(weights):
    w = Tensor(weights, requires_grad=True)
    network_loss(w).backward()
    return w.grad


weights, v = 0.1 * rng.normal(size=49), rng.normal(size=49)
difference = (gradient(weights + 1e-5 * v) - gradient(weights - 1e-5 * v)) / 2e-5
product = hessian_times(network_loss, weights, v)
print("Hessian-vector product:", product[:5], "\ncentral difference:    ", difference[:5])

# %% tags=["claims"]
assert np.allclose(product, difference, atol=1e-6)

# %% [markdown]
# **Predict.** We now train the MLP with $\eta = 0.2$, which is stable up to a sharpness of 10. Can
# the sharpness at the start tell us that the whole run is stable?
#
# <details><summary>Answer</summary>
#
# No. The rule holds only near the weights at which the sharpness was measured. Here the sharpness
# starts below 5, and rises past the limit as the MLP fits its data.
#
# </details>

# %%
measured, losses = [], []
for step in range(1201):
    if step % 50 == 0:
        measured.append(sharpness(network_loss, weights))
    losses.append(network_loss(Tensor(weights)).item())
    weights = weights - 0.2 * gradient(weights)

axes = new_plot(xlabel="step", ylabel="largest eigenvalue", ylim=(0, 14))
axes.plot(range(0, 1201, 50), measured, "o-", label="sharpness")
axes.axhline(2 / 0.2, color="k", linestyle="--", label="2 / learning rate")
axes.legend(loc="lower right")
show(axes, "25-curvature")

# %% tags=["claims"]
assert measured[0] < 5
assert 11 < max(measured) < 13
assert 9 < np.median(measured[-10:]) < 11

# %% [markdown]
# The sharpness passes the limit and reaches about 12, and yet training does not diverge. For the
# cubic, an oscillation could only grow. Here a growing oscillation moves the weights to a region
# where the sharpness is lower. In the end the sharpness stays close to $2 / \eta$, a little above
# or below it depending on the seed. This is called the *edge of stability*. Not every run gets
# there. With $\eta = 0.02$ the sharpness stays far below the limit in these 1,200 steps, and with
# $\eta = 2$ it starts above the limit, and training diverges.
#
# The next plot shows what that does to the loss. It falls at every step while the sharpness is
# under the limit, and for some time after, while the oscillation is still small. Then it has a
# series of spikes, and ends higher than it was before the first of them.

# %%
crossed = 50 * np.argmax(np.array(measured) > 10)
first_rise = np.argmax(np.diff(losses) > 0)
print(f"The sharpness is above 10 by step {crossed}. The loss first rises at step {first_rise}.")
axes = new_plot(xlabel="step", ylabel="loss", yscale="log")
axes.plot(losses, linewidth=0.8)
axes.axvline(crossed, color="k", linestyle="--", label="the sharpness has passed 10")
axes.legend(loc="upper right")
show(axes, "25-edge")

# %% tags=["claims"]
assert losses[-1] > losses[first_rise]
assert 0 < crossed < first_rise
assert max(losses[first_rise:]) > 2 * losses[first_rise]

# %% [markdown]
# ## Exercises
#
# `derive_second_derivative`: there is another way to a second derivative, which is to treat a
# backward function as a primitive, and give it a backward function of its own. The primitive below
# is the backward function of tanh: $z = u \, (1 - \tanh^2 x)$, where $u$ is the upstream gradient.
# Given `grad`, which is $\bar{z}$, return the gradients of `x` and `upstream`. Run the cell to have
# it checked.


# %%
@primitive
def tanh_backward(x, upstream):
    y = np.tanh(x)

    def backward(grad):
        raise NotImplementedError  # your code here

    return upstream * (1 - y * y), backward


exercises.check("derive_second_derivative")

# %% [markdown]
# ## To discuss
#
# 1. The cubic's smallest eigenvalue is about 0.4. At the largest safe learning rate, roughly how
#    many steps does it take to shrink the distance in that direction by a factor of $e$? What would
#    you change about $X$?
# 2. Recording the backward pass gives us more. Why does `backward()` not always do it?
# 3. `minirc.grad` refuses to go through lesson 23's `fused_rnn`. Why, and what would you have to
#    supply?
#
# ## Further reading
#
# - Barak Pearlmutter (1994), *Fast Exact Multiplication by the Hessian*. The product $Hv$ without
#   the matrix, and its uses.
# - Yann LeCun, Léon Bottou, Genevieve Orr and Klaus-Robert Müller (1998), *Efficient BackProp*. How
#   the Hessian's eigenvalues govern learning, and why inputs should be normalized.
# - Jeremy Cohen, Simran Kaur, Yuanzhi Li, Zico Kolter and Ameet Talwalkar (2021), *Gradient Descent
#   on Neural Networks Typically Occurs at the Edge of Stability*. Our last two pictures, for large
#   networks.
