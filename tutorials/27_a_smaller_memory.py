# %% [markdown]
# # 27. A smaller memory: latent attention, linear attention and the delta rule
#
# The KV cache is a model's memory of its text, and it grows with every token. In this lesson you
# make each token's entry smaller, and then replace the whole cache by one matrix that never grows.
# You measure what each of these memories can still recall, and how many bytes it keeps. It builds
# on lesson 17.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, concatenate, nn, optim, softmax, stack, zeros
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.nn.multi_head import merge_heads, split_heads

np.set_printoptions(precision=2, suppress=True)
rng = np.random.default_rng(0)

# %% [markdown]
# ## The problem
#
# Our test of a memory is like a telephone book. Each of the first tokens holds a *pair*: a name,
# which is 16 random numbers, and one of 16 labels. Then come 16 questions. Each repeats one of the
# names, and the layer must output its label. This task is called *associative recall*. Every text
# has new names, so the answers cannot be in the parameters. They have to be in the cache.
#
# We train a single attention layer with 4 heads of 8 features, on texts of 4 to 32 pairs. The order
# of the pairs does not matter, so there is no positional encoding. Then we test it on 2 to 128
# pairs.
#
# **Predict.** Lesson 17's grouped-query attention with one key-value head, $G = 1$, has a quarter
# of the cache. In that lesson it lost nothing. Does it lose anything here?
#
# <details><summary>Answer</summary>
#
# Yes, when there are many pairs. Its only key has 8 features, so it cannot hold all 16 numbers of a
# name. The more names there are, the more often two of them get similar keys. And its cache still
# grows with every pair.
#
# </details>

# %%
PAIRS = [2, 4, 8, 16, 32, 64, 128]


def quiz(rng, batch, pairs):
    """The tokens (B, pairs + 16, 32), and the 16 answers of each text."""
    names, labels = rng.normal(size=(batch, pairs, 16)), rng.integers(16, size=(batch, pairs))
    asked = np.arange(batch)[:, None], rng.integers(pairs, size=(batch, 16))
    book = np.concatenate([names, 4 * np.eye(16)[labels]], axis=-1)
    questions = np.concatenate([names[asked], np.zeros((batch, 16, 16))], axis=-1)
    return Tensor(np.concatenate([book, questions], axis=1).astype(np.float32)), labels[asked]


def answers(layer, x):
    return layer(x)[0][:, -16:, :16]  # at each question, the first 16 features are the logits


right, kept = {}, {}


