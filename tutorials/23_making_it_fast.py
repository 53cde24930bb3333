# %% [markdown]
# # 23. Making it fast
#
# After this lesson you can tell where a layer's time and memory go, and replace hundreds of small
# operations by one whose backward function you derive yourself. You can use `minirc.fast()`, and
# read a small program for a GPU. You need no GPU to run the lesson. It follows lessons 1 and 2.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import logging
import sys
import timeit
import tracemalloc

import numpy as np

import minirc
from minirc import Tensor, nn, primitive
from minirc.autograd.graph import topological_order
from minirc.course import exercises
from minirc.course.lessons import new_plot, show

rng = np.random.default_rng(0)

# %% [markdown]
# ## The problem
#
# Lesson 2 showed how easily a hand-written backward function goes wrong. It is safer to build
# everything from Tensor operations, and leave backpropagation to autograd. What does that cost?
#
# Take a *recurrent neural network (RNN)*, a layer that reads a sequence one time step at a time. It
# keeps a vector $h$, its *hidden state*, which starts at zero. At each step $t$ it combines the
# input $x_t$ with the previous state:
#
# $$a_t = x_t W + h_{t-1} U \qquad h_t = \tanh a_t$$
#
# Every step uses the same two matrices. With biases added, this is PyTorch's `torch.nn.RNN`. We
# have a batch of $B$ sequences with $T$ steps, an input has $D$ numbers, and a state has $H$. The
# diagram shows one step. Its red arrows are the gradients, which we derive below.
#
# ![One step of an RNN, with its shapes and gradients](diagram:rnn_step_and_its_gradients)
#
# **Predict.** How many operations does autograd record for 100 steps? Taking `x[t]` is an operation
# too, and so is stacking the states at the end.
#
# <details><summary>Answer</summary>
#
# Five for each step: the slice, two products, a sum and a tanh. With the stack, that is 501.
#
# </details>


# %%
def plain_rnn(x, w, u):
    h, states = Tensor(np.zeros((x.shape[1], len(u)))), []
    for t in range(len(x)):
        h = (x[t] @ w + h @ u).tanh()  # (B, H)
        states.append(h)
    return minirc.stack(states)  # (T, B, H)


def sample(steps, batch=4, size=16):
    """Random x (T, B, D), w (D, H) and u (H, H), with D = H = size."""
    arrays = rng.normal(size=(steps, batch, size)), *rng.normal(size=(2, size, size)) / size**0.5
    return [Tensor(array, requires_grad=True) for array in arrays]


def operations(output):
    """Count the recorded operations that `output` depends on."""
    return sum(tensor.node is not None for tensor in topological_order(output))


def milliseconds(work):
    return 1e3 * min(timeit.repeat(work, number=1, repeat=5))


def pass_time(layer, arguments):
    return milliseconds(lambda: layer(*arguments).sum().backward())


x, w, u = sample(100)
rows = x.data.reshape(400, 16)
print(operations(plain_rnn(x, w, u)), "operations")
print(f"forward and backward: {pass_time(plain_rnn, (x, w, u)):.2f} ms")
print(f"six products with 400 rows each: {6 * milliseconds(lambda: rows @ w.data):.2f} ms")

# %% tags=["claims"]
assert operations(plain_rnn(x, w, u)) == 501

