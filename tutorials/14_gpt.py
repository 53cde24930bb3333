# %% [markdown]
# # 14. A GPT from scratch
#
# A *language model* reads some text, and gives a probability to every token that could come next.
# In this lesson you reduce the transformer to such a model, train it on a small language, and
# generate text with it. The design is that of GPT-2 (Radford et al., 2019), only smaller. GPT
# stands for *generative pretrained transformer*. It follows lesson 13.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Array, Backward, nn, optim, primitive
from minirc.course import dates, exercises
from minirc.course.lessons import new_plot, show
from minirc.lm import LanguageModel

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# Lesson 13's transformer learns from *pairs* of a source and its target. It can do only the task
# for which somebody made the pairs. Here we train it briefly on dates, and give it the start of a
# story.

# %%
start = "fox met owl, and owl gave"
print(start, "->", *dates.translate(dates.train_dates(steps=150), [start]))

# %% [markdown]
# Most text comes without a target. We want to learn from plain text, such as these stories. Each
# has two animals and a gift, all drawn at random.

# %%
ANIMALS = ["fox", "owl", "hare", "toad", "crow", "mole", "deer", "swan"]
GIFTS = ["acorns", "berries", "plums", "nuts"]
STORY = "{0} met {1}, and {1} gave {2} to {0}.\n"


def story(rng):
    return STORY.format(*rng.choice(ANIMALS, 2, replace=False), rng.choice(GIFTS))


rng = np.random.default_rng(0)
stories = [story(rng) for _ in range(2000)]
ALPHABET = "".join(sorted(set("".join(stories))))  # the line break comes first, and gets id 0
V, D, CONTEXT = len(ALPHABET), 48, max(map(len, stories))
print(*stories[:3], sep="")

# %% [markdown]
# ## Next-token prediction
#
# The probability of a whole text is that of its first token, times that of the second given the
# first, and so on:
#
# $$p(x_1, \dots, x_N) = \prod_t p(x_t \mid x_1, \dots, x_{t-1})$$
#
# This is the *chain rule of probability*, and it holds for any text. An *autoregressive* language
# model computes one factor at each position. Take minus the logarithm, and the product becomes a
# sum of the terms $-\ln p(x_t \mid \dots)$, the *negative log-likelihood*. The mean of these terms
# is lesson 13's cross-entropy.
#
# So to make the text likely, we train on *next-token prediction*: the input is the text, and the
# target is the same text, shifted by one position. Nobody has to label anything, so this is called
# *self-supervised* learning.
#
# Our tokenizer again makes a token of each character. A line break stands before each story as the
# start token, so that the first letter is predicted too. The targets of short stories are padded
# with -1, and the loss is told to ignore those.
#
# **Predict.** Can the loss on these stories go down to 0?
#
# <details><summary>Answer</summary>
#
# No. No model can know which animals and gift will be drawn. There are $8 \times 7 \times 4 = 224$
# equally likely stories, so the terms of a story add up to at least $\ln 224 = 5.4$ on average.
# Over about 44 characters, that is 0.12 for each. This lowest possible loss is the *entropy* of the
# text. A loss that stays below it proves leakage.
#
# </details>


# %%
def as_ids(texts):
    """The inputs and the targets, both (B, CONTEXT)."""
    ids = np.full((len(texts), CONTEXT + 1), -1)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text) + 1] = [ALPHABET.index(c) for c in "\n" + text]
    return ids[:, :-1].clip(0), ids[:, 1:]


entropy = np.log(224) / np.mean([len(text) for text in stories])
inputs, targets = as_ids(stories)
real = targets >= 0
counts = np.zeros((V, V))
np.add.at(counts, (inputs[real], targets[real]), 1)  # how often each character follows each
table = counts / counts.sum(axis=1, keepdims=True)
bigram = -np.log(table[inputs[real], targets[real]]).mean()
for name, loss in [("uniform guess", np.log(V)), ("bigram model", bigram), ("entropy", entropy)]:
    print(f"{name:>13}: loss {loss:.2f}, perplexity {np.exp(loss):5.2f}")

