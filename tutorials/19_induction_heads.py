# %% [markdown]
# # 19. Induction heads
#
# A language model can repeat a name that it met for the first time a sentence ago. That is a simple
# case of *in-context learning*: the model uses a pattern in its prompt, with no change to its
# parameters. In this lesson you build the mechanism by hand, see the same one appear in training,
# and test it with ablations. You then ask whether a heat map of attention explains a prediction.
#
# Finding out how a trained model computes its answers is called *mechanistic interpretability*.
# This lesson builds on lessons 12, 14 and 17.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Tensor, nn, optim, softmax
from minirc.course.lessons import new_plot, show
from minirc.lm import LanguageModel, copying_accuracy, head_scores
from minirc.lm.heads import repeated_tokens
from minirc.viz.head_scores import score_grids
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=2, suppress=True)

# %% [markdown]
# ## The problem
#
# Each text is a start token, and then some random letters that repeat: `^qdxmbqdxmbqdx`. Every text
# has new letters, so there is nothing to memorize. The number of letters that repeat, the *period*,
# varies from 4 to 17. So the model cannot attend to a fixed distance back, as it did in lesson 17.
#
# We train lesson 17's GPT with RoPE, with one block of one head. `copying_accuracy` gives it a
# string of random letters twice, and measures what share of the second copy it predicts.
#
# **Predict.** After the first copy, the right answer is always in the text. Will one block learn to
# find it?
#
# <details><summary>Answer</summary>
#
# No. After "qdxmbq", it needs the letter that *follows the earlier q*, which is "d". In the first
# block, the key of "d" is computed from "d" and its position alone. It says nothing about the
# letter before it, so no query can select it.
#
# </details>

# %%
ALPHABET = "^abcdefghijklmnopqrstuvwxyz"


def repeats(rng):
    letters = [1 + rng.permutation(26)[:period] for period in rng.integers(4, 18, size=16)]
    return np.array([[0, *np.resize(row, 33)] for row in letters])  # (16, 34)


def train(blocks):
    minirc.seed(0)
    options = {"context": 33, "positions": "rotary", "tied": False, "feed_forward": 32}
    model, rng, losses = nn.GPT(27, 64, 1, blocks, **options), np.random.default_rng(0), []
    optimizer = optim.Adam(model.parameters(), lr=0.003)
    for _ in range(600):
        ids = repeats(rng)
        loss = nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    lm = LanguageModel(model, ALPHABET)  # the model, together with its tokenizer
    print(f"It copies {copying_accuracy(lm):.0%} of the letters.")
    return lm, losses


shallow, one_block = train(blocks=1)

# %% tags=["claims"]
assert copying_accuracy(shallow) < 0.4

# %% [markdown]
# ## Two heads, by hand
#
# So each key has to say which token came before it. Two heads, in different blocks, can arrange
# that and use it. Let $e_i$ be the *one-hot* vector of the token at position $i$. It has one
# feature for each of the $V$ tokens in the vocabulary: 1 for that token, and 0 for all others. So
# $e_i \cdot e_j$ is 1 for equal tokens, and 0 otherwise.
#
# **First, copy the previous token.** One head attends to the position just before its own, which
# needs only the positions, as in lesson 11. Its output at position $j$ is $p_j = e_{j-1}$, and that
# is added to the residual stream. This is a *previous-token head*.
#
# **Then compare with it.** A head in a later block takes its query from the token, and its key from
# the first head's output:
#
# $$S_{ij} = c \; e_i \cdot p_j = c \; e_i \cdot e_{j-1}$$
#
# With a large constant $c$, position $i$ attends to each position $j$ that comes just after an
# earlier copy of its own token.
#
# **Predict the token found there.** The value is $e_j$, and we use the head's output as the
# prediction. So "A B ... A" leads to "B". This second head is an *induction head*. Parts of a model
# that work together on one task, like these two heads, are called a *circuit*.
#
# ![The induction head takes its queries and values from the tokens, and its keys from the output of
# the previous-token head](diagram:induction_circuit)
#
# **Predict.** Draw the induction head's attention weights for `^qdxmbqdxmb`, with a row for each
# query and a column for each key. Where is the weight in the rows of the second copy?
#
# <details><summary>Answer</summary>
#
# On a diagonal stripe four positions back, which is one less than the period. The second q attends
# to the first d, the second d to the first x, and so on. In the first copy no key matches, so each
# row's weight is spread evenly over the positions so far.
#
# </details>