# %% [markdown]
# The layer's arithmetic is mostly matrix products: two in the forward pass and four in the backward
# pass, each for $T \cdot B = 400$ rows in all. The second time above is for just those products.
# The times depend on your computer, but nearly all of the layer's time is spent on something other
# than arithmetic.
#
# ## Where the time goes
#
# Every operation costs some microseconds of Python, whatever the size of its arrays: checking the
# arguments, making a Tensor, recording a node. This fixed cost is called *overhead*. It also makes
# a new array, which has to be written to memory and read back. Roughly,
#
# $$\text{time} = \text{operations} \times \text{overhead} +
# \frac{\text{bytes moved}}{\text{bandwidth}} + \frac{\text{arithmetic}}{\text{rate}}$$
#
# The *memory bandwidth* is the number of bytes that can be moved in a second, and the rate is the
# number of multiplications in a second. Only the last term is useful work. *Operator fusion*
# reduces the first two: a *fused* operation does the work of many as one primitive. But we then
# have to derive its backward function ourselves.
#
# ## Backpropagation through time
#
# We are given an upstream gradient for every state, from the layer that uses the RNN's output. Call
# it $g_t$.
#
# **The state.** $h_t$ is used twice: as an output, and in the next step, where it is multiplied by
# $U$. Its gradient is the sum over both uses. For a product $Y = XW$, lesson 1 and its exercise
# gave $\bar{W} = X^\top \bar{Y}$ and $\bar{X} = \bar{Y} W^\top$. So
#
# $$\bar{h}_t = g_t + \bar{a}_{t+1} U^\top$$
#
# The second term carries the gradient from one step back to the step before, so our code calls it
# the `carry`. The last step has no next one, so its carry is 0.
#
# **The tanh.** As in lesson 1, entry by entry, $\bar{a}_t = \bar{h}_t \, (1 - h_t^2)$. This needs
# the carry from step $t + 1$, so we have to loop from the last step to the first. That is called
# *backpropagation through time (BPTT)*.
#
# **The input and the weights.** $x_t$ is used once, while $W$ and $U$ are used at every step, so
# their gradients are sums over the steps:
#
# $$\bar{x}_t = \bar{a}_t W^\top \qquad \bar{W} = \sum_t x_t^\top \bar{a}_t \qquad
# \bar{U} = \sum_t h_{t-1}^\top \bar{a}_t$$
#
# **Predict.** A step has six matrix products: $x_t W$ and $h_{t-1} U$ in the forward pass, the
# carry, and the three just above. Which of them have to stay inside a loop over time?
#
# <details><summary>Answer</summary>
#
# Only $h_{t-1} U$ and the carry, since each needs the result of the neighbouring step. All the
# inputs are known before the forward loop, and all the $\bar{a}_t$ after the backward loop. So each
# of the other four can be one large product, with the rows of all steps stacked.
#
# </details>


# %%
@primitive
def fused_rnn(x, w, u, *, carrying=True):
    (T, B, D), H = x.shape, len(u)
    rows = x.reshape(T * B, D)
    from_x = (rows @ w).reshape(T, B, H)
    h = np.zeros((T + 1, B, H))  # h[0] is the first state, so step t makes h[t + 1]
    for t in range(T):
        h[t + 1] = np.tanh(from_x[t] + h[t] @ u)

    def backward(grad):
        d_a, carry = 1 - h[1:] ** 2, 0  # tanh's derivative, for all steps at once
        for t in reversed(range(T)):
            d_a[t] *= grad[t] + carry
            if carrying:  # we switch this off below
                carry = d_a[t] @ u.T
        d_a = d_a.reshape(T * B, H)
        return (d_a @ w.T).reshape(T, B, D), rows.T @ d_a, h[:-1].reshape(T * B, H).T @ d_a

    return h[1:], backward


print("The same states:", np.allclose(fused_rnn(x, w, u).data, plain_rnn(x, w, u).data))
print(minirc.gradcheck(fused_rnn, *sample(5, batch=2, size=3)))

# %% tags=["claims"]
assert np.allclose(fused_rnn(x, w, u).data, plain_rnn(x, w, u).data)

# %% [markdown]
# A fused operation needs both of those tests. Comparing it with the plain layer shows that the
# forward pass is right. The gradient check shows that the backward function is the derivative of
# that forward pass.
#
# ## How much faster is it?
#
# We time both forms, forward and backward, for layers of growing width.
#
# **Predict.** The *speedup* is the plain form's time divided by the fused form's. The overhead that
# we removed is the same at any width, while the arithmetic grows. Is a wide layer left with no
# speedup?
#
# <details><summary>Answer</summary>
#
# No. The overhead does count for less and less, as the arithmetic grows with the square of the
# width. But fusing saves two more things, which grow too. One large product runs faster than many
# small ones, and the plain form adds a whole matrix to $\bar{W}$ and $\bar{U}$ at every step. How
# much that is worth depends on your computer.
#
# </details>

# %%
sizes = [4, 16, 64, 256]
axes = new_plot(xscale="log", yscale="log", xlabel="width, D = H", ylabel="milliseconds")
samples = [sample(50, batch=32, size=size) for size in sizes]
plain, fused = ([pass_time(rnn, s) for s in samples] for rnn in (plain_rnn, fused_rnn))
axes.plot(sizes, plain, "o-", label="plain")
axes.plot(sizes, fused, "o-", label="fused")
axes.set_xticks(sizes, sizes)
axes.legend()
show(axes, "23-times")
for size, slow, fast in zip(sizes, plain, fused, strict=True):
    print(f"width {size:3}: a speedup of {slow / fast:.1f}")

