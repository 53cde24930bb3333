# %% [markdown]
# # 26. Long contexts: ALiBi, windows and sinks
#
# Training on long texts is expensive, so we would like to train on short ones and then read long
# ones. In this lesson you find out why a model fails beyond its training length, and build two
# remedies: a penalty on distance, and a sliding window. You then see what a window loses, and why
# it breaks a model such as GPT-2. It builds on lesson 17.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, concatenate, nn, optim, softmax
from minirc.course import exercises
from minirc.course.lessons import new_plot, novel, published_gpt2, show
from minirc.viz.head_scores import score_grids

np.set_printoptions(precision=2, suppress=True)

# %% [markdown]
# ## The problem
#
# Our text is Jane Austen's novel *Persuasion* (1818), which comes with minirc. Its tokens are
# characters. We train a GPT with RoPE on pieces of 16 characters. Then we give it pieces of 128
# from the last tenth of the novel, which it has not seen, and measure the loss at each position.
#
# **Predict.** At position 100, the model has far more text to go on than at position 10. Is its
# loss there lower, the same or higher? Compare it with a model that reads nothing, and knows only
# how common each character is.
#
# <details><summary>Answer</summary>
#
# Much higher, and even higher than that of the model that reads nothing. The last 16 characters
# would be enough for the usual loss, and they are all there. So the extra text does harm.
#
# </details>

