# %% [markdown]
# # 28. Training on real text: overfitting, FLOPs and scaling
#
# A program can generate as much text as we like, and its rules are soon learned. Real text is
# different. There is only so much of it, and a model never finishes learning it, so the result
# depends on how much computation we can pay for. In this lesson you watch a model overfit a novel,
# count the arithmetic in a step of training, predict its time, and find the best size of model for
# a budget. It builds on lessons 16 and 17.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import timeit

import numpy as np

import minirc
from minirc import nn, optim
from minirc.course import exercises
from minirc.course.lessons import new_plot, novel, show
from minirc.lm import LanguageModel

# %% [markdown]
# ## The problem
#
# Our text is Jane Austen's novel *Persuasion* (1818). It is in the public domain, and comes with
# minirc. Its tokens are characters. The last tenth is our validation set, on which we never train.
#
# The model is a GPT of one block, with RoPE. We train it twice for the same number of steps: on the
# first 3,000 characters, and on the whole training set. Inside `with minirc.fast():`, or in a
# function with that decorator, layers run in a faster form that gives the same numbers up to
# rounding.
#
# **Predict.** Which run ends with the lower loss on its own training text? What shape does each
# run's validation loss have?
#
# <details><summary>Answer</summary>
#
# The run on 3,000 characters has by far the lower training loss, since it learns them by heart. Its
# validation loss falls at first, and then rises, as the model becomes sure of things that hold only
# in those few lines. That is overfitting. On the whole training set, both losses fall together.
#
# </details>