# %% [markdown]
# ## Break it: forget the carry
#
# The carry is the easiest term to forget, since the shapes are right without it. To make a test
# quick, it is also tempting to use the smallest input there is.
#
# **Predict.** Without the carry, does the gradient check fail on a sequence of one step? Of two?
#
# <details><summary>Answer</summary>
#
# It passes on one step, where the carry is 0 anyway, and fails on two. A test input has to be large
# enough to use every term. A layer trained with this bug gets no gradient that tells it to keep
# information for a later step.
#
# </details>

# %%
verdicts = {}
for steps in (1, 2):
    try:
        minirc.gradcheck(fused_rnn, *sample(steps, batch=2, size=3), carrying=False)
        verdicts[steps] = "passes"
    except minirc.GradcheckError as error:
        verdicts[steps] = f"fails in {error.primitive}"
    print(f"T = {steps}: {verdicts[steps]}")

# %% tags=["claims"]
assert verdicts == {1: "passes", 2: "fails in fused_rnn"}

# %% [markdown]
# ## Fused layers in minirc: `minirc.fast()`
#
# minirc has both forms of the layers that take the most time. The *plain* form, in `minirc/nn/`, is
# the layer's equations on Tensors. It runs one operation after another, exactly as it is written,
# which is called *eager execution*. The fused form, in `minirc/fused/`, is called the layer's
# *twin*. It runs only when you ask for speed, inside `with minirc.fast():`. PyTorch is also eager
# unless you ask, and its `torch.compile` generates fused operations automatically.
#
# We try it on the *gated recurrent unit (GRU)*, which is `nn.GRU` here and in PyTorch. It is our
# RNN with two *gates*, which are vectors of numbers between 0 and 1. The reset gate $r$ says how
# much of the old state goes into the candidate state $n$. The update gate $z$ says how much of the
# old state is kept:
#
# $$n = \tanh(x_t W + r \, (h_{t-1} U)) \qquad h_t = (1 - z) \, n + z \, h_{t-1}$$
#
# Each gate is the sigmoid, $1 / (1 + e^{-s})$, of a linear function $s$ of $x_t$ and $h_{t-1}$.
# With $r = 1$ and $z = 0$, the GRU is our RNN. To get those values, we give the gates zero weights,
# and biases of 40 and $-40$. Both forms of the GRU should then compute our states.

# %%
gru = nn.GRU(16, 16).astype(np.float64)
cell, zeros = gru.layers[0][0], np.zeros((16, 32))  # its columns are those of r, z and n
cell.weight_x.data, cell.weight_h.data = np.hstack([zeros, w.data]), np.hstack([zeros, u.data])
cell.bias_x.data, cell.bias_h.data = np.repeat([40.0, -40.0, 0.0], 16), np.zeros(48)

batch = Tensor(x.data.swapaxes(0, 1), requires_grad=True)  # minirc puts the batch first: (B, T, D)
rnn_states = fused_rnn(x, w, u).data  # (T, B, H)

as_written = gru(batch)
with minirc.fast():
    by_twin = gru(batch)

for name, states in [("plain", as_written), ("fast()", by_twin)]:
    same = np.allclose(states.data.swapaxes(0, 1), rnn_states)
    print(f"{name:6}  operations: {operations(states):5,}  the same states as our RNN: {same}")

# %% tags=["claims"]
nodes = [t.node for t in topological_order(as_written) if t.node is not None]
assert sum(node.primitive.name != "index" for node in nodes) // 100 == 16  # as said below
assert operations(by_twin) == 1
assert all(np.allclose(s.data.swapaxes(0, 1), rnn_states) for s in (as_written, by_twin))

# %% [markdown]
# Before it uses a twin, minirc checks it. At the layer's first call in a `fast()` block, both forms
# run on a small sample from the batch. They must give the same values and the same gradients. But a
# sample cannot show that two functions agree on every input. So minirc also notes each Python
# function that the plain form runs. Each must be minirc's own, unedited, since that is the code for
# which the twin was written.
#
# Each new block repeats the check, which takes time. So put the block around your whole training
# loop, and not inside it. minirc's own training commands open the block for you. [The
# manual](../docs/speed.md) lists the layers that have twins.
#
# ## Break it: change a layer that has a twin
#
# We change the plain GRU so that each step clips its input to between $-100$ and 100. The twin has
# no such line. Our inputs are far smaller than 100, so for now the change alters no number.
#
# **Predict.** Inside `minirc.fast()`, which form runs? What could go wrong with the other choice?
#
# <details><summary>Answer</summary>
#
# The plain form runs, and a notice says why. The values and gradients would agree, but
# `ClippingCell.forward` is not minirc's own code. Even an added `print` would have this effect. If
# the twin ran, a later batch with large inputs would not be clipped, and nothing would tell you.
#
# </details>


