# %% [markdown]
# # 10. The transformer
#
# ## The question
#
# If attention reaches any word in one step, do we need the GRU at all? And a reader can only copy
# from its passage. How does a model *write*, one token at a time, and still train on all the tokens
# at once? The transformer (Vaswani et al., 2017) answers both.

# %%
import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.course import dates
from minirc.course.lessons import show
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The equations
#
# Every part $f$ of a block is wrapped alike. The sum gives the gradient a way round $f$, and the
# norm keeps each word's features at mean 0 and variance 1, before a learned scale and shift:
#
# $$x \leftarrow \mathrm{norm}(x + f(x)) \qquad
# \mathrm{norm}(x) = \gamma \circ \frac{x - \mu}{\sqrt{\sigma^2 + \varepsilon}} + \beta$$
#
# | Block | Its parts, in order |
# | --- | --- |
# | Encoder | Self-attention; the feed-forward network $\mathrm{relu}(xW_1 + b_1) W_2 + b_2$ |
# | Decoder | *Causal* self-attention; attention to the encoder's output; feed-forward |
#
# Causal means $S_{ij} = -\infty$ for $j > i$: no token sees a later one.
#
# ## By hand
#
# The features $(1, 1, 5, 5)$ have mean 3 and standard deviation 2, so their norm is
# $(-1, -1, 1, 1)$. And if all scores are equal, a causal row $i$ is $1/i$ at each of the first $i$
# places, so the values 6, 0, 3 become their running means 6, 3, 3.

# %%
normed = nn.LayerNorm(4)(Tensor([1, 1, 5, 5])).data
print(normed)
assert np.allclose(normed, [-1, -1, 1, 1], atol=1e-5)

zeros, values = Tensor(np.zeros((3, 1))), Tensor([[6], [0], [3]])
output, weights = nn.scaled_dot_product_attention(zeros, zeros, values, np.tri(3, dtype=bool))
print(weights.data, output.data.ravel(), sep="\n")
assert np.allclose(output.data.ravel(), [6, 3, 3])

# %% [markdown]
# ## Two masks
#
# The causal mask hides the future, and a padding mask hides what is not there. Here the last of six
# places is padding.

# %%
minirc.seed(0)
words = ["we", "write", "one", "by", "one", "(pad)"]
x = Tensor(np.random.default_rng(0).normal(size=(1, 6, 16)))
_, weights = nn.MultiheadAttention(16, 1)(x, mask=np.arange(6)[None] < 5, causal=True)
show(heat_map(weights.data[0, 0], words, words, "Causal, with padding"), "10-masks")

# %% [markdown]
# In training, the decoder gets the true output, shifted by one, and predicts the next token at
# every place in a single pass. This is *teacher forcing*. Without the causal mask it could just
# copy its next input. With the mask, changing the fourth token changes nothing before it.

# %%
model = nn.Transformer(10, 10, dim=16, heads=4, num_layers=2)
before, after = (model([[3, 4, 5]], [[1, 7, 8, fourth, 6]]).data[0] for fourth in (2, 9))
change = abs(before - after).max(axis=1)
print("change in the logits at each place:", change)
assert (change[:3] < 1e-6).all()
assert (change[3:] > 1e-3).all()

# %% [markdown]
# ## Training it
#
# The task is to rewrite a date, character by character. The dates are generated, and one day in ten
# is kept out of training.

# %%
for text, answer in dates.date_examples(4):
    print(f"{text:>26} -> {answer}")

model = dates.train_dates()  # two blocks on each side, 32 features, four heads
share = dates.exact_share(model, dates.date_examples(500, unseen=True))
print(f"exactly right: {share:.1%} of 500 unseen dates")
assert share > 0.97

# %% [markdown]
# To write, there is no teacher. The decoder begins with a start token, appends its likeliest next
# token, and runs again until it writes the end token.

# %%
texts = ["7 March 2031", "Dec 1st, 1999", "31 February 2020", "hello"]
for text, answer in zip(texts, dates.translate(model, texts), strict=True):
    print(f"{text:>26} -> {answer}")

# %% [markdown]
# It has never seen anything but a real date, and has no way to say that the last two are not.
#
# ## A picture
#
# Each row is a character being written, and shows where the decoder looked in the input. It has to
# fetch the year first, although that came last.

# %%
show(dates.alignment_figure(model, "Friday, 27 Aug 1954"), "10-alignment")

# %% [markdown]
# `minirc train --preset transformer` puts encoder blocks in place of BiDAF's two GRUs.
#
# ## Exercises
#
# `write_causal_attention` and `derive_layer_norm`.
#
# To discuss: the padding at the end of a *target* needs no mask. Why not?