# %%
def show_weights(weights, text, title, name):
    figure = heat_map(weights, list(text), list(text), title)
    figure.axes[0].set(xlabel="token attended to (key)", ylabel="token that attends (query)")
    figure.axes[0].tick_params(labelrotation=0)
    show(figure, name)


text = "^qdxmbqdxmb"
e, positions = Tensor(np.eye(27)[[ALPHABET.index(c) for c in text]]), np.arange(len(text))
causal = positions[:, None] >= positions

one_back = Tensor(20.0 * (positions[:, None] - positions == 1))  # scores from the positions alone
p = softmax(one_back, mask=causal) @ e  # (N, V): the previous token at each position
weights = softmax(20 * e @ p.mT, mask=causal)  # (N, N)
prediction = weights @ e  # (N, V)

same = np.allclose(prediction.data, nn.dot_product_attention(20 * e, p, e, causal)[0].data)
print("Ours equals nn.dot_product_attention:", same)
guesses = "".join(ALPHABET[i] for i in prediction.argmax(axis=-1))
print("At the letters", text[6:], "of the second copy, it predicts", guesses[6:])
show_weights(weights.data, text, "An induction head, by hand", "19-by-hand")

# %% tags=["claims"]
assert same
assert guesses[6:] == "dxmbq"
assert (weights.data[6:].argmax(axis=1) == positions[6:] - 4).all()
assert np.allclose(weights.data[5, :6], 1 / 6, atol=1e-4)

# %% [markdown]
# An induction head is ordinary attention. The only special thing is that its keys come from another
# head's output, which is called *K-composition*. That is why it takes two blocks.
#
# ## Training finds the same circuit
#
# We give the model a second block, and change nothing else.
#
# **Predict.** Neither head is useful without the other. What shape does the loss curve have?
#
# <details><summary>Answer</summary>
#
# It stays near the curve of the one-block model for a while, and then drops suddenly. While the
# first head is weak, the second gets little gradient, and the reverse. Once either begins to work,
# each speeds up the other's learning. Papers call such a drop a *phase change*.
#
# </details>

# %%
lm, two_blocks = train(blocks=2)

axes = new_plot(xlabel="step", ylabel="cross-entropy", ylim=(0, 3.6))
axes.plot(one_block, label="one block", linewidth=1)
axes.plot(two_blocks, label="two blocks", linewidth=1)
axes.legend()
show(axes, "19-losses")

# %% tags=["claims"]
assert copying_accuracy(lm) > 0.8
assert abs(np.mean(two_blocks[30:50]) - np.mean(one_block[30:50])) < 0.2
assert np.mean(two_blocks[-50:]) < np.mean(one_block[-50:]) - 1

# %% [markdown]
# The loss cannot reach 0, since the first copy is random. The drop depends on the learning rate. At
# 0.0003, and also at 0.03, it does not come within these 600 steps. So a run that fails to copy
# does not prove that a model cannot.
#
# Did the model find *our* circuit? `nn.record_attention` collects the attention weights of every
# head in a forward pass.
#
# To compare heads by a number, `head_scores` runs the model on random tokens that are written
# twice. A head's *previous-token score* is its mean weight on the position just before the query.
# Its *induction score* is its mean weight on the stripe, in the rows of the second copy.

