# %% [markdown]
# # 5. From Bahdanau's decoder to attention
#
# Attention was invented to fix one weakness of RNNs that translate. In this lesson you build such a
# translation model, watch it fail, and derive the fix that Bahdanau, Cho and Bengio published
# in 2015. You then find the queries, keys and values of lesson 3 inside it. It follows lessons 3
# and 4.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Mask, Tensor, concatenate, nn, optim, softmax, stack
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# In lesson 4, a GRU remembered one animal for forty words. To translate, it has to remember a whole
# sentence. Translation is a *sequence-to-sequence* task: it turns one sequence, the *source*, into
# another, the *target*. We use a simpler task of that kind, which is to reverse a string of
# letters. It is quick to learn, and we know which source letter each target letter should come
# from.
#
# The usual model for such a task is an *encoder-decoder*. The *encoder*, here a biGRU, reads the
# source and gives a hidden state $h_j$ for each of its letters. Together, these states are called
# the *memory*. The *decoder*, a second GRU with the state $s$, writes the target one letter at a
# time. It is *autoregressive*: each output depends on the outputs before it. At step $i$ it gets
# the previous letter, $y_{i-1}$, and a *context vector* $c_i$ with information about the source:
#
# $$s_i = \mathrm{GRU}([y_{i-1}; c_i], \; s_{i-1}) \qquad
# \text{logits}_i = [s_i; c_i; y_{i-1}] \, W + b$$
#
# Square brackets concatenate vectors, and there is one logit for each letter of the alphabet. The
# first step has no previous letter, so $y_0$ is a special *start symbol*. The first state $s_0$ is
# computed from $h_1$. It remains to choose how $c_i$ is computed, so the class below takes that
# layer as an argument, `context`.
#
# As with PyTorch's `torch.nn.Module`, a subclass of `nn.Module` creates its layers in `__init__`
# and computes in `forward`. In the shapes, B is the number of strings in a batch, M the length of
# the source and N that of the target. D is the size of an encoder state, H that of the decoder's
# state, and V that of the vocabulary.

# %%
LETTERS = "^abcdefghijklmnop"  # "^" is the start symbol
V, D, H = len(LETTERS), 32, 32


class Decoder(nn.Module):
    def __init__(self, context):
        self.embedding = nn.Embedding(V, H)
        self.first_state = nn.Linear(D, H)
        self.context = context
        self.cell = nn.GRUCell(H + D, H)
        self.output = nn.Linear(H + D + H, V)

    def forward(self, previous, memory):
        """Logits (B, N, V) for the letter after each of `previous`, and any attention weights."""
        s = self.first_state(memory[:, 0]).tanh()  # (B, H)
        outputs, all_weights = [], []
        for letter in previous.T:
            y = self.embedding(letter)  # (B, H)
            c, weights = self.context(s, memory)  # (B, D)
            s = self.cell(concatenate([y, c], axis=-1), s)  # (B, H)
            outputs.append(concatenate([s, c, y], axis=-1))
            all_weights.append(weights)
        return self.output(stack(outputs, axis=1)), all_weights