# %% tags=["claims"]
assert len(set(stories)) == 224
assert round(entropy, 2) == 0.12
assert entropy < bigram < np.log(V)

# %% [markdown]
# Papers often report $e^{\text{loss}}$, the *perplexity*. A model with a perplexity of $k$ is as
# uncertain as if it chose evenly among $k$ tokens. So a uniform guess has the size of the
# vocabulary as its perplexity. Lesson 16 says more about it.
#
# The table of how often each character follows each other one is a *bigram model*, and it is our
# baseline. To beat it, a model has to use more than the last character. To reach the entropy, it
# has to use the names at the start of the story.
#
# ## A decoder-only transformer
#
# With no source, there is no encoder and no cross-attention. Such a model is called *decoder-only*.
# Its block has two sublayers: causal self-attention and the MLP. GPT-2 differs from lesson 13's
# decoder in four more ways.
#
# **Pre-norm.** Lesson 13's post-norm block computed $\mathrm{LayerNorm}(x + f(x))$. There, even the
# gradient that takes the residual connections passes through every layer norm. A *pre-norm* block
# normalizes only the sublayer's input, which makes deep models easier to train:
#
# $$x \leftarrow x + \mathrm{attention}(\mathrm{LayerNorm}(x))$$
#
# $$x \leftarrow x + \mathrm{MLP}(\mathrm{LayerNorm}(x))$$
#
# So $x$ is one running sum, called the *residual stream*. It starts as the embeddings. Each
# sublayer reads from it, and adds its result to it. One more layer norm follows the last block. In
# the transformer layers of minirc and PyTorch, `norm_first=True` chooses pre-norm.
#
# **Learned positional embeddings.** The sinusoidal encoding is replaced by a table of parameters,
# with a row for each position. The number of rows is the *context length*: the most tokens that the
# model can read at once.
#
# **GELU.** The MLP's activation function is *GELU*, a smooth form of ReLU whose gradient is not 0
# for inputs a little below 0. GPT-2 approximates it with a tanh, which in PyTorch is
# `torch.nn.GELU(approximate="tanh")`.
#
# **Weight tying.** The embedding matrix $E$ is used a second time, as the output layer. A token's
# logit is the dot product of the normalized stream with that token's row of $E$. So the logits are
# $\mathrm{LayerNorm}(x) \, E^\top$, and the model needs no separate output matrix. This is *weight
# tying*.
#
# ![The residual stream runs down through each block. Attention and the MLP each read it through a
# layer norm, and add their result to it](diagram:pre_norm_gpt)
#
# minirc's model is `nn.GPT`, and we compare ours with it. PyTorch itself has no GPT. The
# *transformers* library, which holds published models for PyTorch, calls it `GPT2LMHeadModel`.


# %%
class Block(nn.Module):
    def __init__(self):
        self.attention = nn.MultiheadAttention(D, 4)
        self.mlp = nn.FeedForward(D, activation="gelu_tanh")
        self.norms = [nn.LayerNorm(D), nn.LayerNorm(D)]

    def forward(self, x):
        x = x + self.attention(self.norms[0](x), causal=True)[0]
        return x + self.mlp(self.norms[1](x))


class GPT(nn.Module):
    def __init__(self):
        self.tokens = nn.Parameter(0.1 * minirc.randn(V, D).data)  # E; small, as it makes logits
        self.positions = nn.Parameter(0.1 * minirc.randn(CONTEXT, D).data)
        self.blocks = [Block(), Block()]
        self.norm = nn.LayerNorm(D)

    def forward(self, ids):
        x = self.tokens[ids] + self.positions[: ids.shape[1]]  # (B, N, D)
        for block in self.blocks:
            x = block(x)
        return self.norm(x) @ self.tokens.T  # (B, N, V)


ours, library = GPT(), nn.GPT(V, D, heads=4, num_layers=2, context=CONTEXT)
for copy, original in zip(library.parameters(), ours.parameters(), strict=True):
    copy.data[:] = original.data