# %%
class ClippingCell(nn.GRUCell):
    def forward(self, x, h=None):
        return super().forward(x.clip(-100, 100), h)


changed = nn.GRU(16, 16).astype(np.float64)
changed.layers[0][0] = ClippingCell(16, 16).astype(np.float64)

logging.basicConfig(stream=sys.stdout, format="%(message)s", force=True)  # print minirc's notices
with minirc.fast():
    print(f"operations: {operations(changed(batch)):,}")

# %% tags=["claims"]
assert abs(batch.data).max() < 10
with minirc.fast():
    assert operations(changed(batch)) > operations(as_written)

# %% [markdown]
# ## Recomputing to save memory
#
# Fusion can save memory too. Autograd keeps the intermediate arrays of the forward pass, called
# *activations*, until the backward pass. A hand-written backward function can compute them again
# instead. This is called *recomputation*, or *gradient checkpointing*, and PyTorch offers it as
# `torch.utils.checkpoint`.
#
# The layer `nn.AdditiveScores` scores every pair of words in a text with a small network,
# $v \cdot \tanh(q_i + k_j)$, where $q_i$ and $k_j$ are vectors made from the two words. With 200
# words and vectors of 64 numbers, the sums fill a (200, 200, 64) array for each text, and their
# tanhs fill another. The twin computes a few pairs at a time, and keeps neither array. Its backward
# function computes them again.

# %%
scores, peaks = nn.AdditiveScores(128, 128, 64), {}
texts = Tensor(rng.normal(size=(4, 200, 128)).astype(np.float32))
for name, form in [("plain", minirc.plain), ("fused", minirc.fast)]:
    tracemalloc.start()
    with form():
        scores(texts, texts).sum().backward()
    peaks[name] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"{name}: {peaks[name]:.0f} MB at the peak")

# %% tags=["claims"]
assert peaks["fused"] < peaks["plain"] / 5

# %% [markdown]
# ## A first look at GPU programming
#
# A graphics processor, or *GPU*, does thousands of multiplications at the same time. The library
# CuPy has NumPy's interface and computes on a GPU, so minirc's layers run there unchanged. That
# raises the bandwidth and the rate in our equation, but not the speed of Python.
#
# A function that runs on the GPU is called a *kernel*, and starting one is a *launch*. Every array
# operation that computes something launches at least one kernel, and each such call costs Python
# roughly 10 to 30 microseconds. The plain GRU has 16 of them in each time step, so 1,600 for our
# 100 steps. At 20 microseconds each, that is 32 milliseconds, in which the GPU mostly waits for its
# next small job. Even the twin makes about a dozen array calls in each time step. To remove this
# overhead, the loop over time has to move inside one kernel.
#
# Kernels for NVIDIA's GPUs are written in *CUDA*, an extension of C++. It has four main ideas:
#
# - A launch starts many *threads*. All of them run the same function, each with its own index, from
#   which it finds its part of the work. They run in no fixed order.
# - The threads are grouped in *thread blocks*. Different blocks run independently.
# - Each block has a small, fast *shared memory*, which all of its threads can read and write. The
#   large arrays are in the GPU's slower *global memory*.
# - At a *barrier*, each thread waits until all the threads of its block have arrived.
#
# An RNN fits this well. The sequences of a batch are independent, so each gets one block. Within a
# time step, the $H$ features of the new state are independent, so each gets one thread. But every
# thread needs the whole old state to compute its entry of $hU$. So the state is kept in shared
# memory, as two vectors: the threads read the old state from one, and write the new state to the
# other. After each step the two vectors swap roles, and the threads wait at a barrier.
#
# ![Each thread reads the old state, and writes one entry of the new](diagram:threads_of_one_block)
#
# We can imitate this in Python, for our RNN. A function with `yield` in it is a *generator*: each
# call of `next` runs it up to its next `yield`. So a generator can be a thread, with `yield` as its
# barrier. `launch` runs the threads of a block one at a time, in a random order, each up to its
# next barrier. This imitates the logic of a GPU, and not its speed.