# %%
text = "^qdxmbrkfqdxmbrkf"
with nn.record_attention(lm.model) as maps:
    lm.model([lm.encode(text)])
scores = head_scores(lm)  # for each kind of score, an array (blocks, heads)
for block, weights in enumerate(maps.values()):
    show_weights(weights.data[0, 0], text, f"Block {block}", f"19-{block}")
    previous, induction = scores["previous_token"][block, 0], scores["induction"][block, 0]
    print(f"block {block}: previous-token score {previous:.2f}, induction score {induction:.2f}")

# %% tags=["claims"]
assert scores["previous_token"][0, 0] > 0.5
assert scores["induction"][1, 0] > 0.5
assert weights.data[0, 0, 1:9, 0].mean() > 0.5

# %% [markdown]
# The head in block 0 attends mostly to the previous token. The head in block 1 has the stripe,
# seven positions back for this period of 8. It differs from our hand-built head in the first copy,
# where no key matches: there it attends mostly to the start token. A token that takes the weight
# when a head has nothing to read is called an *attention sink*.
#
# ## Break it: ablate a head
#
# So far we have only looked at the weights. To test our explanation, we ablate each head in turn,
# as in lesson 12. The name "1.0" means head 0 of block 1.
#
# **Predict.** The head in block 0 does not attend to the token that has to be predicted. What
# happens to the copying without that head? And to the induction score of block 1?
#
# <details><summary>Answer</summary>
#
# Most of both is lost. Without the previous-token head, the induction head's keys no longer say
# which token came before. So a head can be necessary for a prediction without attending to the
# token that is predicted.
#
# </details>

# %%
ablated = {}
for head in ("0.0", "1.0"):
    with nn.edit_attention(lm.model, nn.knock_out(lm.model, [head])):
        accuracy, induction = copying_accuracy(lm), head_scores(lm)["induction"][1, 0]
    print(f"without head {head}: it copies {accuracy:.0%}; induction score {induction:.2f}")
    ablated[head] = accuracy, induction

# %% tags=["claims"]
assert all(accuracy < 0.3 and induction < 0.3 for accuracy, induction in ablated.values())

# %% [markdown]
# ## Does attention explain a prediction?
#
# The reverse can happen too: a head can attend to the right token and have no effect. A head adds
# $A V W_O$ to the residual stream, where $V$ now means its values, and a heat map shows only the
# weights $A$. We set the induction head's $W_O$ to 0.
#
# **Predict.** How does its heat map change?
#
# <details><summary>Answer</summary>
#
# Not at all. The head still attends to the right answer, but the model can no longer copy.
# Attention weights show which tokens a head reads. They do not show whether the model uses what it
# read.
#
# </details>

# %%
W_O = lm.model.blocks[1].attention.output.weight
kept, W_O.data = W_O.data, np.zeros_like(W_O.data)
accuracy, induction = copying_accuracy(lm), head_scores(lm)["induction"][1, 0]
W_O.data = kept
print(f"The induction score is {induction:.2f}, and the model copies {accuracy:.0%}.")

# %% tags=["claims"]
assert induction == scores["induction"][1, 0]
assert accuracy < 0.3

# %% [markdown]
# So use heat maps and scores to find candidates, and ablations to test them. We do both for the 16
# heads of the language model that comes with minirc. It was trained on Wikipedia, and on repeating
# texts like ours.
#
# The left picture shows each head's induction score. The right one shows how much the copying
# accuracy falls when that head alone is ablated. As in most papers, a block is called a *layer*
# here.

# %%
packaged = LanguageModel.load()
usual = copying_accuracy(packaged)


def lost_without(*heads):
    with nn.edit_attention(packaged.model, nn.knock_out(packaged.model, heads)):
        return max(0, usual - copying_accuracy(packaged))