same = np.allclose(ours(inputs[:4]).data, library(inputs[:4]).data, atol=1e-4)
print("Ours equals nn.GPT:", same)
print(f"It has {sum(p.size for p in ours.parameters()):,} parameters.")

# %% tags=["claims"]
assert same

# %% [markdown]
# ## Training
#
# We train with teacher forcing, as in lesson 13. Because of the causal mask, one pass over a story
# makes a prediction at each of its positions, and all of them count in the loss.


# %%
def train(steps, examples=as_ids):
    minirc.seed(0)
    model, rng, losses = GPT(), np.random.default_rng(0), []
    optimizer = optim.Adam(model.parameters())
    for step in range(steps):
        inputs, targets = examples([story(rng) for _ in range(16)])
        loss = nn.cross_entropy(model(inputs), targets, ignore_index=-1)
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 1.0)
        optimizer.lr = 0.007 * min(1, (step + 1) / 30, (steps - step) / (0.4 * steps))
        optimizer.step()
        losses.append(loss.item())
    return model, losses


model, losses = train(700)
axes = new_plot(xlabel="step", ylabel="mean loss per character", yscale="log")
axes.plot(losses, label="GPT", linewidth=1)
axes.axhline(bigram, color="C1", linestyle="--", label="bigram model")
axes.axhline(entropy, color="C2", linestyle="--", label="entropy")
axes.legend()
show(axes, "14-losses")

# %% tags=["claims"]
assert 0.97 * entropy < np.mean(losses[-50:]) < 1.2 * entropy

# %% [markdown]
# The model soon beats the bigram model, and ends close to the entropy. It does so with another seed
# too, and with a learning rate ten times smaller or larger.
#
# **Predict.** In "fox met owl, and owl gave nuts to fox.", at which characters does the trained
# model still have a large loss?
#
# <details><summary>Answer</summary>
#
# Only at the first letters of the first "fox", the first "owl" and "nuts". Those are the three
# random choices. The rest of each word follows from its first letter, and the second mention of
# each name can be copied from the first.
#
# </details>

# %%
text = STORY.format("fox", "owl", "nuts")
ids, wanted = (rows[:, : len(text)] for rows in as_ids([text]))
costs = -minirc.log_softmax(model(ids)).data[0, range(len(text)), wanted[0]]
axes = new_plot(xlabel="character to predict (¶ is the line break)", ylabel="loss, -ln p")
axes.set(xticks=range(len(text)), xticklabels=[*text[:-1], "¶"])
axes.bar(range(len(text)), costs)
show(axes, "14-costs")

# %% tags=["claims"]
assert set(np.argsort(costs)[-3:]) == {text.index(word) for word in ("fox", "owl", "nuts")}
assert np.sort(costs)[-4] < 0.1

# %% [markdown]
# ## Sampling
#
# At inference, we draw a token at random from the model's probabilities, append it, and run the
# model again. This is *sampling*. Before the softmax, the logits are divided by a *temperature*
# $T$. That raises each probability to the power $1/T$, and rescales them to sum to 1. So a low
# temperature favours the most likely token, and a high one makes the probabilities more equal.
# Lesson 16 has other ways to choose the next token.
#
# **Predict.** What do the stories look like at $T = 0.01$, and at $T = 3$?
#
# <details><summary>Answer</summary>
#
# At 0.01, sampling is almost greedy decoding, so the model generates only a few different stories.
# It still varies where two choices are almost equally likely, and how many such ties there are
# depends on the seed. At 3, wrong letters are often drawn. After one of those, the text is unlike
# any in training, and more mistakes follow.
#
# </details>


# %%
def generate(model, temperature, rng):
    ids = [0]  # the line break
    while len(ids) <= CONTEXT and (len(ids) == 1 or ids[-1] != 0):
        with minirc.no_grad():
            logits = model(np.array([ids]))[0, -1].astype(np.float64)
        ids.append(rng.choice(V, p=minirc.softmax(logits / temperature).data))
    return "".join(ALPHABET[i] for i in ids[1:])