# %%
def rnn_kernel(b, j, shared, from_x, u, y, barrier):
    """Thread j of block b: it computes feature j of sequence b, at every time step."""
    h, h_next = shared[0], shared[-1]
    h[j] = 0
    for t in range(len(from_x)):
        if barrier:
            yield  # wait until every thread has written its entry of h
        y[t, b, j] = h_next[j] = np.tanh(from_x[t, b, j] + h @ u[:, j])
        h, h_next = h_next, h


def launch(from_x, u, barrier=True, vectors=2):
    (_, B, H), y = from_x.shape, np.empty_like(from_x)
    for b in range(B):  # a GPU runs many blocks at the same time
        shared = np.zeros((vectors, H))
        threads = [rnn_kernel(b, j, shared, from_x, u, y, barrier) for j in range(H)]
        while threads:
            rng.shuffle(threads)
            threads = [thread for thread in threads if next(thread, "ended") != "ended"]
    return y


from_x = x.data @ w.data  # (T, B, H), one product for all steps, before the launch
by_threads = launch(from_x, u.data)
print("The same states as our RNN:", np.allclose(by_threads, rnn_states))

# %% tags=["claims"]
assert np.allclose(by_threads, rnn_states)

# %% [markdown]
# ## Break it: a race between threads
#
# The kernel has a barrier, and two vectors in shared memory. We try it without the barrier. Then we
# keep the barrier but use only one vector, so that each thread overwrites its own entry of `h`.
#
# **Predict.** Which of the two versions is still right? Does a wrong one give the same result when
# we run it again?
#
# <details><summary>Answer</summary>
#
# Neither is right. Without the barrier, a thread starts the next step before the others have
# written their entries. With one vector, a thread overwrites an entry of the old state that the
# others have not read yet. In both, the result depends on the order of the threads, so it differs
# from run to run. Such a bug is called a *race condition*.
#
# </details>

# %%
errors = {}
for name, change in [("no barrier", {"barrier": False}), ("one vector", {"vectors": 1})]:
    errors[name] = [abs(launch(from_x, u.data, **change) - rnn_states).mean() for _ in range(3)]
    print(f"{name}: the mean error in three runs is", *(f"{e:.4f}" for e in errors[name]))

# %% tags=["claims"]
assert all(min(runs) > 0.01 and len(set(runs)) == 3 for runs in errors.values())

# %% [markdown]
# ## The GRU's kernel
#
# Here is the CUDA source of the GRU's forward pass, from
# [minirc/fused/gpu/gru.py](../minirc/fused/gpu/gru.py). It has the same structure as `rnn_kernel`.
# It also computes the gates, skips the steps that `mask` marks as padding, and can read a sequence
# backwards (when `k` is 1). On a first reading, ignore `mask`, `k` and `first`.

# %%
source = minirc.fused.gpu.gru.FORWARD.source
print(source)

# %% tags=["claims"]
for quoted in [
    "__global__ void gru(",
    "b = blockIdx.x",
    "EACH(j, H)",
    "extern __shared__ real shared[]",
    "*h = shared, *next = shared + H",
    "for (int step = 0; step < T; step++)",
    "h_r += h[i] * u[0]",
    "h = next, next = spare",
    "old[kept * H + j]",
    "gates + kept",
]:
    assert quoted in source
assert source.count("__syncthreads()") == 1
assert "EACH(j, n) for (int j = threadIdx.x;" in minirc.fused.gpu.launching.PRELUDE
assert minirc.fused.gpu.launching.THREADS == 256

