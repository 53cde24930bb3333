# %% [markdown]
# # 13. The transformer
#
# So far, our models have copied numbers from one word to another. In this lesson a model
# *generates* text. You build the transformer (Vaswani et al., 2017) from the attention of lessons
# 3, 11 and 12, one part at a time, and train it to rewrite dates. It follows lesson 12.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import string

import numpy as np

import minirc
from minirc import Array, Backward, Mask, Tensor, nn, optim, primitive
from minirc.course import exercises
from minirc.course.dates import date_examples
from minirc.course.lessons import new_plot, show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# The input, or *source*, is a date in one of eleven formats. The model has to write the same date
# in one standard format, the *target*. Like translation, this is a *sequence-to-sequence* task. We
# generate the dates at random, but one day in ten never occurs in training. Those days are our
# *validation set*: we measure the model on them, to see whether it has learned more than its
# examples.
#
# A model computes with numbers, so text needs a step on the way in and a step on the way out.
#
# **In.** A *tokenizer* cuts the text into pieces called *tokens*, and gives each token its number,
# or *id*, in a fixed list, the *vocabulary*. Our tokens are single characters, and our tokenizer is
# the function `as_ids`. An *embedding* is a table with a learned vector for each id. minirc and
# PyTorch both call that layer `nn.Embedding`.
#
# **Out.** A linear layer gives a score, or *logit*, to each of the $V$ tokens in the vocabulary. A
# softmax turns the logits into probabilities. The loss is the *cross-entropy*: the mean of
# $-\ln p$, where $p$ is the probability given to the right token. `nn.cross_entropy` takes the
# logits and does the softmax itself, as PyTorch's `torch.nn.functional.cross_entropy` does.

# %%
SYMBOLS = "_^" + string.digits + " ,./-" + string.ascii_lowercase  # "_" pads, and "^" starts
V, D = len(SYMBOLS), 32


def as_ids(texts):
    width = max(10, *map(len, texts))
    return np.array([[SYMBOLS.index(c) for c in text.lower().ljust(width, "_")] for text in texts])


def batch(count, rng, unseen=False):
    """The sources (B, M) and the targets (B, 10)."""
    return map(as_ids, zip(*date_examples(count, rng, unseen), strict=True))


for source, target in date_examples(4):
    print(f"{source:>26} -> {target}")

# %% [markdown]
# The training loop has two additions that are usual for transformers.
#
# - A *learning rate schedule*. The rate rises from 0 over the first 100 steps, because large steps
#   early in training can make it unstable. That is the *warm-up*. Near the end the rate *decays* to
#   0, so that the last steps make only small corrections.
# - *Gradient clipping*. If all the gradients, taken as one vector, are longer than 1, they are
#   scaled down to length 1. In PyTorch that is `torch.nn.utils.clip_grad_norm_`.
#
# The model is also given `previous`, which is the target shifted by one position. Our first model
# ignores it.
#
# That first model is a *baseline*: a simple model with which to compare better ones. It is lesson
# 12's layer, between an embedding and a linear layer. It gives an output for each character of the
# source, and we take the first ten outputs as the date.
#
# **Predict.** What share of the dates does it get exactly right?
#
# <details><summary>Answer</summary>
#
# Well under half. With one attention layer, each position reads the source once. Its query depends
# only on its own position and character, so it cannot depend on which format the date has. And what
# it has read passes only through linear layers.
#
# </details>


# %%
def train(kind, steps):
    minirc.seed(0)
    model, rng, losses = kind(), np.random.default_rng(0), []
    optimizer = optim.Adam(model.parameters(), betas=(0.9, 0.98))
    for step in range(steps):
        source, target = batch(32, rng)
        previous = as_ids(["^"] * 32)
        previous[:, 1:] = target[:, :-1]  # "^", then all but the last character
        loss = nn.cross_entropy(model(source, previous), target)
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 1.0)
        optimizer.lr = 0.007 * min(1, (step + 1) / 100, (steps - step) / (0.4 * steps))
        optimizer.step()
        losses.append(loss.item())
    return model, losses