possible, valid, different = set(stories), {}, {}
for temperature in (0.01, 1, 3):
    samples = [generate(model, temperature, rng) for _ in range(20)]
    valid[temperature] = sum(text in possible for text in samples)
    different[temperature] = len(set(samples))
    print(f"T = {temperature}: of 20 stories, {valid[temperature]} are valid")
    print(f"  The first two of {different[temperature]} different ones:")
    print(*(f"    {text.strip()}" for text in list(dict.fromkeys(samples))[:2]), sep="\n")

# %% tags=["claims"]
assert valid[3] < 10 < valid[1]
assert different[0.01] < 10 < different[1]

# %% [markdown]
# ## Break it: forget the shift
#
# A common mistake in training a language model is to give it the same array as input and as target.
#
# **Predict.** What happens to the loss, and what does the model generate after "fox"?
#
# <details><summary>Answer</summary>
#
# The loss falls far below the entropy, to nearly 0, since each position only has to output the
# token that it was given. So after "x" the model predicts "x", again and again.
#
# </details>


# %%
def unshifted(texts):
    inputs, _ = as_ids(texts)
    return inputs, inputs


copier, losses = train(60, unshifted)
ids = [ALPHABET.index(c) for c in "\nfox"]
for _ in range(12):
    ids.append(copier(np.array([ids]))[0, -1].argmax())
text = "".join(ALPHABET[i] for i in ids[1:])
print(f"loss {losses[-1]:.3f}: {text}")

# %% tags=["claims"]
assert losses[-1] < entropy / 2
assert text == "fo" + "x" * 13

# %% [markdown]
# ## Real text
#
# Nothing in the model's design is specific to our stories. The language model that comes with
# minirc has four blocks, and was trained on Wikipedia for a few minutes. It has learned to spell
# common words, and little more. The text that we ask it to continue is called the *prompt*.

# %%
print("The city of" + LanguageModel.load().generate("The city of", tokens=100, seed=1))

# %% [markdown]
# `minirc lm train --text FILE --out DIR` trains such a model on any text of yours. The smallest
# GPT-2 is `nn.GPT` with 12 blocks and 768 features, and
# `minirc lm generate --model openai-community/gpt2 --prompt ...` runs it. Its tokens are pieces of
# words, and lesson 15 builds a tokenizer of that kind.
#
# Training on a large amount of plain text is called *pretraining*. Lesson 20 shows how a pretrained
# model is then *fine-tuned*: trained further, for one task.
#
# ## Exercises
#
# `derive_cross_entropy`: write the backward pass of the loss that we have used throughout. For one
# row, $-\ln p_t = -z_t + \ln \sum_k e^{z_k}$, where $z$ are the logits and $t$ is the target.
# Differentiate that with respect to $z_j$, and remember that the loss is the mean over the rows.
# Run the cell to have it checked.


# %%
@primitive
def cross_entropy(logits: Array, *, targets: Array) -> tuple[Array, Backward]:
    """The mean of -ln softmax(logits)[target], for logits (batch, classes) and targets (batch,)."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    rows = np.arange(len(logits))

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return -log_p[rows, targets].mean(), backward


exercises.check("derive_cross_entropy")

# %% [markdown]
# ## To discuss
#
# 1. We measured both the bigram model and the GPT on the stories that they were trained on, with no
#    validation set. Why is that fair here, and why would it not be on Wikipedia?
# 2. A GPT has no encoder. How could it still learn lesson 13's dates?
# 3. With pieces of words as tokens, a text has about a quarter as many tokens. What gets cheaper,
#    and what gets larger?
#
# ## Further reading
#
# - Alec Radford and others (2019), *Language Models are Unsupervised Multitask Learners*. GPT-2,
#   and what a model can learn from next-token prediction alone.
# - Ruibin Xiong and others (2020), *On Layer Normalization in the Transformer Architecture*. Why
#   pre-norm is easier to train than post-norm.
# - Ari Holtzman and others (2020), *The Curious Case of Neural Text Degeneration*. Why the most
#   likely text is repetitive, and a better way to sample.