# %%
text = novel()
letters, ids = np.unique(list(text), return_inverse=True)
training, validation = np.split(ids, [len(ids) * 9 // 10])
B, N, V = 16, 32, len(letters)  # texts in a batch, tokens in a text, tokens in the vocabulary
print(f"{len(training):,} characters to train on, of {V} kinds: {text[43:119]}...")


def new_model(dim):
    minirc.seed(0)
    return nn.GPT(V, dim, heads=2, num_layers=1, context=N, positions="rotary", tied=False)


def loss_on(model, ids, rng, batch=B):
    pieces = ids[rng.integers(len(ids) - N, size=(batch, 1)) + np.arange(N + 1)]  # (B, N + 1)
    return nn.cross_entropy(model(pieces[:, :-1]), pieces[:, 1:])


def measured(model, ids):
    with minirc.no_grad():
        return loss_on(model, ids, np.random.default_rng(1), batch=128).item()


@minirc.fast()
def train(model, ids, steps, every=None):
    """Returns the training and validation loss after each `every` steps."""
    optimizer, rng, curve = optim.Adam(model.parameters()), np.random.default_rng(0), []
    for step in range(steps):
        loss = loss_on(model, ids, rng)
        optimizer.zero_grad()
        loss.backward()
        optimizer.lr = 0.01 * min(1, 2 * (1 - step / steps))  # it falls to 0 in the second half
        optimizer.step()
        if every and (step + 1) % every == 0:
            curve.append([measured(model, ids), measured(model, validation)])
    return curve


axes, curves = new_plot(xlabel="step", ylabel="loss", ylim=(0, 5.8)), {}
for name, own, colour in [("3,000", training[:3000], "C1"), ("all", training, "C0")]:
    model = new_model(64)
    untrained = [measured(model, own), measured(model, validation)]
    curves[name] = np.array([untrained, *train(model, own, 450, every=25)])
    steps = range(0, 451, 25)
    axes.plot(steps, curves[name][:, 0], "--", color=colour, label=f"{name} characters: training")
    axes.plot(steps, curves[name][:, 1], color=colour, label=f"{name} characters: validation")
    written = LanguageModel(model, "".join(letters)).generate("Sir Walter ", tokens=60, seed=0)
    print(f"{name} characters, {450 * B * N / len(own):.1f} epochs: {'Sir Walter ' + written!r}")
axes.legend(ncols=2, loc="upper left")
show(axes, "28-overfitting")

# %% tags=["claims"]
assert curves["3,000"][-1, 0] < curves["all"][-1, 0] - 0.8
assert curves["3,000"][-1, 1] > curves["3,000"][:, 1].min() + 0.8
assert curves["3,000"][:, 1].min() < curves["3,000"][0, 1] - 1
assert abs(curves["all"][-1, 1] - curves["all"][-1, 0]) < 0.15
assert curves["all"][-1, 1] < curves["3,000"][:, 1].min() - 0.4

# %% [markdown]
# An *epoch* is as many tokens of training as the text has. The first run saw each character about
# 77 times, and the second saw most of them once or never. We could keep the first run's weights
# from the step with its lowest validation loss, which is called *early stopping*. But even those
# are far worse than what more text gives.
#
# Large language models are trained like the second run, for about one epoch. Overfitting is then
# not what limits them. Computation is, so we need to count it.
#
# ## Counting FLOPs
#
# A *FLOP* is one floating-point operation, such as an addition or a multiplication. Nearly all of a
# transformer's FLOPs are in matrix products, so we count only those. The product of an $a \times b$
# matrix and a $b \times c$ matrix has $ac$ entries. Each takes $b$ multiplications and about as
# many additions, which makes $2abc$ FLOPs.
#
# **The forward pass.** So a linear layer costs 2 FLOPs for each weight and each token. A block with
# $D$ features has four $D \times D$ matrices in its attention. Its MLP goes to $4D$ features and
# back, which is $8D^2$ weights more. Two products have no weights: $QK^\top$, and the attention
# weights times the values. For one token, each costs $2ND$ over all the heads together.
#
# ![The matrix products of one block and of the logits, each with its FLOPs for one
# token](diagram:flops_of_a_token)
#
# **The backward pass.** For each product $Y = XW$, it computes two products of the same cost:
# $\bar{X} = \bar{Y} W^\top$ and $\bar{W} = X^\top \bar{Y}$, where a bar marks a gradient. So a step
# costs three times its forward pass. With $L$ blocks, that is for each token:
#
# $$3 \, \big( L \, (24 D^2 + 4ND) + 2DV \big)$$
#
# Without the term $4ND$, this is 6 FLOPs for each weight. That gives the usual rule for the
# *compute* $C$ of a whole run, with $P$ parameters and $T$ tokens of training:
#
# $$C \approx 6PT$$
#
# **Predict.** Attention is known for its quadratic cost. The smallest GPT-2 has $D = 768$ and
# $N = 1024$. What share of a block's FLOPs is in the term $4ND$? At what length is it half?
#
# <details><summary>Answer</summary>
#
# The share is $4ND / (24D^2 + 4ND) = N / (6D + N)$, which is 18%. It is half at $N = 6D$, or 4,608
# tokens. In shorter texts, the linear layers cost more than the attention between the tokens.
#
# </details>


# %%
def flops(dim):
    """Of one step of our model, which has one block."""
    return 3 * B * N * (24 * dim**2 + 4 * N * dim + 2 * dim * V)


rule = {}
for dim in (16, 64, 256):
    parameters = sum(p.size for p in new_model(dim).parameters())
    rule[dim] = 6 * parameters * B * N
    print(f"D = {dim:3}: P = {parameters:7,}, a step has {flops(dim):.2e} FLOPs,", end=" ")
    print(f"and 6PT is {rule[dim]:.2e}")

# %% tags=["claims"]
assert all(abs(rule[dim] / flops(dim) - 1) < 0.15 for dim in rule)
in_matrices = sum(p.size for p in model.parameters() if p.ndim == 2) - model.tokens.weight.size
assert flops(64) == B * N * (6 * in_matrices + 12 * N * 64)

# %% [markdown]
# The rule makes two small errors, which partly cancel. It leaves out the term $4ND$. And it counts
# the embedding, whose rows are only looked up.
#
# ## Predicting a step's time
#
# We time one large matrix product, to learn how many FLOPs this computer does in a second. A step's
# FLOPs, divided by that speed, are our prediction of its time. Other programs can only slow a
# measurement down, so we take the fastest of several.
#
# **Predict.** Will a real step take more time than we predict, or less? For which model will the
# prediction be furthest off, the narrowest or the widest?
#
# <details><summary>Answer</summary>
#
# More, above all for the narrowest. We did not count the softmax, the norms, GELU, Adam, or
# Python's own time for each operation. For each token, that work is constant or grows with $D$,
# while the products grow with $D^2$. So the wider the model, the better the prediction.
#
# </details>


# %%
def seconds(function):
    return min(timeit.repeat(function, number=1, repeat=5))


def step_seconds(dim):
    model, rng = new_model(dim), np.random.default_rng(0)
    optimizer = optim.Adam(model.parameters())

    def step():
        loss = loss_on(model, training, rng)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    with minirc.fast():
        return seconds(step)


square = np.ones((1024, 1024), np.float32)
speed = 2 * 1024**3 / seconds(lambda: square @ square)
print(f"This computer multiplies matrices at {speed / 1e9:.0f} billion FLOPs a second.")
for dim in (16, 64, 256):
    predicted, real = 1000 * flops(dim) / speed, 1000 * step_seconds(dim)
    print(f"D = {dim:3}: predicted {predicted:6.1f} ms, measured {real:6.1f} ms,", end=" ")
    print(f"utilization {predicted / real:4.0%}")

# %% [markdown]
# Your times will differ, and on a busy computer they change from run to run. The predicted time
# divided by the measured one says how much of the computer's speed a step uses. With the hardware's
# highest possible speed in place of our measured one, it is called the *model FLOPs utilization
# (MFU)*. Large runs on GPUs often reach about 40%. To plan a run, time a few steps of the real
# model, and multiply.
#
# ## A scaling curve
#
# A fixed amount of compute buys a small model many tokens, or a large model few. Which is better?
# We train four widths, each for three numbers of steps. Each is a run of its own, so that each ends
# with its learning rate at 0.
#
# **Predict.** About 8 billion FLOPs pay for 450 steps at $D = 16$, for 150 steps at $D = 32$, or
# for 50 steps at $D = 64$. Does the largest model win?
#
# <details><summary>Answer</summary>
#
# No, it is the worst of the three: it has seen too little text. Yet with ten times the compute, it
# has the lowest loss of all our runs. The best size depends on the budget.
#
# </details>

# %%
runs = {(64, 450): curves["all"][-1, 1]}  # we have this one already
axes = new_plot(xlabel="compute (FLOPs)", ylabel="validation loss", xscale="log")
for dim in (8, 16, 32, 64):
    for steps in (50, 150, 450):
        if (dim, steps) not in runs:
            train(model := new_model(dim), training, steps)
            runs[dim, steps] = measured(model, validation)
    own = [(steps * flops(dim), runs[dim, steps]) for steps in (50, 150, 450)]
    axes.plot(*np.transpose(own), "o-", label=f"D = {dim}")

points = np.array([(steps * flops(dim), loss) for (dim, steps), loss in runs.items()])
best = np.array([(c, loss) for c, loss in points if loss <= points[points[:, 0] <= c, 1].min()])
slope, intercept = np.polyfit(*np.log(best.T), deg=1)


def law(compute):
    return np.exp(intercept) * compute**slope


budgets = np.geomspace(points[:, 0].min(), points[:, 0].max())
axes.plot(budgets, law(budgets), "k:", label="power law")
axes.legend()
show(axes, "28-scaling")
print(f"The loss is about {law(1):.1f} × C^{slope:.3f}.")
print(f"Ten times the compute lowers it by {1 - 10**slope:.0%}.")

# %% tags=["claims"]
assert runs[64, 50] > max(runs[16, 450], runs[32, 150]) + 0.1
assert min(runs, key=runs.get) == (64, 450)
assert np.abs(law(best[:, 0]) / best[:, 1] - 1).max() < 0.08

# %% [markdown]
# Each curve is one width, and its three dots are 50, 150 and 450 steps. A model whose size gives
# the lowest loss for its budget is called *compute-optimal*. The dotted line is fitted to the runs
# that no cheaper run beats. It is a *power law*,
#
# $$\text{loss} = a \, C^{-b}$$
#
# which says that each tenfold increase in compute lowers the loss by the same percentage. Since
# $\ln \text{loss} = \ln a - b \ln C$, we found it by fitting a straight line to the logarithms.
# Such a fit is called a *scaling law*. Laboratories fit one to small runs, to choose the size of a
# run that they can afford only once. Hoffmann and others (2022) found that a compute-optimal model
# sees about 20 tokens for each parameter.
#
# Our curve is rough. It has one seed, and one learning rate for all the widths. Where two runs lie
# close together, another seed or rate can change their order.
#
# ## Break it: trust the line too far
#
# **Predict.** GPT-3 was trained with about $3 \times 10^{23}$ FLOPs. What loss does our law promise
# for that budget? Could a model reach it on text that it has not seen?
#
# <details><summary>Answer</summary>
#
# Less than 0.3 nats for each character, and no model could reach that. No loss can be below the
# entropy of the text. Shannon (1951) estimated that at 0.6 to 1.3 bits for a letter of English,
# which is 0.4 to 0.9 nats. Our law goes down to 0, since it has no term for that floor.
#
# </details>

# %%
promised = law(3e23)
print(f"The law promises {promised:.2f} nats, or {promised / np.log(2):.2f} bits, for a character.")

# %% tags=["claims"]
assert promised < 0.3

# %% [markdown]
# The law would fail long before that, for the reason that we began with. All our runs took less
# than one epoch. A much longer run would read the same novel again and again, and overfit it.
# Published scaling laws assume new text at every step, and many add a constant for the floor. They
# too hold only near the range in which they were measured.
#
# For a longer run, save the novel or a text of your own as a file, and give it to
# `minirc lm train --text FILE --out DIR`. That command holds out the last tenth as we did, and
# keeps the weights with the lowest loss on it.
#
# ## Exercises
#
# `write_flops`: count the FLOPs of a GPT with any number of blocks. Build the count from its matrix
# products, one at a time, and not from the formula above. Run the cell to have it checked.


# %%
def matmul_flops(rows, inner, columns):
    """Of the product of a (rows, inner) matrix and an (inner, columns) matrix."""
    raise NotImplementedError  # your code here


def block_flops(length, dim):
    """Of one block's forward pass on one text, with all N × N scores."""
    raise NotImplementedError  # your code here


def step_flops(batch, length, dim, blocks, vocabulary):
    """Of one step of training: the blocks and the logits, forward and backward."""
    raise NotImplementedError  # your code here


exercises.check("write_flops")

# %% [markdown]
# ## To discuss
#
# 1. A model of 7 billion parameters is trained on 2 trillion tokens. Each GPU does
#    $3 \times 10^{14}$ FLOPs a second at most, and the MFU is 40%. How many days do 1,000 of them
#    need?
# 2. That is nearly 300 tokens for each parameter, far more than 20. Why might it still be the right
#    choice?
# 3. We took the last tenth of the novel as the validation set. What would go wrong if we drew both
#    the training pieces and the validation pieces at random from the whole novel?
#
# ## Further reading
#
# - Jared Kaplan and others (2020), *Scaling Laws for Neural Language Models*. Power laws, and the
#   rule of 6 FLOPs.
# - Jordan Hoffmann and others (2022), *Training Compute-Optimal Large Language Models*. It is known
#   as the Chinchilla paper.
# - Niklas Muennighoff and others (2023), *Scaling Data-Constrained Language Models*. What further
#   epochs are worth when the text runs out.
# - Claude Shannon (1951), *Prediction and Entropy of Printed English*.