class OneLayer(nn.Module):
    def __init__(self):
        self.embedding, self.positions = nn.Embedding(V, D), nn.SinusoidalPositions(D)
        self.attention, self.output = nn.MultiheadAttention(D, 4), nn.Linear(D, V)

    def forward(self, source, previous):
        x = self.positions(self.embedding(source))  # (B, M, D)
        return self.output(self.attention(x, mask=source != 0)[0][:, :10])  # (B, 10, V)


sources, targets = batch(500, 1, unseen=True)
curves = {}
simple, curves["one attention layer"] = train(OneLayer, 800)
right = (simple(sources, None).argmax(axis=-1) == targets).all(axis=1).mean()
print(f"exactly right: {right:.0%} of 500 unseen dates")

# %% tags=["claims"]
assert right < 0.4

# %% [markdown]
# ## The transformer block
#
# So the model needs several attention layers, and a way to compute with what each one has read. A
# *transformer block* is a unit that can be repeated for that. Besides attention, it has three
# parts.
#
# **An MLP for each token.** Attention moves information between tokens, but only as weighted means.
# To compute something new from it, such as "a, u, g means 08", each token's vector then goes
# through an *MLP* (multilayer perceptron) like that of lesson 1. The same MLP is applied to each
# position separately. Papers also call it the *feed-forward network*, and minirc's layer is
# `nn.FeedForward`. Its activation function, *ReLU*, replaces each negative number by 0:
#
# $$\mathrm{MLP}(x) = \mathrm{ReLU}(xW_1 + b_1) \, W_2 + b_2$$
#
# **Residual connections.** In backpropagation through many layers, the gradient is multiplied by
# each layer's derivative in turn. If those are small, the gradient vanishes. So a block *adds* each
# layer's output to its input: $x + f(x)$. The derivative of that is $1 + f'(x)$. The 1 carries the
# gradient to earlier layers even where $f'(x)$ is tiny. This is a *residual connection*, or *skip
# connection*.
#
# **Layer normalization.** Repeated adding makes the vectors grow, and lesson 11 showed that large
# vectors saturate a softmax. *Layer normalization*, or *layer norm*, takes the mean $\mu$ and
# variance $\sigma^2$ of one token's features, and rescales the features to mean 0 and variance 1.
# It then multiplies each feature by a learned gain $\gamma$ and adds a learned bias $\beta$, so
# that the model can still choose another scale. The sign $\circ$ means multiplying feature by
# feature, and a tiny $\varepsilon$ avoids a division by 0:
#
# $$\mathrm{LayerNorm}(x) = \gamma \circ \frac{x - \mu}{\sqrt{\sigma^2 + \varepsilon}} + \beta$$
#
# minirc and PyTorch both call it `nn.LayerNorm`.
#
# The attention and the MLP are the block's two *sublayers*. Each sublayer $f$ is used as
# $x \leftarrow \mathrm{LayerNorm}(x + f(x))$. This order is called *post-norm*, since the norm
# comes after the sum. Lesson 14 has the other order.
#
# ![A block has self-attention and then an MLP, and each is followed by adding its own input and by
# a layer norm](diagram:post_norm_block)
#
# **Predict.** With $\gamma = 1$ and $\beta = 0$, what does layer norm make of $(1, 1, 5, 5)$? And
# of $(10, 10, 50, 50)$?
#
# <details><summary>Answer</summary>
#
# The first has mean 3 and standard deviation 2, which gives $(-1, -1, 1, 1)$. The second gives the
# same, since layer norm removes the scale of its input.
#
# </details>


# %%
class LayerNorm(nn.Module):
    def __init__(self, dim):
        self.gain = nn.Parameter(np.ones(dim, np.float32))
        self.bias = nn.Parameter(np.zeros(dim, np.float32))

    def forward(self, x):
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = (centred * centred).mean(axis=-1, keepdims=True)
        return centred / (variance + 1e-5).sqrt() * self.gain + self.bias


class MLP(nn.Module):
    def __init__(self):
        self.expand, self.contract = nn.Linear(D, 2 * D), nn.Linear(2 * D, D)

    def forward(self, x):
        return self.contract(self.expand(x).relu())


print(LayerNorm(4)(Tensor([[1, 1, 5, 5], [10, 10, 50, 50]])).data)

