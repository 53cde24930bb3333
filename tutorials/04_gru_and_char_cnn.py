# %% [markdown]
# # 4. The GRU and the char-CNN
#
# Attention compares the vectors of words, so it can only use what those vectors contain. In this
# lesson you build two layers that put more into them. A gated recurrent unit (GRU) adds information
# about the neighbouring words, and a convolutional network over characters (char-CNN) adds
# information about the spelling. The question-answering models of lessons 6 to 10 are built from
# these layers. It follows lessons 1 and 3.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Array, Backward, Mask, Tensor, concatenate, nn, optim, primitive, stack, where
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)
minirc.seed(0)

# %% [markdown]
# ## The problem
#
# A model knows a fixed list of words, its *vocabulary*. A word gets its first vector from an
# *embedding*: a table with one learned row for each word of the vocabulary (`torch.nn.Embedding` in
# PyTorch). We look up two sentences of opposite meaning, and pass each through the self-attention
# of lesson 3.
#
# **Predict.** How much does the output for "fox" differ between "fox chased owl" and "owl chased
# fox"?
#
# <details><summary>Answer</summary>
#
# Not at all. The output is a weighted sum over the words. Each weight depends on the words' vectors
# and not on their positions, and a sum is the same in any order.
#
# </details>

# %%
vocabulary = ["fox", "owl", "hare", "crow", "chased", "up", "down", "over", "under", "round"]
embedding = nn.Embedding(len(vocabulary), 8)
to_query, to_key, to_value = (nn.Linear(8, 8, bias=False) for _ in "QKV")

foxes = []
for sentence in (["fox", "chased", "owl"], ["owl", "chased", "fox"]):
    x = embedding([vocabulary.index(word) for word in sentence])  # (3, 8)
    output, _ = nn.dot_product_attention(to_query(x), to_key(x), to_value(x))
    foxes.append(output.data[sentence.index("fox")])
    print(" ".join(sentence), foxes[-1])

# %% tags=["claims"]
assert np.allclose(*foxes, atol=1e-5)

# %% [markdown]
# No training can teach this layer who chased whom. The embedding has a second problem: it has no
# row for an *out-of-vocabulary* word, one that is not in its list. We start with the problem of
# word order.
#
# ## Reading one word at a time
#
# A *recurrent neural network* (RNN) keeps a vector $h$, its *hidden state*, which summarizes the
# words that it has read so far. For each word $x_t$ it computes a new state from the old one,
# always with the same matrices $W$ and $U$ (`torch.nn.RNN`):
#
# $$h_t = \tanh(x_t W + h_{t-1} U)$$
#
# Order now matters, since an early word passes through more of these steps than a late one. But to
# learn from an early word, the gradient has to go back through all those steps. This is called
# *backpropagation through time*. If the state has a single feature, the chain rule gives one factor
# for each step:
#
# $$\frac{\partial h_T}{\partial h_0} = \prod_{t=1}^{T} \frac{\partial h_t}{\partial h_{t-1}}
# = \prod_{t=1}^{T} (1 - h_t^2) \, U$$
#
# Here $1 - h_t^2$ is the derivative of tanh, which is at most 1. If each factor is 0.5, the product
# over forty steps is about $10^{-12}$. This is the *vanishing gradient* problem.
#
# ## A gate that keeps the state
#
# The *gated recurrent unit*, or GRU (Cho et al., 2014), is an RNN that can leave its state
# unchanged. It computes a *candidate* $n$ for the new state, and mixes it with the old state,
# feature by feature. The sign $\circ$ is the element-wise product, which multiplies matching
# entries.
#
# $$h_t = (1 - z) \circ n + z \circ h_{t-1}$$
#
# A *gate* is a vector of numbers between 0 and 1 that says how much of each feature passes. It
# comes from the sigmoid, $\sigma(x) = 1 / (1 + e^{-x})$. The *update gate* $z$ says how much of the
# old state is kept, and depends on both the word and that state. The candidate is the plain RNN's
# step with a second gate, the *reset gate* $r$, which lets it ignore the old state. Each matrix
# product also has a bias, left out here.
#
# $$z = \sigma(x_t W_z + h_{t-1} U_z) \qquad r = \sigma(x_t W_r + h_{t-1} U_r) \qquad
# n = \tanh\big(x_t W_n + r \circ (h_{t-1} U_n)\big)$$
#
# The derivative of $h_t$ with respect to $h_{t-1}$ is now $z$, plus terms that pass through $n$ and
# the gates. Where $z$ is near 1, the gradient goes back a step almost unchanged, along the
# diagram's lowest arrow. The long short-term memory (*LSTM*) is an older and larger RNN that uses
# gates in the same way.
#
# In the diagram, B is the number of sentences in a batch, D the size of a word's vector, and H the
# size of the state.
#
# ![One GRU step: two gates and a candidate give the new state from the old one](diagram:gru_cell)
#
# We write the step with Tensor operations, and take only the parameters from minirc's `nn.GRUCell`.
# It stores the matrices of $r$, $z$ and $n$ side by side, so that one product computes all three.
# As in PyTorch, a `GRUCell` is one step, and a `GRU` runs over a whole sequence.