# %% [markdown]
# | In the CUDA source | What it means | In `rnn_kernel` |
# | --- | --- | --- |
# | `__global__` | This function is a kernel | |
# | `b = blockIdx.x` | The index of this thread's block | `b` |
# | `EACH(j, H)` | Sets `j` to the thread's index, `threadIdx.x` | `j` |
# | `__shared__` | The block's shared memory, for `h` and `next` | `shared` |
# | `__syncthreads()` | The barrier | `yield` |
# | The loop over `i` | Entry `j` of $hU$, for $r$, $z$ and $n$ | `h @ u[:, j]` |
# | `h = next, next = spare` | Swaps the two vectors | `h, h_next = h_next, h` |
#
# `real` (float32 or float64), `number` (an integer) and `EACH` are minirc's own abbreviations. Our
# blocks have at most 256 threads, so in a wider layer `EACH` gives each thread several features. An
# array arrives as a *pointer*, the address of its first entry. The kernel computes offsets from it
# by hand: `mask[b * T + t]` is NumPy's `mask[b, t]`.
#
# One launch now runs all $T$ steps, and the threads read the state from shared memory. The kernel
# also saves the old states and the gates for a second kernel, which does backpropagation through
# time in one more launch.
#
# Inside `minirc.fast()`, a GRU that is on a GPU uses these kernels. minirc's tests run their source
# on a CPU, much as `launch` does. The manual has [their speed on a real GPU](../docs/gpu.md#speed).
# At their first call, minirc compares them with the twin on your GPU, and uses them only if they
# agree. The next cell needs [a GPU and CuPy](../docs/gpu.md), and is skipped without them.

# %%
try:
    gru.to("cuda")  # as in PyTorch, this moves the weights to the GPU
except minirc.InputError as error:
    print("Skipped:", error)
else:
    with minirc.fast():
        on_gpu = gru(batch.to("cuda"))
    print("largest difference from the CPU:", abs(on_gpu.numpy() - as_written.data).max())

# %% [markdown]
# ## Exercises
#
# Each is the backward function of a fused operation. Write your answer in the cell, and run the
# cell to have it checked.
#
# `derive_layer_norm`: *layer normalization* (PyTorch's `torch.nn.LayerNorm`) shifts and scales each
# row of `x` (batch, features) to mean 0 and variance 1, and then applies a learned gain and bias to
# each feature. An entry of `x` reaches the output in three ways: directly, through the mean, and
# through the variance. Return the gradients of `x`, `gain` and `bias`.


# %%
@primitive
def layer_norm(x, gain, bias):
    sigma = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    normal = (x - x.mean(axis=1, keepdims=True)) / sigma

    def backward(grad):
        raise NotImplementedError  # your code here

    return normal * gain + bias, backward


exercises.check("derive_layer_norm")

# %% [markdown]
# `derive_gru_step`: one step of the GRU, with its gates. `x` is $(B, D)$ and `h` is $(B, H)$. The
# matrices of $r$, $z$ and $n$ are stacked in `w` $(3, D, H)$ and `u` $(3, H, H)$. First find the
# gradients of the inputs of the tanh and the two sigmoids, as we found $\bar{a}_t$. The state `h`
# is used four times. Return the gradients of all four arguments.


# %%
@primitive
def gru_step(x, h, w, u):
    r = 1 / (1 + np.exp(-(x @ w[0] + h @ u[0])))  # reset gate
    z = 1 / (1 + np.exp(-(x @ w[1] + h @ u[1])))  # update gate
    recalled = h @ u[2]
    n = np.tanh(x @ w[2] + r * recalled)

    def backward(grad):
        raise NotImplementedError  # your code here

    return (1 - z) * n + z * h, backward


exercises.check("derive_gru_step")

# %% [markdown]
# ## To discuss
#
# 1. You cannot change the plain layer's code. How else could you make it spend less overhead on
#    each sequence?
# 2. The fused layer stores all $T$ states. How could it store only about $\sqrt{T}$, and what would
#    that cost?
# 3. Think of a change to a plain layer that the check in `minirc.fast()` cannot notice. How would
#    you make sure that your version runs?
# 4. A GPU can run a hundred or more blocks at the same time. How well does the GRU's kernel use it
#    for a batch of one sequence? Why can we not give each time step its own block?
#
# ## Further reading
#
# - Paul Werbos (1990), *Backpropagation Through Time: What It Does and How to Do It*. The backward
#   loop, derived for any recurrence.
# - Jeremy Appleyard, Tomáš Kočiský and Phil Blunsom (2016), *Optimizing Performance of Recurrent
#   Neural Networks on GPUs*. The steps of this lesson and several more, each with what it gained.
# - Tianqi Chen, Bing Xu, Chiyuan Zhang and Carlos Guestrin (2016), *Training Deep Nets with
#   Sublinear Memory Cost*. Gradient checkpointing, for a whole network.
# - NVIDIA, *CUDA C++ Programming Guide*. Its chapter on the programming model explains threads,
#   blocks and the kinds of memory.