# %% tags=["claims"]
assert np.allclose(LayerNorm(4)(Tensor([[1, 1, 5, 5], [10, 10, 50, 50]])).data, [-1, -1, 1, 1])

# %% [markdown]
# ## The encoder and the decoder
#
# The transformer has two stacks of blocks, so it is called an *encoder-decoder* model.
#
# The *encoder* reads the source. Each of its blocks is the one above: self-attention, and then the
# MLP. Its output is a vector for each of the $M$ source tokens, which now depends on the other
# tokens too. As in PyTorch, we call these vectors the *memory*.
#
# The *decoder* generates the target one token at a time, and each token that it generates becomes
# part of its input. A model that works in this way is *autoregressive*. Its input is the $N$ tokens
# so far, and its output at each position is the logits of the next token. A decoder block has three
# sublayers. The first is self-attention over the tokens so far. The second is *cross-attention*:
# the queries come from the decoder, and the keys and values from the memory. The third is the MLP.
#
# In the diagram, "add & norm" stands for the sum and the layer norm after it. The arrows that go
# round the sublayers are the residual connections.
#
# ![The encoder's blocks turn the source into the memory, which the decoder's cross-attention reads.
# Every sublayer has a residual connection and a layer norm](diagram:encoder_and_decoder)
#
# Must training also go one token at a time? No. We know the right target, so we give all of it to
# the decoder at once, shifted by one position, and get every next-token prediction in a single
# pass. This is *teacher forcing*.
#
# But then the token that position $i$ has to predict is the input at position $i + 1$. So the
# decoder's self-attention needs a *causal mask*, which hides every later position:
# $S_{ij} = -\infty$ for $j > i$. Papers call the result *causal* or *masked* self-attention.
#
# **Predict.** All the scores of a causal self-attention are equal, and the values are 6, 0 and 3.
# What are the three outputs?
#
# <details><summary>Answer</summary>
#
# Each position divides its weight evenly among itself and the positions before it. So the outputs
# are the running means: 6, 3 and 3.
#
# </details>

# %%
zeros, values, causal = Tensor(np.zeros((3, 1))), Tensor([[6], [0], [3]]), np.tri(3, dtype=bool)
output, weights = nn.scaled_dot_product_attention(zeros, zeros, values, causal)
print(weights.data, output.data.ravel(), sep="\n")

# %% tags=["claims"]
assert np.allclose(output.data.ravel(), [6, 3, 3])

# %% [markdown]
# We now have every part. `nn.MultiheadAttention` takes a `memory` for cross-attention, a `mask`
# that hides padding, and `causal=True`.
#
# The cell ends by copying our parameters into minirc's `nn.Transformer`, and comparing the two.
# PyTorch has the blocks as `torch.nn.TransformerEncoderLayer` and `TransformerDecoderLayer`. Its
# `torch.nn.Transformer` holds the two stacks, and leaves the embeddings, the positional encoding
# and the last linear layer to you.


# %%
class EncoderBlock(nn.Module):
    def __init__(self):
        self.attention, self.mlp = nn.MultiheadAttention(D, 4), MLP()
        self.norms = [LayerNorm(D), LayerNorm(D)]

    def forward(self, x, real):
        x = self.norms[0](x + self.attention(x, mask=real)[0])
        return self.norms[1](x + self.mlp(x))


class DecoderBlock(nn.Module):
    def __init__(self):
        self.attention, self.cross = nn.MultiheadAttention(D, 4), nn.MultiheadAttention(D, 4)
        self.mlp, self.norms = MLP(), [LayerNorm(D), LayerNorm(D), LayerNorm(D)]

    def forward(self, y, memory, real, causal):
        y = self.norms[0](y + self.attention(y, causal=causal)[0])
        y = self.norms[1](y + self.cross(y, memory, mask=real)[0])
        return self.norms[2](y + self.mlp(y))