induction_scores = head_scores(packaged)["induction"]
lost = np.array([[lost_without(f"{layer}.{head}") for head in range(4)] for layer in range(4)])
show(score_grids({"induction score": induction_scores, "accuracy lost": lost}), "19-packaged")
layer, head = np.unravel_index(lost.argmax(), lost.shape)
together = lost_without("2.0", "2.1", "2.2", "2.3")
print(f"The most that one ablation loses is {lost.max():.0%}, for head {layer}.{head}.")
print(f"In layer 2, one ablation loses at most {lost[2].max():.0%}, and all four {together:.0%}.")

# %% tags=["claims"]
assert induction_scores[2].min() > 0.8
assert lost[2].max() < 0.1 < 0.9 < together
assert induction_scores[layer, head] < 0.1
assert layer == 0
assert lost.max() < 0.25

# %% [markdown]
# The two pictures differ. All four heads of layer 2 are induction heads, yet ablating any one of
# them changes almost nothing, because the other three do the same work. The heads are *redundant*.
# No single ablation loses much, so the right picture is pale. Its darkest square is a head in layer
# 0, whose induction score is near 0.
#
# So an ablation can mislead as well. It shows whether a head is *necessary*, and a head can be
# useful without being necessary.
#
# `minirc lab` lets you ablate ("knock out") heads by clicking, and
# `minirc lm heads --model openai-community/gpt2` finds the induction heads of GPT-2.
#
# ## Exercises
#
# 1. Write `induction_score`. It gets one head's attention weights $(N, N)$ for a start token
#    followed by two copies of `period` tokens. For each token of the second copy, take its weight
#    on the position just after the same token in the first copy. Return the mean of those weights.
#    Run the cell to compare your scores for the packaged model's 16 heads with those of
#    `head_scores`.
# 2. Which heads of the packaged model are the previous-token heads for layer 2? Find candidates
#    with `head_scores(packaged)["previous_token"]`, and test them with `lost_without`.


# %%
def induction_score(weights, period):
    return None  # your code here


def check(score):
    ids, period = repeated_tokens(packaged, texts=4, seed=0)  # the texts that head_scores uses
    with minirc.no_grad(), nn.record_attention(packaged.model) as maps:
        packaged.model(ids)
    heads = [head for weights in maps.values() for head in weights.data.mean(axis=0)]  # 16 (N, N)
    yours = [score(weights, period) for weights in heads]
    if yours[0] is None:
        return "not started"
    if np.allclose(yours, induction_scores.ravel(), atol=1e-5):
        return "passed"
    return f"wrong: yours are\n{np.reshape(yours, (4, 4))}\nand should be\n{induction_scores}"


print(check(induction_score))

# %% tags=["claims"]
assert check(lambda weights, period: np.diagonal(weights, 1 - period)[2:].mean()) == "passed"
assert check(lambda weights, period: np.diagonal(weights, 1 - period)[3:].mean()) != "passed"
assert check(lambda weights, period: np.diagonal(weights, -period)[1:].mean()) != "passed"
assert lost_without("1.0", "1.2", "1.3") > 0.5  # the guide's answer to the second exercise

# %% [markdown]
# ## To discuss
#
# 1. In "A B ... A C ... A", what does our hand-built head predict? What would a head need in order
#    to prefer one of the two?
# 2. Why did we vary the period? What would the model have learned with a period of 8 in every text?
# 3. Two heads do the same work, and each alone is enough. What do ablations of single heads report?
#    What experiment would show that the heads are useful?
#
# ## Further reading
#
# - Nelson Elhage and others (2021), *A Mathematical Framework for Transformer Circuits*.
#   K-composition, and other ways in which one head uses another's output.
# - Catherine Olsson and others (2022), *In-context Learning and Induction Heads*. The phase change,
#   in large models. Its "prefix matching" score is like our induction score.
# - Sarthak Jain and Byron Wallace (2019), *Attention is not Explanation*, and the reply by Sarah
#   Wiegreffe and Yuval Pinter (2019), *Attention is not not Explanation*.