# %%
text = novel()
ALPHABET, ids = np.unique(list(text), return_inverse=True)
training, validation = np.split(ids, [len(ids) * 9 // 10])


def pieces(ids, rng, batch, length):
    """(batch, length + 1): the characters to read, and one more to predict."""
    return ids[rng.integers(len(ids) - length, size=(batch, 1)) + np.arange(length + 1)]


def trained(**options):
    minirc.seed(0)
    model = nn.GPT(len(ALPHABET), dim=64, heads=8, num_layers=2, context=128, **options)
    optimizer, rng = optim.Adam(model.parameters()), np.random.default_rng(0)
    for step in range(300):
        batch = pieces(training, rng, 16, 16)
        loss = nn.cross_entropy(model(batch[:, :-1]), batch[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.lr = 0.01 * min(1, 2 * (1 - step / 300))  # it falls to 0 in the second half
        optimizer.step()
    return model


long = pieces(validation, np.random.default_rng(1), 64, 128)


def losses(model):
    """The mean loss at the positions 0 to 15, 16 to 31, and so on."""
    with minirc.no_grad():
        logits, targets = model(long[:, :-1]), long[:, 1:]
    parts = [slice(first, first + 16) for first in range(0, 128, 16)]
    return np.array([nn.cross_entropy(logits[:, p], targets[:, p]).item() for p in parts])


rotary = trained(positions="rotary")
curves = {"RoPE": losses(rotary)}
shares = np.bincount(ids) / len(ids)
reading_nothing = -(shares * np.log(shares)).sum()
print("The loss, for each 16 positions:", curves["RoPE"])
print(f"The loss of a model that reads nothing: {reading_nothing:.2f}")

# %% tags=["claims"]
assert curves["RoPE"][0] < 2.4
assert curves["RoPE"][6] > reading_nothing

# %% [markdown]
# ## Where the attention goes
#
# To spell, a model must attend to the last few characters. We measure how much weight its heads
# give to the last four, at a position that occurred in training and at one that did not.


# %%
def nearest(model):
    """The mean weight on the last four tokens, at the positions 15 and 127."""
    with minirc.no_grad(), nn.record_attention(model) as maps:  # collects each block's weights
        model(long[:16, :-1])
    weights = np.array([block.data for block in maps.values()])  # (L, B, H, N, N)
    near = [weights[..., i, i - 3 : i + 1].sum(axis=-1).mean() for i in (15, 127)]
    print(f"Weight on the last four characters: {near[0]:.0%} at position 15, {near[1]:.0%} at 127")
    return near


near = {"RoPE": nearest(rotary)}

# %% tags=["claims"]
assert near["RoPE"][0] > 0.5
assert near["RoPE"][1] < near["RoPE"][0] / 4

# %% [markdown]
# With RoPE, a score depends on the distance and not on the position. So in the first block, the
# near keys get the same *scores* at position 127 as at position 15. They lose their *weight* to the
# other keys, for two reasons.
#
# - **New distances.** RoPE's score is a sum of cosines of the distance. Training has made that sum
#   low at the distances where it should be low, up to 15. Nothing keeps the cosines from rising
#   again further away.
# - **More keys.** The softmax divides by a sum over all the keys. Even if each distant key has a
#   low score, a hundred of them can outweigh a near one.
#
# ## ALiBi: a penalty on distance
#
# So let us build in what training could not teach: the further away a key is, the lower its score.
# *ALiBi*, short for *attention with linear biases*, subtracts a multiple of the distance from each
# score. For a query at position $i$ and a key at position $j$:
#
# $$S_{ij} = \frac{q_i \cdot k_j}{\sqrt{d}} - m \, (i - j)$$
#
# The *slope* $m$ is fixed, and differs between the heads. Head $h$ of $H$, counted from 1, has
# $m = 2^{-8h/H}$. With eight heads, the slopes are 1/2, 1/4, and so on down to 1/256. The penalty
# also tells the model the order of the tokens, so there is no other positional encoding.
#
# This answers both reasons. At a new distance, the penalty only goes on growing. And it multiplies
# a key's term in the softmax by $e^{-m(i - j)}$. These factors form a geometric series, whose sum
# stays below $1 / (1 - e^{-m})$ however many keys there are.
#
# **Predict.** All the dot products are equal, and the text is very long. What weight does the head
# with $m = 1/2$ give to the query's own token? And the head with $m = 1/256$?
#
# <details><summary>Answer</summary>
#
# The own token has the factor 1, so its weight is 1 divided by that sum, $1 - e^{-m}$. That is 0.39
# for the first head, and about 1/256 for the last. A head with the slope $m$ spreads its weight
# over roughly $1/m$ tokens.
#
# </details>
#
# `nn.CausalSelfAttention` is lesson 17's layer. A subclass changes its scores by writing the method
# `attend`, which is given the positions `i` and `j`. The decorator gives the class a name that
# `nn.GPT` accepts.


# %%
@minirc.lm.part("attention", "penalized")
class Penalized(nn.CausalSelfAttention):
    def attend(self, queries, keys, values, mask, i, j):
        slopes = 2 ** (-8 * np.arange(1, self.heads + 1) / self.heads)
        scores = queries @ keys.mT / queries.shape[-1] ** 0.5  # (B, H, N, N)
        weights = softmax(scores - slopes[:, None, None] * (i - j), mask=mask)
        return weights @ values, weights


ours, library = Penalized(64, 8), nn.variants.ALiBiAttention(64, 8)
library.load_state_dict(ours.state_dict())
x = minirc.randn(2, 10, 64)
same = np.allclose(ours(x)[0].data, library(x)[0].data, atol=1e-5)
print("Ours equals nn.variants.ALiBiAttention:", same)

alibi = trained(attention="penalized", positions="none")
curves["ALiBi"], near["ALiBi"] = losses(alibi), nearest(alibi)

# %% tags=["claims"]
assert same
assert near["ALiBi"][1] > near["ALiBi"][0] / 2

# %% [markdown]
# The other remedy is lesson 17's sliding window. With a window of 16, a query meets no new
# distance, and never more than 16 keys. On pieces of 16 characters that window hides nothing, so we
# can give it to the model with RoPE without training again.
#
# **Predict.** Does either remedy make the loss at position 100 clearly *lower* than at position 10?
#
# <details><summary>Answer</summary>
#
# No. Both curves are about flat. Neither model was ever trained to use a character 50 positions
# back, so neither gains from one. To *accept* a long text is not the same as to *use* it.
#
# </details>

# %%
for block in rotary.blocks:
    block.attention.window = 16
curves["RoPE, window of 16"] = losses(rotary)

axes = new_plot(xlabel="position", ylabel="validation loss", xlim=(0, 128))
axes.axvspan(0, 15, color="0.9")
for label, curve in curves.items():
    axes.plot(np.arange(8, 128, 16), curve, "o-", label=label)
axes.legend()
show(axes, "26-lengths")

# %% tags=["claims"]
for name in ("ALiBi", "RoPE, window of 16"):
    assert abs(curves[name][4:].mean() - curves[name][0]) < 0.15
assert curves["RoPE"][0] < curves["ALiBi"][0]

# %% [markdown]
# The grey band marks the positions that occurred in training. There, ALiBi is a little worse than
# RoPE in this small model. A head with RoPE can select one exact distance, while ALiBi can only
# prefer nearer keys. The small bumps that two curves share come from the text: some pieces of it
# are harder than others.
#
# ## What a window loses
#
# A window has a second advantage: its KV cache stops growing, since keys that have left the window
# can be dropped. But what those keys held is then lost. To see how soon, we change the first
# character of a text, and look at which predictions change.
#
# **Predict.** The model has two blocks, each with a window of 16. What is the last position that
# the first character can affect?
#
# <details><summary>Answer</summary>
#
# Position 30. The first block carries it up to 15 positions on, and the second block 15 more. With
# $L$ blocks and a window of $W$, the model's *receptive field* reaches $L(W - 1)$ tokens back. No
# training can make it recall a name from before that.
#
# </details>

# %%
original = long[:, :64]
changed = original.copy()
changed[:, 0] = (original[:, 0] + 1) % len(ALPHABET)
with minirc.no_grad():
    moved = np.abs(rotary(original).data - rotary(changed).data).max(axis=(0, 2))  # (N,)
reach = np.flatnonzero(moved).max()
print("The last position whose logits change:", reach)

# %% tags=["claims"]
assert reach == 30

# %% [markdown]
# So models that use windows often keep some blocks without one. In gpt-oss, every second block has
# a window of 128 tokens, and the others attend to the whole text.
#
# ## A head with nothing to read
#
# Adding a window after training did our model no harm. It does great harm to most large models, and
# a single head can show why.
#
# A trained head often has a job that is needed only now and then, such as finding the noun that a
# pronoun stands for. At all other tokens it should add nothing. Here is such a job. Each token has
# four random numbers, its *content*, and a feature that is 1 if the token *asks*. A token that asks
# must output the content of the token before it. Every other token must output zeros. The text
# begins with a start token, which has a feature of its own and no content.
#
# **Predict.** A query's weights always sum to 1. Where will a token that does not ask put them?
#
# <details><summary>Answer</summary>
#
# On the start token. Every query can see it, and its value is always the same, so the layer can
# learn to turn that value into zeros. A token that takes the weight when a head has nothing to read
# is called an *attention sink*.
#
# </details>


# %%
def job(rng, batch):
    content, asks = rng.normal(size=(batch, 32, 4)), rng.random((batch, 32, 1)) < 0.25
    x = np.concatenate([content, asks, np.zeros((batch, 32, 11))], axis=-1)  # (B, N, 16)
    x[:, 0] = np.eye(16)[5]  # the start token
    return Tensor(x.astype(np.float32)), np.roll(x[..., :4], 1, axis=1) * x[..., 4:5]


def trained_head(kind, **options):
    minirc.seed(0)
    layer = kind(16, 1, rotary_base=10_000, **options)
    optimizer, rng = optim.Adam(layer.parameters(), lr=0.03), np.random.default_rng(0)
    for _ in range(400):
        x, wanted = job(rng, 16)
        loss = ((layer(x)[0][..., :4] - wanted) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return layer


def report(title, layer):
    """The mean squared errors from position 8 on. Returns them, and the idle tokens' weights."""
    x, wanted = job(np.random.default_rng(1), 100)
    output, weights = layer(x)
    errors, asks = ((output.data[..., :4] - wanted) ** 2)[:, 8:], x.data[:, 8:, 4] == 1
    asking, idle = errors[asks].mean(), errors[~asks].mean()
    print(f"{title}: the error is {asking:.3f} where a token asks, and {idle:.3f} elsewhere")
    return asking, idle, weights.data[:, 0, 8:][~asks]


head = trained_head(nn.CausalSelfAttention)
asking, idle, weights = report("No window", head)
print(f"Tokens that do not ask give the start token {weights[:, 0].mean():.0%} of their weight.")

# %% tags=["claims"]
assert max(asking, idle) < 0.01
assert weights[:, 0].mean() > 0.9

# %% [markdown]
# ## Break it: the sink leaves the window
#
# **Predict.** The job needs only the previous token, so a window of 8 seems more than enough. We
# add one. Which tokens now get a wrong output: those that ask, or the others?
#
# <details><summary>Answer</summary>
#
# The others. From position 8 on, the start token is outside the window. Their weight has to go
# somewhere, so it goes to ordinary tokens, whose content then appears in the output. Training with
# the window helps only in part, since the head still has no place for unwanted weight.
#
# </details>

# %%
head.window = 8
added = report("Window added after training", head)
from_the_start = report("Trained with the window", trained_head(nn.CausalSelfAttention, window=8))

# %% tags=["claims"]
assert added[0] < 0.01
assert added[1] > 0.1
assert 0.03 < from_the_start[1] < added[1]

# %% [markdown]
# ## Two ways to keep a sink
#
# **Keep the first token.** For a model that is already trained, let every query see the first token
# as well as its window. The cache grows by only that token. This is the idea of *StreamingLLM*
# (Xiao et al., 2023), which keeps the first four.
#
# **Learn a sink.** A new model can have a sink that is no token at all. Give each head one more
# score, a parameter $s$, which takes part in the softmax but has no value:
#
# $$A_{ij} = \frac{e^{S_{ij}}}{e^{s} + \sum_k e^{S_{ik}}}$$
#
# If all of a query's scores are far below $s$, all its weights are near 0, and the head adds
# nothing. A row of weights now sums to less than 1. The attention of gpt-oss works like this.
#
# ![The sink's score is appended to each row of scores. After the softmax its weight is dropped, and
# the other weights are multiplied by the values](diagram:attention_with_a_learned_sink)


# %%
class KeepsFirst(nn.CausalSelfAttention):
    def attend(self, queries, keys, values, mask, i, j):
        return super().attend(queries, keys, values, mask | (j == 0), i, j)


class LearnedSink(nn.CausalSelfAttention):
    def __init__(self, dim, heads, **options):
        super().__init__(dim, heads, **options)
        self.sinks = nn.Parameter(np.zeros(heads, np.float32))  # s

    def attend(self, queries, keys, values, mask, i, j):
        scores = queries @ keys.mT / queries.shape[-1] ** 0.5 - 1e9 * ~mask  # (B, H, N, N)
        column = self.sinks[:, None, None] * np.ones((*scores.shape[:-1], 1))  # (B, H, N, 1)
        weights = softmax(concatenate([scores, column], axis=-1))[..., :-1]
        return weights @ values, weights


keeping = KeepsFirst(16, 1, rotary_base=10_000, window=8)
keeping.load_state_dict(head.state_dict())  # the weights that failed with the window
kept = report("Window, and the first token", keeping)

ours = trained_head(LearnedSink, window=8)
learned = report("Window, and a learned sink", ours)
print(f"The weights of a token that does not ask sum to {learned[2].sum(axis=1).mean():.2f}.")

library = nn.variants.SinkAttention(16, 1, rotary_base=10_000, window=8)
library.load_state_dict(ours.state_dict())
x = minirc.randn(2, 10, 16)
same = np.allclose(ours(x)[0].data, library(x)[0].data, atol=1e-4)
print("Ours equals nn.variants.SinkAttention:", same)

# %% tags=["claims"]
assert max(*kept[:2], *learned[:2]) < 0.01
assert learned[2].sum(axis=1).mean() < 0.05
assert same

# %% [markdown]
# ## GPT-2's own sink
#
# Nobody gave GPT-2 a sink, and our text has no start token. But whatever token comes first is the
# only one that every query can see. We give GPT-2 128 tokens of the novel, and draw the mean weight
# that the last 64 put on the first, for each of its 144 heads.
#
# Then we try a window of 32, with and without the first token. `nn.edit_attention` replaces each
# block's weights by a function of them. Ours sets the hidden weights to 0 and scales each row to
# sum to 1 again, which is what a mask does. The cell needs GPT-2's weights, and says how to get
# them if they are missing.

# %%
if gpt2 := published_gpt2():
    tokens = np.array([gpt2.encode(text[text.index("Sir Walter") :][:1000])[:129]])
    with minirc.no_grad(), nn.record_attention(gpt2.model) as maps:
        gpt2.model(tokens[:, :-1])
    on_first = np.array([block.data[0, :, 64:, 0].mean(axis=-1) for block in maps.values()])
    show(score_grids({"GPT-2: weight on the first token": on_first}), "26-gpt2")
    print(f"The mean over all heads is {on_first.mean():.0%}.")

    def loss_seeing(visible):
        def hide(weights):
            left = (weights + 1e-30) * visible  # the tiny number prevents 0 / 0
            return left / left.sum(axis=-1, keepdims=True)

        with minirc.no_grad(), nn.edit_attention(gpt2.model, dict.fromkeys(maps, hide)):
            return nn.cross_entropy(gpt2.model(tokens[:, :-1])[:, 64:], tokens[:, 65:]).item()

    i, j = np.indices((128, 128))
    window = (j <= i) & (i - j < 32)
    masks = {"all tokens": j <= i, "a window": window, "a window and the first": window | (j == 0)}
    seeing = {name: loss_seeing(visible) for name, visible in masks.items()}
    for name, loss in seeing.items():
        print(f"Its loss when it sees {name}: {loss:.2f}")

# %% tags=["claims"]
if gpt2:
    assert on_first[5:].mean() > 0.4
    assert seeing["a window"] > seeing["all tokens"] + 2
    assert seeing["a window and the first"] < seeing["all tokens"] + 0.5

# %% [markdown]
# In the later blocks, many heads put over half of their weight on the first token, the word "Sir".
# A window alone ruins the predictions, and that one token repairs most of the damage. So a large
# weight need not mean that a head reads anything there.
#
# To train on a text of your own with this lesson's layers, give `minirc lm train` the flags
# `--attention alibi`, or `--attention sinks --window 32`.
#
# ## Exercises
#
# `write_alibi`: write the slopes, and the weights with their causal mask. Work from the equations,
# without looking at the code above. This time you have to make the distances yourself. Run the cell
# to have it checked.


# %%
def head_slopes(heads):
    """A NumPy array (H,)."""
    raise NotImplementedError  # your code here


def alibi_weights(scores, slopes):
    """The weights (B, H, N, N), from scaled scores of that shape and slopes (H,)."""
    raise NotImplementedError  # your code here


exercises.check("write_alibi")

# %% [markdown]
# ## To discuss
#
# 1. A model with ALiBi must recall a name from 10,000 tokens back. Its smallest slope is 1/256. By
#    how much must that key's scaled dot product exceed a near key's, to get the same weight?
# 2. Adding $m \, j$ to each score, with no $i$ in it, gives the same weights as ALiBi. Why?
# 3. You have a model with RoPE that was trained on 2,000 tokens, and you need 8,000. What if you
#    divide every position by 4 before the rotation? Which of our two reasons does that answer, and
#    what does it make harder?
#
# ## Further reading
#
# - Ofir Press, Noah Smith and Mike Lewis (2022), *Train Short, Test Long*. ALiBi.
# - Guangxuan Xiao and others (2023), *Efficient Streaming Language Models with Attention Sinks*.
# - Shouyuan Chen and others (2023), *Extending Context Window of Large Language Models via
#   Positional Interpolation*. The idea of question 3.
# - OpenAI (2025), *gpt-oss-120b & gpt-oss-20b Model Card*. Windows and learned sinks in one model.