class Transformer(nn.Module):
    causal = True

    def __init__(self):
        self.source_embedding, self.target_embedding = nn.Embedding(V, D), nn.Embedding(V, D)
        self.positions = nn.SinusoidalPositions(D)
        self.encoder = [EncoderBlock(), EncoderBlock()]
        self.decoder = [DecoderBlock(), DecoderBlock()]
        self.output = nn.Linear(D, V)

    def forward(self, source, previous):
        memory, real = self.positions(self.source_embedding(source)), source != 0  # (B, M, D)
        for block in self.encoder:
            memory = block(memory, real)
        y = self.positions(self.target_embedding(previous))  # (B, N, D)
        for block in self.decoder:
            y = block(y, memory, real, self.causal)
        return self.output(y)  # (B, N, V)


ours, library = Transformer(), nn.Transformer(V, V, D, heads=4, num_layers=2, feed_forward=2 * D)
for copy, original in zip(library.parameters(), ours.parameters(), strict=True):
    copy.data[:] = original.data
source, target = sources[:4], targets[:4]
same = np.allclose(ours(source, target).data, library(source, target, source != 0).data, atol=1e-4)
print("Ours equals nn.Transformer:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# ## Inference
#
# Using a trained model is called *inference*. There is no target then, so teacher forcing is not
# possible. The decoder begins with the *start token* "^", appends its most likely next token, and
# runs again. This is *greedy decoding*, and lesson 16 compares it with other methods. We stop after
# ten characters. A model for translation would learn to generate an *end token* instead.
#
# Inference needs no gradients. Inside `minirc.no_grad()`, as inside `torch.no_grad()`, no graph is
# recorded.


# %%
def generate(model, source):
    tokens = np.ones((len(source), 1), int)  # "^"
    with minirc.no_grad():
        for _ in range(10):
            tokens = np.column_stack([tokens, model(source, tokens)[:, -1].argmax(axis=-1)])
    return tokens[:, 1:]


def test(model):
    texts = ["7 March 2031", "Dec 1st, 1999", "hello"]
    for text, ids in zip(texts, generate(model, as_ids(texts)), strict=True):
        print(f"{text:>14} -> {''.join(SYMBOLS[i] for i in ids)}")
    right = (generate(model, sources) == targets).all(axis=1).mean()
    print(f"exactly right: {right:.0%} of 500 unseen dates")
    return right


model, curves["transformer"] = train(Transformer, 800)
right = test(model)

# %% tags=["claims"]
assert right > 0.9

# %% [markdown]
# The model has seen nothing but dates, so it has no way to say that "hello" is not one.
#
# Another seed gets about as many dates right, but the learning rate matters. At a tenth of ours,
# only about a quarter of the dates are right after these 800 steps. At ten times ours, none is.
#
# In the heat map, each row is a character that the decoder predicts. The row shows which characters
# of the source the decoder attends to at that step, as the mean of all its cross-attention heads.
# Taken together, the first four rows attend mostly to the year, although it comes last in the
# source. The "8" attends mostly to "Aug", and the last two rows to "27". With another seed, the map
# can be less clear, although the dates are right.

# %%
text, answer = "Friday, 27 Aug 1954", "1954-08-27"
with nn.record_attention(model) as maps:  # collects the weights of every attention layer
    model(as_ids([text]), as_ids(["^" + answer[:-1]]))
crossing = np.concatenate([weights.data[0] for name, weights in maps.items() if "cross" in name])
alignment = crossing.mean(axis=0)
figure = heat_map(alignment, list(answer), list(text), "Cross-attention")
figure.axes[0].set(xlabel="source character (key)", ylabel="predicted character (query)")
figure.axes[0].tick_params(labelrotation=0)
show(figure, "13-alignment")

# %% tags=["claims"]
assert all(
    alignment[rows][:, text.index(part) + np.arange(len(part))].sum(axis=1).mean() > 0.5
    for rows, part in [([0, 1, 2, 3], "1954"), ([6], "Aug"), ([8, 9], "27")]
)

# %% [markdown]
# ## Dropout
#
# The paper's transformer has one more part, which ours does not need. A model that sees the same
# examples many times can memorize them, and then does worse on new examples than on those. This is
# *overfitting*, and a method that reduces it is called *regularization*. We draw new dates at every
# step, and the score on the validation set shows that our model does not overfit. Real training
# sets are limited.
#
# The transformer's main regularization is *dropout*. During training, it sets each feature to 0
# with probability $p$, so that the model cannot rely on any single feature. It divides the other
# features by $1 - p$, which keeps the expected value the same. The paper applies it to each
# sublayer's output before the sum, with $p = 0.1$. For that, give `nn.Transformer` the option
# `dropout=0.1`.
#
# At inference, dropout should do nothing. As in PyTorch, `eval()` switches it off in a model and
# all its layers, and `train()` switches it on again.

# %%
dropout, ones = nn.Dropout(0.5), Tensor(np.ones(10))
in_training = dropout(ones).data
dropout.eval()
at_inference = dropout(ones).data
print(f"in training:  {in_training}\nat inference: {at_inference}")

# %% tags=["claims"]
assert set(in_training) == {0, 2}
assert set(at_inference) == {1}

# %% [markdown]
# ## Break it: no causal mask
#
# **Predict.** We train again without the causal mask, for half as many steps. Is the training loss
# higher or lower? Are the generated dates better or worse?
#
# <details><summary>Answer</summary>
#
# The loss falls sooner, because the decoder learns to copy its input at the next position. At
# inference there is no next position yet, so it gets almost every date wrong. When a loss looks too
# good, check whether the answer can be read from the input. That mistake is called *leakage*. (How
# soon the loss falls depends on the learning rate. The dates are wrong with a rate ten times
# smaller or larger too.)
#
# </details>


# %%
class Unmasked(Transformer):
    causal = False


unmasked, curves["no causal mask"] = train(Unmasked, 400)
right = test(unmasked)

axes = new_plot(xlabel="step", ylabel="cross-entropy", ylim=(0, 2.5))
for label, losses in curves.items():
    axes.plot(losses, label=label, linewidth=1)
axes.legend()
show(axes, "13-losses")

# %% tags=["claims"]
assert right < 0.2
assert np.mean(curves["no causal mask"][130:150]) < np.mean(curves["transformer"][130:150])

# %% [markdown]
# ## Exercises
#
# Write each answer in its cell, and run the cell to have it checked.
#
# `write_causal_attention`: `x` $(B, N, D)$ serves as queries, keys and values. Token $i$ attends to
# the tokens up to and including $i$, except for the padding, where the `mask` $(B, N)$ is False.
# Combine the causal mask and the padding mask into one for `minirc.softmax(scores, mask=...)`, and
# remember the scale. Return the output and the weights.


# %%
def attention(x: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    raise NotImplementedError  # your code here


exercises.check("write_causal_attention")

# %% [markdown]
# `derive_layer_norm`: an entry of $x$ affects the output in three ways: directly, through the mean,
# and through the variance. Its gradient is the sum of the three. The gain and the bias are used in
# every row, so their gradients are sums over the batch. Return the gradients of `x`, `gain` and
# `bias`.


# %%
@primitive
def layer_norm(x: Array, gain: Array, bias: Array) -> tuple[Array, Backward]:
    sigma = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)  # x is (batch, features)
    normal = (x - x.mean(axis=1, keepdims=True)) / sigma

    def backward(grad):
        raise NotImplementedError  # your code here

    return normal * gain + bias, backward


exercises.check("derive_layer_norm")

# %% [markdown]
# ## To discuss
#
# 1. Suppose that the targets differed in length, and were padded at the end. Why would the
#    decoder's self-attention need no mask for that padding?
# 2. Why is the encoder's self-attention not causal? Think of the "3" in "3/14/2015" and in
#    "3.12.2015".
# 3. `generate` runs the whole model ten times. Which part of that work is the same each time?
#
# ## Further reading
#
# - Ashish Vaswani and others (2017), *Attention Is All You Need*. Compare its Figure 1 with our
#   diagram of the encoder and decoder. The paper's is read from the bottom up.
# - Kaiming He and others (2016), *Deep Residual Learning for Image Recognition*. Residual
#   connections.
# - Jimmy Ba, Jamie Kiros and Geoffrey Hinton (2016), *Layer Normalization*.
# - Nitish Srivastava and others (2014), *Dropout: A Simple Way to Prevent Neural Networks from
#   Overfitting*.