# %%
def gated_step(cell, x, h):
    H = cell.hidden_size
    from_x = x @ cell.weight_x + cell.bias_x  # (B, 3H)
    from_h = h @ cell.weight_h + cell.bias_h  # (B, 3H)
    r = (from_x[:, :H] + from_h[:, :H]).sigmoid()
    z = (from_x[:, H : 2 * H] + from_h[:, H : 2 * H]).sigmoid()
    n = (from_x[:, 2 * H :] + r * from_h[:, 2 * H :]).tanh()
    return (1 - z) * n + z * h


def read(step, cell, x):
    """The state after each word: (B, T, D) to (B, T, H), for sentences of T words."""
    h, states = Tensor(np.zeros((len(x), cell.hidden_size), x.dtype)), []
    for t in range(x.shape[1]):
        h = step(cell, x[:, t], h)
        states.append(h)
    return stack(states, axis=1)


gru, x = nn.GRU(8, 16), embedding([[0, 4, 1], [1, 4, 0]])
[[cell]] = gru.layers  # one layer, with one direction
same = np.allclose(read(gated_step, cell, x).data, gru(x).data, atol=1e-6)
print("Ours equals nn.GRU:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# **Predict.** Take one feature, with $z = 3/4$ at every step and $n = \tanh x$. The state starts at
# 0, and the inputs are 20, 0 and 0. What are the three states?
#
# <details><summary>Answer</summary>
#
# Since $\tanh 20$ is almost exactly 1, the first state is $1/4$. After that $n = 0$, and each step
# keeps three quarters of the state: $3/16$, then $9/64$.
#
# </details>

# %%
cell = nn.GRUCell(1, 1)
for parameter in cell.parameters():
    parameter.data[:] = 0
cell.weight_x.data[0, 2] = 1  # n = tanh(x)
cell.bias_x.data[1] = np.log(3)  # z = sigmoid(ln 3) = 3/4

states = read(gated_step, cell, Tensor([[[20], [0], [0]]])).data.ravel()
print(states)

# %% tags=["claims"]
assert np.allclose(states, [1 / 4, 3 / 16, 9 / 64])

# %% [markdown]
# ## Who chased whom?
#
# Each sentence is "ANIMAL chased ANIMAL", followed by 40 random words such as "up" and "round".
# From the last hidden state, a linear layer has to name the animal that chased. This is
# *classification*, with one class for each of four animals. The layer gives each class a score,
# called a *logit*, and a softmax turns the logits into probabilities.
#
# The loss is the *cross-entropy*: $-\ln p$, where $p$ is the probability of the right class
# (`torch.nn.functional.cross_entropy`). It is 0 for a model that is sure and right, and
# $\ln 4 = 1.39$ for one that guesses. We also measure the *accuracy*, the share of examples in
# which the right class has the largest logit.
#
# The optimizer is Adam, from lesson 1. We add 3 to the update gate's bias, so that $z$ starts near
# 0.95. The GRU then keeps its state unless training teaches it otherwise.


# %%
def chases(rng, batch):
    animals = rng.permuted(np.tile(np.arange(4), (batch, 1)), axis=1)
    rest = rng.integers(5, 10, (batch, 40))
    ids = np.column_stack([animals[:, 0], np.full(batch, 4), animals[:, 1], rest])
    return ids, animals[:, 0]


def train(step):
    minirc.seed(0)
    words, cell, head = nn.Embedding(10, 8), nn.GRUCell(8, 16), nn.Linear(16, 4)
    cell.bias_x.data[16:32] += 3
    optimizer = optim.Adam([*words.parameters(), *cell.parameters(), *head.parameters()], lr=0.02)

    def model(ids):
        return head(read(step, cell, words(ids))[:, -1])  # logits, (B, 4)

    rng, losses = np.random.default_rng(0), []
    for _ in range(120):
        ids, chaser = chases(rng, 32)
        loss = nn.cross_entropy(model(ids), chaser)  # the forward pass
        optimizer.zero_grad()  # gradients accumulate, so clear the last step's
        loss.backward()  # backpropagation
        optimizer.step()  # update every parameter
        losses.append(loss.item())

    ids, chaser = chases(rng, 400)
    accuracy = (model(ids).data.argmax(axis=1) == chaser).mean()
    print(f"accuracy on new sentences: {accuracy:.0%}")
    return losses, accuracy


gated_losses, accuracy = train(gated_step)

# %% tags=["claims"]
assert accuracy > 0.95

# %% [markdown]
# So the GRU uses word order. A model that ignored it could only pick one of the two animals in the
# sentence, for an accuracy of 50%. The learning rate matters here: at 0.002, 120 steps are too few,
# and the GRU is hardly better than a guess.
#
# ## Break it: no gates
#
# Now replace the GRU's step with the plain RNN's. It uses only the candidate's matrices.
#
# **Predict.** Will its accuracy be about 100%, 50% or 25%?
#
# <details><summary>Answer</summary>
#
# About 25%, the same as a random guess. Both animals are at least 40 steps before the end, where
# almost no gradient arrives. So it does not even learn which two animals are in the sentence.
#
# </details>


# %%
def plain_step(cell, x, h):
    candidate = slice(2 * cell.hidden_size, None)
    return (x @ cell.weight_x[:, candidate] + h @ cell.weight_h[:, candidate]).tanh()


plain_losses, accuracy = train(plain_step)

axes = new_plot(xlabel="training step", ylabel="cross-entropy")
axes.plot(gated_losses, label="GRU")
axes.plot(plain_losses, label="plain RNN")
axes.legend()
show(axes, "04-losses")

# %% tags=["claims"]
assert accuracy < 0.4
assert abs(np.mean(plain_losses[-20:]) - np.log(4)) < 0.1

# %% [markdown]
# The plain RNN's loss stays near $\ln 4$. To see why, we take an untrained cell and compute the
# gradient of its last state with respect to each word. The vertical axis is logarithmic, so a
# constant factor for each step gives a straight line.

# %%
axes = new_plot(yscale="log", xlabel="words before the last", ylabel="norm of the gradient")
norms = {}
for name, step, bias in [
    ("GRU, z near 0.95", gated_step, 3),
    ("GRU, z near 0.5", gated_step, 0),
    ("plain RNN", plain_step, 0),
]:
    minirc.seed(0)
    cell = nn.GRUCell(8, 16).astype(np.float64)
    cell.bias_x.data[16:32] += bias
    x = Tensor(np.random.default_rng(0).normal(size=(20, 43, 8)), requires_grad=True)
    read(step, cell, x)[:, -1].sum().backward()
    norms[name] = np.linalg.norm(x.grad, axis=2).mean(axis=0)[::-1]
    axes.plot(norms[name], label=name)
axes.legend()
show(axes, "04-gradients")

# %% tags=["claims"]
assert norms["plain RNN"][-1] < norms["GRU, z near 0.5"][-1] < 1e-3 * norms["GRU, z near 0.95"][-1]
assert norms["plain RNN"][40] < 1e-10
assert 0.003 < norms["GRU, z near 0.95"][40] < 0.03

# %% [markdown]
# Forty words back, the plain RNN's gradient is below $10^{-10}$, and that of the GRU with $z$ near
# 0.95 is about $10^{-2}$. With $z$ near 0.5, the GRU's gradient vanishes too, only more slowly. So
# the gate helps most while it is near 1. Attention has no such problem, as it reaches any word in
# one step. The next lessons use both: a GRU for word order, and attention for distant words.
#
# ## Break it: no mask
#
# So far, a word's state depends only on that word and those before it. A *bidirectional* GRU, or
# biGRU, runs a second cell from the last word to the first. At each word it *concatenates* the two
# states, which means putting them end to end, to give $2H$ features.
#
# As in lesson 3, the short texts of a batch are filled up with padding, and a mask is True at the
# real words. At a masked position, a GRU leaves its state unchanged. (PyTorch's GRU takes no mask,
# and does the same with `pack_padded_sequence`.)
#
# **Predict.** Without the mask, which half of a real word's output does padding at the end change?
#
# <details><summary>Answer</summary>
#
# The backward half. That cell reads the padding first, and its biases change the state even when
# the input is zeros. The forward cell has finished the real words before it reaches the padding.
#
# </details>

# %%
gru, text = nn.GRU(8, 16, bidirectional=True), embedding([[0, 4, 1]])
padded = concatenate([text, np.zeros((1, 4, 8), np.float32)], axis=1)
changes = {}
for name, mask in [("no mask", np.full((1, 7), True)), ("mask", np.arange(7)[None] < 3)]:
    change = abs(gru(padded, mask).data[:, :3] - gru(text).data)
    changes[name] = forward, backward = change[..., :16].max(), change[..., 16:].max()
    print(f"{name:>7}: the forward half changes by {forward:.3f}, the backward by {backward:.3f}")

# %% tags=["claims"]
assert max(changes["no mask"][0], *changes["mask"]) < 1e-6
assert changes["no mask"][1] > 0.01

# %% [markdown]
# ## A vector from the spelling
#
# Now for out-of-vocabulary words. You have never seen "glorping", but you can guess from its ending
# that it is a verb. To give a model the same clue, embed each character as a vector $c_i$ of C
# features. A useful piece such as "ing" is a few characters long, so take a window of three
# characters, with one matrix for each position in the window:
#
# $$u_i = c_{i-1} W_0 + c_i W_1 + c_{i+1} W_2 + b \qquad y = \max_i u_i$$
#
# Applying the same matrices at every position $i$ is a *convolution* (`torch.nn.Conv1d`). It finds
# a piece wherever that is in the word. Each of the F features of $u_i$ is computed by one *filter*,
# which detects one piece. *Max-pooling* keeps each filter's largest output, and so gives F numbers
# for a word of any length. The whole layer is a *convolutional neural network* (CNN) over
# characters, or *char-CNN*.
#
# We set three filters ourselves, without training. Each letter's vector is *one-hot*: it has one
# feature for each letter of the alphabet, and all are 0 except its own, which is 1. The filters
# count how many of a window's three letters match "ing", "ion" and "pre", position by position.
#
# **Predict.** What does "reading" score on each of the three filters?
#
# <details><summary>Answer</summary>
#
# It scores 3, 1 and 2. The window "ing" matches all of the first filter, and the "i" of the second.
# The word's first window is padding, "r" and "e", which matches the last two letters of "pre".
#
# </details>


# %%
def spell(cnn, letters):
    c = cnn.embedding(letters)  # (L, C), for L letters
    blank = np.zeros((1, c.shape[1]), c.dtype)
    c = concatenate([blank, c, blank])  # padding, so that the first and last letter have windows
    u = c[:-2] @ cnn.weight[0] + c[1:-1] @ cnn.weight[1] + c[2:] @ cnn.weight[2] + cnn.bias
    return u.max(axis=0)  # (L, F) to (F,)


def letters(word):
    return [ord(letter) - ord("a") + 1 for letter in word]  # 0 is kept for padding


cnn = nn.CharCNN(27, char_dim=27, filters=3, width=3)
same = np.allclose(spell(cnn, letters("fox")).data, cnn([letters("fox")]).data[0], atol=1e-6)
print("Ours equals nn.CharCNN:", same)

pieces, words = ["ing", "ion", "pre"], ["reading", "glorping", "attention", "pretrain", "cat"]
cnn.embedding.weight.data[:], cnn.weight.data[:], cnn.bias.data[:] = np.eye(27), 0, 0
for number, piece in enumerate(pieces):
    cnn.weight.data[[0, 1, 2], letters(piece), number] = 1

vectors = np.array([spell(cnn, letters(word)).data for word in words])
print("reading", vectors[0])
figure = heat_map(vectors, words, pieces, "The char-CNN's output", "matching letters")
figure.axes[0].set(xlabel="filter", ylabel="word")
figure.axes[0].tick_params(rotation=0)
show(figure, "04-filters")

# %% tags=["claims"]
assert same
assert vectors[0].tolist() == [3, 1, 2]
assert vectors[1, 0] == 3

# %% [markdown]
# "glorping" gets the full score on the "ing" filter, as "reading" does. In a real model the filters
# are learned. Their output is concatenated with the word's embedding, and the result goes into a
# biGRU.
#
# ## Exercises
#
# Write each answer in its own cell, and run the cell to have it checked.
#
# `derive_embedding`: write the backward function of the embedding's table lookup. A word may occur
# several times in a batch, or not at all.


# %%
@primitive
def embedding(table: Array, *, ids: Array) -> tuple[Array, Backward]:
    """The table (words, features) and ids (batch, length) give (batch, length, features)."""

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return table[ids], backward


exercises.check("derive_embedding")

# %% [markdown]
# `derive_max_pool`: write the backward function of max-pooling. Where several entries tie for the
# maximum, divide the gradient among them or give it to one of them. Do not give all of it to each.


# %%
@primitive
def max_pool(x: Array) -> tuple[Array, Backward]:
    """The largest value of each feature: (batch, length, features) to (batch, features)."""
    y = x.max(axis=1)

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return y, backward


exercises.check("derive_max_pool")

# %% [markdown]
# `debug_bigru`: this biGRU gives a sentence different states when it is alone and when it shares a
# batch with a longer sentence. Fix it.


# %%
def bigru(x: Tensor, mask: Mask, left: nn.GRUCell, right: nn.GRUCell) -> Tensor:
    """x (B, T, D) to [state from the left; state from the right], (B, T, 2H), and 0 at padding."""
    times = list(range(x.shape[1]))
    states = concatenate([run(left, x, mask, times), run(right, x, mask, times[::-1])], axis=-1)
    return where(mask[:, :, None], states, 0)


def run(cell: nn.GRUCell, x: Tensor, mask: Mask, times: list[int]) -> Tensor:
    h, states = Tensor(np.zeros((len(x), cell.hidden_size))), {}
    for t in times:
        h = cell(x[:, t], h)
        states[t] = h
    return stack([states[t] for t in sorted(times)], axis=1)


exercises.check("debug_bigru")

# %% [markdown]
# `derive_gru_step`, if you have time: write the backward function of one GRU step. The old state is
# used four times, and its gradient is the sum over those uses.


# %%
@primitive
def gru_step(x: Array, h: Array, w: Array, u: Array) -> tuple[Array, Backward]:
    """The next state, from x (B, D), h (B, H), and the gates' matrices w (3, D, H), u (3, H, H)."""
    r = 1 / (1 + np.exp(-(x @ w[0] + h @ u[0])))  # reset gate
    z = 1 / (1 + np.exp(-(x @ w[1] + h @ u[1])))  # update gate
    recalled = h @ u[2]
    n = np.tanh(x @ w[2] + r * recalled)  # candidate

    def backward(grad: Array) -> tuple[Array, Array, Array, Array]:
        raise NotImplementedError  # your code here

    return (1 - z) * n + z * h, backward


exercises.check("derive_gru_step")

# %% [markdown]
# ## To discuss
#
# 1. If $z$ near 1 is so good for the gradient, why not set it to 1 for every word?
# 2. Attention computes the outputs of all positions in parallel, in a few matrix products. Why can
#    a GRU not do the same?
# 3. Find two different words that a char-CNN with a window of one character can never tell apart.
#    What does a window of three add?
#
# ## Further reading
#
# - Cho et al. (2014), *Learning Phrase Representations using RNN Encoder–Decoder for Statistical
#   Machine Translation*. The paper that introduced the GRU.
# - Pascanu, Mikolov and Bengio (2013), *On the Difficulty of Training Recurrent Neural Networks*.
#   Our product of factors for a state of many features, and what to do when the product grows too
#   large.
# - Kim, Jernite, Sontag and Rush (2016), *Character-Aware Neural Language Models*. A char-CNN, and
#   the similar words that it finds for out-of-vocabulary ones.