class EncoderDecoder(nn.Module):
    def __init__(self, context):
        self.embedding = nn.Embedding(V, 16)
        self.encoder = nn.GRU(16, D // 2, bidirectional=True)
        self.decoder = Decoder(context)

    def forward(self, source, previous):
        return self.decoder(previous, self.encoder(self.embedding(source)))


# %% [markdown]
# The first encoder-decoders used the same *fixed context* at every step: the encoder's final state.
# Our encoder has two final states, since one of its cells ends at the last letter and the other at
# the first. We concatenate them.
#
# In training, the decoder is given the correct previous letter, whatever it would have written
# itself. This is *teacher forcing*. It keeps one early mistake from spoiling the rest of the
# example.
#
# Using a trained model is called *inference*. The target is then unknown, so `decode` takes the
# most probable letter at each step and gives it back to the decoder. This is *greedy decoding*. We
# tell it how many letters to write, whereas a real translation model learns to write an end symbol.
#
# Two lines of the training loop are new. One is a *learning-rate schedule*, which lowers the
# learning rate towards the end. The other is for *exploding gradients*: if the factors of lesson 4
# are larger than 1, their product becomes huge. *Gradient clipping* scales the gradient down
# whenever its norm is above a limit (`torch.nn.utils.clip_grad_norm_`).
#
# A GRU written in Tensor operations is slow, since each letter takes about twenty small operations.
# Inside `with minirc.fast():`, or in a function decorated with `@minirc.fast()`, minirc runs a
# faster form of the GRU, which gives the same numbers up to rounding. Lesson 23 shows how that
# works, but you do not need it here.


# %%
class FixedContext(nn.Module):
    def forward(self, s, memory):
        return concatenate([memory[:, -1, : D // 2], memory[:, 0, D // 2 :]], axis=-1), None


def strings(rng, count, length):
    """Random strings in which no letter comes twice, as numbers: (count, length)."""
    return rng.permuted(np.tile(np.arange(1, V), (count, 1)), axis=1)[:, :length]


@minirc.fast()
def train(context_class):
    minirc.seed(0)
    model, rng = EncoderDecoder(context_class()), np.random.default_rng(0)
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    for step in range(500):
        optimizer.lr = 0.01 * min(1, (500 - step) / 200)  # falls to 0 over the last 200 steps
        source = strings(rng, 32, length=rng.integers(2, 13))
        target = source[:, ::-1]
        previous = np.pad(target[:, :-1], [(0, 0), (1, 0)])  # teacher forcing: "^", then the target
        loss = nn.cross_entropy(model(source, previous)[0], target)
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 1.0)
        optimizer.step()
    return model


def decode(model, source):
    written = np.zeros((len(source), 1), int)  # "^"
    with minirc.no_grad():  # inference needs no backward pass, so record no graph
        for _ in range(source.shape[1]):
            logits, weights = model(source, written)
            written = np.column_stack([written, logits.data[:, -1].argmax(axis=1)])
    return written[:, 1:], weights


def accuracies(model):
    """For each length, the share of new strings that are reversed with no mistake."""
    for text in ("face", "blackmopfigh"):
        written, _ = decode(model, np.array([[LETTERS.index(letter) for letter in text]]))
        print(f"{text}: output {''.join(LETTERS[i] for i in written[0])}, target {text[::-1]}")
    sources = [strings(np.random.default_rng(1), 100, n) for n in range(2, 13, 2)]
    return {x.shape[1]: (decode(model, x)[0] == x[:, ::-1]).all(axis=1).mean() for x in sources}


# %% [markdown]
# **Predict.** The training strings have 2 to 12 letters, and each length is equally common. Will
# the model do equally well on all those lengths?
#
# <details><summary>Answer</summary>
#
# No. It reverses short strings, and almost no long ones. The context vector has 32 numbers however
# long the source is, so the longer the source, the less room there is for each letter.
#
# </details>

# %%
results = {"fixed context": accuracies(train(FixedContext))}
print(*(f"{n} letters: {share:.0%}" for n, share in results["fixed context"].items()), sep="\n")

# %% tags=["claims"]
assert results["fixed context"][12] < 0.2 < 0.9 < results["fixed context"][2]

# %% [markdown]
# ## Attending to the source
#
# The fixed context is a *bottleneck*: everything about the source has to pass through one small
# vector. The encoder computed a state for every letter, and the decoder used only the first and the
# last. It would be better to let the decoder select the state that it needs at each step. Three
# questions lead to the equations.
#
# **Which state does it need?** That depends on how much it has written, which is recorded in
# $s_{i-1}$. So we score each $h_j$ against $s_{i-1}$. The two come from different networks, and
# need not even have the same size, so the score is itself a small network. It maps both to one
# size, adds them, applies a tanh, and reduces the result to one number with a learned vector $v$.
# Because of the addition, this is called *additive attention*.
#
# $$e_{ij} = v \cdot \tanh(h_j W_1 + s_{i-1} W_2)$$
#
# **How does it select?** If it took only the $j$ with the best score, it could not learn. A small
# change to the scores would change nothing, so their gradient would be 0. A softmax gives weights
# that change smoothly with the scores.
#
# $$\alpha_{ij} = \frac{\exp e_{ij}}{\sum_k \exp e_{ik}}$$
#
# **What does it get?** The context vector is the weighted sum of the encoder's states. If one
# weight is near 1, the sum is almost equal to that one state.
#
# $$c_i = \sum_j \alpha_{ij} h_j$$
#
# ![One decoder step: the old state attends to the memory, and a GRU makes the new
# state](diagram:bahdanau_decoder)
#
# The diagram shows one step of the decoder. Its new state $s_i$ is used for the scores of the next
# step. Here is the attention in Tensor operations. We check it by giving our decoder's parameters
# to minirc's `nn.BahdanauDecoder`. PyTorch has no layer for additive attention.


# %%
class Additive(nn.Module):
    def __init__(self):
        self.W1 = nn.Linear(D, H, bias=False)
        self.W2 = nn.Linear(H, H, bias=False)
        self.v = nn.Parameter(nn.Linear(H, 1).weight.data[:, 0])  # (H,), small and random

    def scores(self, s, memory):
        return (self.W1(memory) + self.W2(s)[:, None, :]).tanh() @ self.v  # (B, M, H) to (B, M)

    def forward(self, s, memory):
        weights = softmax(self.scores(s, memory))  # (B, M)
        return (weights[:, :, None] * memory).sum(axis=1), weights  # (B, D)


ours, library = Decoder(Additive()), nn.BahdanauDecoder(V, D, H)
for copy, original in zip(library.parameters(), ours.parameters(), strict=True):
    copy.data[:] = original.data
memory = Tensor(np.random.default_rng(0).normal(size=(2, 5, D)).astype(np.float32))
previous = np.array([[0, 3, 1], [0, 2, 2]])
same = np.allclose(ours(previous, memory)[0].data, library(previous, memory)[0].data, atol=1e-5)
print("Ours equals nn.BahdanauDecoder:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# ## The model learns an alignment
#
# We train again, with the same data, sizes and number of steps. The loss still depends only on the
# letters that are written. Nothing tells the model which source position to attend to. The matrix
# of all the weights $\alpha_{ij}$ is called the *alignment* between the target and the source.
#
# **Predict.** Draw the alignment for a string of twelve letters, with a row for each letter written
# and a column for each letter of the source. Where are the large weights?
#
# <details><summary>Answer</summary>
#
# Near the diagonal from the top right to the bottom left, since the first letter written is the
# last letter of the source. They may be one position to the side of it, because an encoder state
# also has information about its neighbours.
#
# </details>


# %%
def show_alignment(model, text, title, name):
    written, weights = decode(model, np.array([[LETTERS.index(letter) for letter in text]]))
    alignment, rows = concatenate(weights).data, [LETTERS[i] for i in written[0]]
    figure = heat_map(alignment, rows, list(text), title)
    figure.axes[0].set(xlabel="source letter", ylabel="letter written")
    figure.axes[0].tick_params(rotation=0)
    show(figure, name)
    return alignment


model = train(Additive)
results["attention"] = accuracies(model)
print(f"12 letters: {results['attention'][12]:.0%}")
alignment = show_alignment(model, "blackmopfigh", "The learned alignment", "05-alignment")

# %% tags=["claims"]
assert results["attention"][12] > 0.6
assert np.mean(abs(alignment.argmax(axis=1) - np.arange(12)[::-1]) <= 1) > 0.8

# %% [markdown]
# The alignment appears because attending to the right part of the source lowers the loss. As in
# lesson 3, gradient descent raises the score of any state that would have helped.
#
# ## Break it: no tanh
#
# The tanh may look unimportant. Without it, the score is
# $v \cdot (h_j W_1) + v \cdot (s_{i-1} W_2)$, which still depends on both states.
#
# **Predict.** What does the alignment look like now?
#
# <details><summary>Answer</summary>
#
# Every row is the same. The second term does not depend on $j$. So it multiplies every
# $\exp e_{ij}$ of a row by the same factor, which cancels in the softmax. The decoder's state has
# no effect on the weights, and $c_i$ is a fixed context again.
#
# </details>


# %%
class NoTanh(Additive):
    def scores(self, s, memory):
        return (self.W1(memory) + self.W2(s)[:, None, :]) @ self.v


broken = train(NoTanh)
results["no tanh"] = accuracies(broken)
alignment = show_alignment(broken, "blackmopfigh", "Without the tanh", "05-no-tanh")

axes = new_plot(xlabel="letters in the source", ylabel="share reversed with no mistake")
for name, shares in results.items():
    axes.plot(list(shares), list(shares.values()), marker="o", label=name)
axes.legend()
show(axes, "05-lengths")

# %% tags=["claims"]
assert results["no tanh"][12] < 0.2
assert np.allclose(alignment, alignment[0], atol=1e-4)

# %% [markdown]
# Without the tanh, long strings fail as they did with the fixed context. Bahdanau and his
# colleagues published a plot like this one for translation from English to French. Their model with
# a fixed context got much worse on long sentences, and their model with attention did not.
#
# Our result holds with another seed, but not at every learning rate. At 0.001, attention still
# leads, but 500 steps are too few for it to reverse twelve letters. At 0.1, it does worse than the
# fixed context.
#
# ## Queries, keys and values
#
# A score has to combine its two inputs, so that the best $h_j$ changes with $s_{i-1}$. A tanh of
# their sum is one way. A dot product is a cheaper one, called *multiplicative* or *dot-product
# attention* (Luong, Pham and Manning, 2015):
#
# $$e_{ij} = (s_{i-1} W_2) \cdot (h_j W_1)$$
#
# This is the attention of lesson 3, with other names for the parts.
#
# | In the decoder | In lesson 3 | What it is for |
# | --- | --- | --- |
# | $s_{i-1} W_2$ | query | describes what the decoder needs |
# | $h_j W_1$ | key | describes what a source position contains |
# | $h_j$ | value | goes into the weighted sum |


# %%
class Product(Additive):
    def scores(self, s, memory):
        return (self.W1(memory) * self.W2(s)[:, None, :]).sum(axis=-1)


layer, s = Product(), memory[:, 0]  # any (B, H) array will do as a state
output, _ = nn.dot_product_attention(layer.W2(s)[:, None, :], layer.W1(memory), memory)
same = np.allclose(layer(s, memory)[0].data, output.data[:, 0], atol=1e-5)
print("With this score, ours equals nn.dot_product_attention:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# Two differences remain. In lesson 3's self-attention, the queries and keys came from one sequence.
# Here they come from two, so this is cross-attention. And the decoder has to compute its queries
# one at a time, since each depends on the step before. In lesson 6 both texts are given in advance,
# so all the queries can be computed in parallel.
#
# ## Exercises
#
# `debug_cross_attention`: each of our batches had strings of one length, but real batches are
# padded. In this layer one text, the `context`, attends to another, the `question`. Its outputs are
# too small wherever the question is padded. Fix it, and run the cell to have it checked.


# %%
def attention(context: Tensor, question: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """Each context word gets an average of the question words that the mask (B, M) keeps."""
    scores = context @ question.mT  # (B, N, M)
    weights = softmax(scores) * mask[:, None, :]
    return weights @ question, weights


exercises.check("debug_cross_attention")

# %% [markdown]
# ## To discuss
#
# 1. Would a fixed context of 320 numbers remove the bottleneck? What can attention do that no
#    vector of a fixed size can?
# 2. With teacher forcing, the decoder never sees its own mistakes in training. What may happen
#    after its first mistake at inference?
# 3. Count the scores needed to write N letters from a source of M letters. What does attention
#    cost, compared with the fixed context?
#
# ## Further reading
#
# - Bahdanau, Cho and Bengio (2015), *Neural Machine Translation by Jointly Learning to Align and
#   Translate*. Section 3 is this lesson's model, and Figures 2 and 3 are our plots for real
#   sentences.
# - Sutskever, Vinyals and Le (2014), *Sequence to Sequence Learning with Neural Networks*. How well
#   a fixed context can do, and why it helped to reverse the source.
# - Luong, Pham and Manning (2015), *Effective Approaches to Attention-based Neural Machine
#   Translation*. It compares three kinds of score.