def measure(name, kind, **options):
    """Train a layer. Note its share of right answers, and its cache's bytes, for each of PAIRS."""
    minirc.seed(0)
    layer, rng = kind(32, 4, **options), np.random.default_rng(0)
    optimizer = optim.Adam(layer.parameters())
    for step in range(400):
        x, labels = quiz(rng, 16, rng.choice([4, 8, 16, 32]))
        loss = nn.cross_entropy(answers(layer, x), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.lr = 0.02 * min(1, 2 * (1 - step / 400))  # it falls to 0 in the second half
        optimizer.step()

    right[name], kept[name] = [], []
    for pairs in PAIRS:
        (x, labels), cache = quiz(np.random.default_rng(1), 50, pairs), nn.KVCache()
        with minirc.no_grad():
            right[name].append((answers(layer, x).argmax(axis=-1) == labels).mean())
            layer(x[:1, :pairs], cache=cache)
        kept[name].append(cache.nbytes)
    for n in (1, 4, 6):
        print(f"{name}, {PAIRS[n]:3} pairs: {right[name][n]:4.0%} right, {kept[name][n]:6,} bytes")


measure("multi-head", nn.CausalSelfAttention)
measure("G = 1", nn.CausalSelfAttention, kv_heads=1)

# %% tags=["claims"]
assert right["multi-head"][4] > 0.9
assert right["G = 1"][6] < right["multi-head"][6] - 0.05
assert kept["multi-head"] == [4 * size for size in kept["G = 1"]] == [256 * n for n in PAIRS]

# %% [markdown]
# ## Latent attention
#
# With $G = 1$, we decided how a token's 16 cached numbers are used: 8 are the key of every head,
# and 8 the value of every head. *Multi-head latent attention (MLA)*, from the DeepSeek models, lets
# training decide. It makes one short vector $c = x W_C$ for each token, the *latent*. Each head
# then makes its own key and value from it:
#
# $$k = c \, W_K \qquad v = c \, W_V$$
#
# The cache keeps only $c$. It seems that each decoding step must now make all the keys and values
# again. But a product of matrices can be bracketed in either way:
#
# $$q \cdot (c_j W_K) = (q W_K^\top) \cdot c_j \qquad\qquad \sum_j A_j \, (c_j W_V) = \Big( \sum_j
# A_j c_j \Big) W_V$$
#
# So we apply $W_K^\top$ once to the query, attend to the latents themselves, and apply $W_V$ once
# to the result. Papers say that the two matrices are *absorbed*.
#
# **Predict.** RoPE rotates each key by its position. Can we still absorb $W_K$, if we rotate the
# absorbed query and the latents instead?
#
# <details><summary>Answer</summary>
#
# No. The rotation belongs between $W_K$ and the query, and it is different for each key. The order
# of matrices in a product matters, so we cannot move it to the other side of $W_K$.
#
# </details>

# %%
latents = Tensor(rng.normal(size=(50, 12)))  # the cache of 50 tokens
w_key, w_value, query = (Tensor(rng.normal(size=(rows, 8)) / 3) for rows in (12, 12, 1))

usual = softmax(query @ (latents @ w_key).T) @ (latents @ w_value)
absorbed = (softmax((query @ w_key.T) @ latents.T) @ latents) @ w_value
same = np.allclose(usual.data, absorbed.data)
print("Attending to the latents gives the same output:", same)

usual = nn.rotate(query, start=49) @ nn.rotate(latents @ w_key).T
absorbed = nn.rotate(query @ w_key.T, start=49) @ nn.rotate(latents).T
same_with_rope = np.allclose(usual.data, absorbed.data)
print("With RoPE, it gives the same scores:", same_with_rope)

# %% tags=["claims"]
assert same
assert not same_with_rope

# %% [markdown]
# So MLA does not rotate those keys. It caches a second, short key for RoPE, which all the heads
# share, and adds that key's score to the other. In minirc's layer it has 4 features here. With a
# latent of 12, a token takes 16 numbers, just as with $G = 1$.

# %%
measure("latent", nn.variants.LatentAttention, rank=12)

# %% tags=["claims"]
assert kept["latent"] == kept["G = 1"]
assert right["latent"][6] > right["G = 1"][6]

# %% [markdown]
# With the same bytes it recalls more than $G = 1$, by a margin that depends on the seed. It can
# even beat multi-head attention on this task, but that comparison is not quite fair: with the
# second key, each of its scores compares 12 features and not 8. And its cache still grows with
# every token.
#
# ## Linear attention
#
# Why must we keep every key? Because in $e^{q \cdot k}$ the query and the key cannot be separated,
# so nothing can be summed before the query is known. Leave out the softmax, and use the dot
# products themselves as the weights. With $q$, $k$ and $v$ as rows, the query then moves out of the
# sum:
#
# $$o_t = \sum_{j \le t} (q_t \cdot k_j) \, v_j = q_t \sum_{j \le t} k_j^\top v_j = q_t S_t$$
#
# Each $k_j^\top v_j$ is a column times a row, an *outer product*, so it is a $d \times d$ matrix.
# Their sum $S$ is called the *state*. It is all that we need of the past, and each token adds to
# it:
#
# $$S_t = S_{t-1} + k_t^\top v_t$$
#
# This is *linear attention*: its time is linear in the length of the text, and its memory is
# constant. A layer that carries a state of fixed size from each token to the next is a *recurrent
# neural network (RNN)*.
#
# **Predict.** We store pairs whose keys have length 1, and then use the key $k_1$ as the query.
# When do we get back exactly $v_1$? For how many pairs can that hold, with keys of 8 features?
#
# <details><summary>Answer</summary>
#
# We get $v_1 + \sum_{j \ne 1} (k_1 \cdot k_j) \, v_j$. So the other values leak in, unless their
# keys are at right angles to $k_1$. That leak is called *interference*. With 8 features, at most 8
# keys can all be at right angles to each other. A softmax has no such limit, since it can give
# nearly all the weight to the best match.
#
# </details>


# %%
def add(state, key, value, beta=1):
    """The state (..., d, d) after a key and a value (..., 1, d). β says how strongly to write."""
    return state + key.mT @ (beta * value)


def stored(write, keys, values):
    state = zeros((keys.shape[1], values.shape[1]))
    for t in range(len(keys)):
        state = write(state, keys[t : t + 1], values[t : t + 1])
    return state


def unit(x):
    return x / ((x * x).sum(axis=-1, keepdims=True) + 1e-12) ** 0.5


keys, values = unit(Tensor(rng.normal(size=(8, 8)))), Tensor(rng.normal(size=(8, 8)))
same = np.allclose((query @ stored(add, keys, values)).data, ((query @ keys.T) @ values).data)
print("The state gives the same output as a weight for each key:", same)

errors = {}
for name, own in {"at right angles": Tensor(np.eye(8)), "at random angles": keys}.items():
    errors[name] = ((own @ stored(add, own, values) - values) ** 2).mean().item()
    print(f"8 keys {name}: the values come back with a mean squared error of {errors[name]:.2f}")

# %% tags=["claims"]
assert same
assert errors["at right angles"] < 1e-10
assert errors["at random angles"] > 0.2

# %% [markdown]
# The first paper on linear attention stayed closer to the softmax. It makes all the features of the
# queries and keys positive, and divides by the sum of the weights. `nn.variants.LinearAttention`
# and this lesson's exercise do that too. Many later models leave out both, as we do.
#
# ## Break it: the same key twice
#
# Facts change in the course of a text: a variable gets a new value, or a person moves to another
# room.
#
# **Predict.** We store the value (1, 0) under some key, and later the value (0, 1) under the same
# key. What does that key recall?
#
# <details><summary>Answer</summary>
#
# The sum, (1, 1). Nothing in the state says which value came last, and nothing is ever removed from
# it.
#
# </details>

# %%
twice, old_and_new = keys[[0, 0]], Tensor(np.eye(2))
summed = (keys[:1] @ stored(add, twice, old_and_new)).data
print(summed)

# %% tags=["claims"]
assert np.allclose(summed, [1, 1])

# %% [markdown]
# ## The delta rule
#
# So read before you write. The state now recalls $kS$ for the key $k$, and it should recall $v$.
# Add only the difference, the *delta*:
#
# $$S_t = S_{t-1} + \beta \, k_t^\top \, (v_t - k_t S_{t-1})$$
#
# This is the *delta rule*. The key has length 1, so $k k^\top = 1$, and afterwards it recalls
# $(1 - \beta) \, kS + \beta \, v$. With $\beta = 1$ the new value replaces the old one, and with
# $\beta = 0$ nothing is written. The layer computes $\beta$ from each token.
#
# ![The key reads the state. The difference from the value is written back under the same key, and
# the query reads the new state](diagram:delta_rule_step)
#
# **Predict.** We store 32 pairs with random keys of 8 features, with each of the two rules. Which
# pairs come back best: the first, the last, or all alike?
#
# <details><summary>Answer</summary>
#
# With the sum, all come back equally badly. With the delta rule, the last is exact, and the error
# grows with a pair's age. Each write erases a part of what is stored under similar keys. The state
# is no larger than before, but it now prefers what is recent.
#
# </details>


# %%
def overwrite(state, key, value, beta=1):
    return add(state, key, value - key @ state, beta)


replaced = (keys[:1] @ stored(overwrite, twice, old_and_new)).data
print("The key that was written twice recalls", replaced.round(6) + 0)

axes = new_plot(xlabel="pair, in the order of writing", ylabel="mean squared error")
keys, values = unit(Tensor(rng.normal(size=(200, 32, 8)))), Tensor(rng.normal(size=(200, 32, 8)))
for name, write in {"sum": add, "delta rule": overwrite}.items():
    states = stack([stored(write, keys[trial], values[trial]) for trial in range(200)])
    errors[name] = ((keys @ states - values) ** 2).data.mean(axis=(0, 2))
    axes.plot(range(1, 33), errors[name], ".-", label=name)
axes.legend()
show(axes, "27-ages")

# %% tags=["claims"]
assert np.allclose(replaced, [0, 1], atol=1e-6)
assert errors["sum"].max() < 1.4 * errors["sum"].min()
assert errors["delta rule"][-1] < 1e-10
assert errors["delta rule"][0] > errors["delta rule"][-5] > errors["delta rule"][-2]

# %% [markdown]
# The values have a variance of 1, so an error above 1 is worse than answering with zeros. Only the
# last few pairs are really recalled.
#
# The *gated delta rule* also multiplies the state by a number $\alpha$ between 0 and 1 before each
# write. The layer computes $\alpha$ from the token too, so it can forget everything at once, as
# when the subject changes. `nn.variants.DeltaAttention` is that layer, as Qwen3-Next has it.
#
# ## Recall against bytes
#
# Now we put each rule in a layer, with a state for each head, and train it like the others. Both
# get a learned $\beta$, so that the questions need not be written into the state. The loop is slow
# in training. minirc's own layers compute the same kind of state for a *chunk* of many tokens at
# once.
#
# **Predict.** The four states hold $4 \times 8 \times 8$ numbers, as many as the multi-head cache
# has after 4 pairs. Can they recall more than 4 pairs? Can they recall 128?
#
# <details><summary>Answer</summary>
#
# More than 4, since they need only tell which of 16 labels is the likeliest, and that survives some
# interference. But not 128. A memory of fixed size must fail at some length, whatever its rule.
#
# </details>


# %%
class Recurrent(nn.MultiheadAttention):
    def __init__(self, dim, heads, write):
        super().__init__(dim, heads)
        self.write, self.strength = write, nn.Linear(dim, heads)

    def forward(self, x, cache=None):
        """`x` is a whole text. A cache is only given the last state, for us to measure."""
        queries, keys, values = self.project(x, x)  # (B, H, N, d) each
        keys, beta = unit(keys), split_heads(self.strength(x).sigmoid(), self.heads)
        state, outputs = zeros((keys.shape[-1], values.shape[-1])), []
        for t in range(x.shape[1]):
            q, k, v, b = (y[:, :, t : t + 1] for y in (queries, keys, values, beta))
            state = self.write(state, k, v, b)  # (B, H, d, d)
            outputs.append(q @ state)
        if cache:
            cache.state = state
        return self.output(merge_heads(concatenate(outputs, axis=2))), None


measure("linear", Recurrent, write=add)
measure("delta rule", Recurrent, write=overwrite)

axes = new_plot(xlabel="pairs stored", ylabel="share of right answers", xscale="log")
axes.set(ylim=(0, 1.05))
axes.set_xticks(PAIRS, PAIRS)
for name in right:
    axes.plot(PAIRS, right[name], "o-", label=name)
axes.legend()
show(axes, "27-pairs")

axes = new_plot(xlabel="bytes kept", ylabel="pairs recalled", xscale="log", yscale="log")
recalled = {name: np.array(right[name]) * PAIRS for name in right}
for name, marker in zip(right, "osD^v", strict=True):
    axes.plot(kept[name], recalled[name], marker=marker, fillstyle="none", label=name)
axes.legend()
show(axes, "27-bytes")

# %% tags=["claims"]
for name in ("linear", "delta rule"):
    assert kept[name] == [1024] * len(PAIRS)
    assert right[name][2] > 0.9
    assert right[name][6] < 0.5 < right["G = 1"][6]
    assert recalled[name][3] > 2.5 * recalled["multi-head"][1]

# %% [markdown]
# In the second plot, each mark is one number of pairs, from 2 to 128. "Pairs recalled" is that
# number times the share of right answers, of which a guess gets 1/16. The three caches move to the
# right as they recall more. The two states stay at 1,024 bytes. For that size they recall far more
# than the multi-head cache does, but they cannot grow when the text needs it.
#
# The delta rule is no better than the sum here. Each name occurs once, and a question is as likely
# to ask for an old pair as for a new one. So there is nothing to overwrite, and no gain in
# preferring what is recent. In real text, both matter.
#
# A state is cheap, and a cache recalls more, so many recent models have both. In Qwen3-Next, three
# of every four blocks use the gated delta rule, and the fourth keeps a cache. Such a model is
# called a *hybrid*. To train one, give `minirc lm train` the flag
# `--attention delta,delta,delta,standard`.
#
# ## Exercises
#
# Write each answer in its cell, and run the cell to have it checked. In both, a key and a value are
# plain vectors for each text of a batch, $(B, D)$ and $(B, E)$, and the state is $(B, D, E)$.
#
# `write_linear_attention`: write the first paper's form, for queries and keys that are already
# positive. The weight of key $j$ is $q \cdot k_j / \sum_j q \cdot k_j$. The query moves out of the
# denominator too, so keep the `total` of the keys beside the state.


# %%
def remember(state, total, key, value):
    """The state (B, D, E) and the total (B, D) after one more key and value."""
    raise NotImplementedError  # your code here


def recall(state, total, query):
    """The weighted mean of the values so far, (B, E), for a query (B, D)."""
    raise NotImplementedError  # your code here


def linear_attention(queries, keys, values):
    """All the outputs (B, N, E), token by token, for queries and keys (B, N, D)."""
    batch, length, dim = keys.shape
    state, total, outputs = zeros((batch, dim, values.shape[-1])), zeros((batch, dim)), []
    for i in range(length):
        raise NotImplementedError  # your code here
    return stack(outputs, axis=1)


exercises.check("write_linear_attention")

# %% [markdown]
# `write_delta_rule`: write the delta rule, and then the gated delta rule. `beta` and `alpha` have
# one number for each text, $(B,)$. Does the key read the state before it is multiplied by $\alpha$,
# or after?


# %%
def overwrite(state, key, value, beta):
    raise NotImplementedError  # your code here


def gated(state, key, value, beta, alpha):
    raise NotImplementedError  # your code here


exercises.check("write_delta_rule")

# %% [markdown]
# ## To discuss
#
# 1. A head has keys and values of 128 features. After how many tokens is its KV cache larger than a
#    state of linear attention?
# 2. Take the loss $\frac{1}{2} \lVert kS - v \rVert^2$, and do one step of gradient descent on $S$
#    with the learning rate $\beta$. What do you get?
# 3. A sliding window also has a memory of fixed size. Which pairs does it recall, and how well? How
#    does the delta rule differ?
#
# ## Further reading
#
# - DeepSeek-AI (2024), *DeepSeek-V2: A Strong, Economical, and Efficient Mixture-of-Experts
#   Language Model*. Latent attention.
# - Angelos Katharopoulos and others (2020), *Transformers are RNNs*. Linear attention.
# - Imanol Schlag, Kazuki Irie and Jürgen Schmidhuber (2021), *Linear Transformers Are Secretly Fast
#   Weight Programmers*. The limit of the sum, and the delta rule.
# - Songlin Yang, Jan Kautz and Ali Hatamizadeh (2024), *Gated Delta Networks*.
# - Simran Arora and others (2024), *Simple Linear Attention Language Models Balance the
#   Recall-Throughput Tradeoff*. Recall against the size of the memory, in larger models.
