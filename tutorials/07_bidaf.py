# %% [markdown]
# # 7. BiDAF
#
# In the baseline, a GRU first has to copy every clue into the answer's vector, and only then is
# that vector compared with the question. *Bidirectional attention flow*, or BiDAF (Seo et al.,
# 2017), can compare each word with the question first, and pass the results to the answer
# afterwards. In this lesson you derive it, build it into a reader, and test whether the reader
# really uses what its attention maps show. It follows lesson 6.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import numpy as np

import minirc
from minirc import Mask, Tensor, concatenate, nn, optim, softmax, where
from minirc.course import exercises
from minirc.course.lessons import SMALL, new_plot, show
from minirc.reader import ReaderConfig
from minirc.reader.word_reader import WordReader
from minirc.squad import GoldAnswer, Question, evaluate
from minirc.squad.examples import training_examples
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The problem
#
# In lesson 6, one animal's name was enough to find the right sentence, and it was close to the
# answer. Here four pairs of animals each find something. Every animal is in two pairs, so the
# reader needs both names in the question to choose the pair. The names may come in either order,
# and they are several words away from the answer.

# %%
ANIMALS = ["otter", "fox", "heron", "owl", "hare", "toad", "crow", "mole", "deer", "swan", "newt"]
FINDS = ["acorns", "barley", "beetles", "berries", "clover", "apples", "honey", "nuts"]


def make_question(rng, name):
    a, b, c, d = rng.choice(ANIMALS, 4, replace=False)
    pairs = rng.permuted(rng.permutation([(a, c), (a, d), (b, c), (b, d)]), axis=1)
    finds, asked = rng.choice(FINDS, 4, replace=False), rng.integers(4)
    sentences = zip(*pairs.T, finds, strict=True)
    passage = " ".join("{} met {}, then they found {}.".format(*words) for words in sentences)
    question = "What did {} and {} find?".format(*rng.permutation(pairs[asked]))
    gold = GoldAnswer(str(finds[asked]), passage.index(finds[asked]))
    return Question(name, passage, question, (gold,))


rng = np.random.default_rng(0)
training = training_examples([make_question(rng, f"train-{n}") for n in range(2000)])
validation = [make_question(rng, f"validation-{n}") for n in range(200)]
example = validation[0]
print(example.context, example.question, example.answers[0].text, sep="\n")

# %% [markdown]
# The training loop is that of lesson 6, and `model.loss` is its sum of two cross-entropies. A
# minirc reader has four layers that can be replaced. It calls them *slots*, with the names
# `encoding`, `attention`, `modeling` and `output`. Our `train` starts from the baseline, and its
# keyword arguments put other layers into those slots.
#
# **Predict.** After 150 steps, is the baseline's exact match nearest to 100, 50 or 25?
#
# <details><summary>Answer</summary>
#
# To 25, the same as a guess among the four foods. The baseline scores each word from that word's
# vector alone. So its GRU has to store both names in the vector of "nuts", in a form that matches
# them in either order. That is slow to learn.
#
# </details>


# %%
def exact_match(reader):
    return evaluate(validation, reader.predict(validation))["exact_match"]


@minirc.fast()  # the GRUs run in their faster form, as in lesson 5
def train(**slots):
    minirc.seed(0)
    config = ReaderConfig.preset("baseline", **SMALL | {"word_dim": 48}, **slots)
    reader, rng, losses = WordReader.untrained(config, training), np.random.default_rng(0), []
    optimizer = optim.Adam(reader.model.parameters(), lr=0.01)
    for _ in range(150):
        batch = reader.batcher([training[i] for i in rng.choice(len(training), 32)])
        loss = reader.model.loss(batch)
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm(optimizer.parameters, 5.0)
        optimizer.step()
        losses.append(loss.item())
    print(f"exact match {exact_match(reader):.1f}")
    return reader, losses


curves = {}
baseline, curves["baseline"] = train()

# %% tags=["claims"]
assert exact_match(baseline) < 37.5

# %% [markdown]
# A person would do the two steps in the other order. You would first mark every name that is also
# in the question, and then look for a sentence with two marks. You then do not have to remember
# which animals a sentence names, but only whether they matched.
#
# ## The similarity matrix
#
# As before, $c_i$ is the vector of a word in the passage, or context, and $q_j$ that of a word in
# the question. The baseline's dot product adds up the element-wise product $c_i \circ q_j$, with
# the same weight for every feature. BiDAF learns a weight for each feature. It also adds a term for
# each word alone, since some words deserve attention whatever they are compared with. The scores
# form the *similarity matrix* $S$:
#
# $$S_{ij} = w_1 \cdot c_i + w_2 \cdot q_j + w_3 \cdot (c_i \circ q_j)$$
#
# The last term equals $c_i \cdot (w_3 \circ q_j)$, so one matrix product computes it for all pairs.
# BiDAF uses this one matrix for attention in two directions.
#
# *Context-to-question attention* finds, for each passage word, the question words that are most
# similar to it. It is a softmax along each row, as in the baseline:
#
# $$\alpha_{ij} = \mathrm{softmax}_j \, S_{ij} \qquad a_i = \sum_j \alpha_{ij} \, q_j$$
#
# Every row of $\alpha$ sums to 1, even for a word that matches nothing. So $\alpha$ does not say
# which passage words matter more than others.
#
# *Question-to-context attention* does say that. A passage word matters if it is similar to any
# question word, so we take the largest score in its row. A softmax over the passage turns these
# maxima into weights $\beta$. Their weighted sum $c'$ is one summary of the passage, shared by all
# its words:
#
# $$\beta_i = \mathrm{softmax}_i \big( \max_j S_{ij} \big) \qquad c' = \sum_i \beta_i \, c_i$$
#
# The layer's output has to mark the words that matched. A linear layer cannot tell from
# $[c_i; a_i]$ whether the two vectors are equal, since it only adds one score for each. With their
# product it can: where $a_i = c_i$, every feature of $c_i \circ a_i$ is a square, so their sum is
# large. BiDAF's output therefore includes the products:
#
# $$g_i = [\,c_i; \; a_i; \; c_i \circ a_i; \; c_i \circ c'\,]$$
#
# Last, a biGRU reads the $g_i$, so that each word's vector also says which of its neighbours
# matched. It is called the *modeling layer*. In the diagram, B is the number of questions, N the
# length of the passage and M that of the question. D is the number of features, and H the size of
# the biGRU's state in each direction.
#
# ![BiDAF: one similarity matrix gives the attention weights of both
# directions](diagram:bidaf_layer)
#
# ## The layer
#
# We initialize $w$ so that $S$ starts as the baseline's dot product. Padding has to be masked in
# both softmaxes, and in the maximum.
#
# An *attention map* is a layer's array of attention weights for one input. Three things in the
# class only connect it to minirc's tools. `part` registers the class under a name, for one of the
# reader's slots. `attention_maps` names the maps that it returns, and the texts along their rows
# and columns. `nn.tap` returns the weights unchanged, and lets us replace them later, much as a
# forward hook does in PyTorch.


# %%
@minirc.reader.part("attention", "flow")
class Flow(nn.Module):
    attention_maps = {"alpha": ("passage", "question"), "beta": (None, "passage")}  # noqa: RUF012

    def __init__(self, features):
        self.weight = nn.Parameter(np.zeros((3, features), np.float32))
        self.weight.data[2] = 1

    def forward(self, c, q, c_mask, q_mask):
        w1, w2, w3 = self.weight
        S = (c @ w1)[:, :, None] + (q @ w2)[:, None, :] + c @ (w3 * q).mT  # (B, N, M)

        alpha = nn.tap(softmax(S, mask=q_mask[:, None, :]))  # (B, N, M)
        a = alpha @ q  # (B, N, D)

        best = where(q_mask[:, None, :], S, -np.inf).max(axis=-1)  # (B, N)
        beta = nn.tap(softmax(best, mask=c_mask))  # (B, N)
        summary = beta[:, None, :] @ c  # (B, 1, D)
        return concatenate([c, a, c * a, c * summary], axis=-1), alpha, beta


ours, library = Flow(8), nn.BiDAF(8)
ours.weight.data[:] = library.weight.data  # random, so that all three terms are tested
c, q = Tensor(rng.normal(size=(2, 5, 8))), Tensor(rng.normal(size=(2, 3, 8)))
masks = np.arange(5) < [[5], [3]], np.arange(3) < [[2], [3]]  # one of each text is padded
outputs = zip(ours(c, q, *masks), library(c, q, *masks), strict=True)
same = all(np.allclose(mine.data, theirs.data, atol=1e-6) for mine, theirs in outputs)
print("Ours equals nn.BiDAF:", same)

# %% tags=["claims"]
assert same

# %% [markdown]
# **Predict.** Let $S_{ij} = \ln 3 \; (c_i \cdot q_j)$. The question's vectors are $(1, 0)$ and
# $(0, 1)$, and the passage's are $(1, 0)$, $(0, 0)$ and $(0, 0)$. What are $\alpha$ and $\beta$?
#
# <details><summary>Answer</summary>
#
# Only $S_{11}$ is not 0, and its exponential is 3. The first row of $\alpha$ is $(3/4, 1/4)$, and
# the others are $(1/2, 1/2)$. The rows' maxima are $\ln 3$, 0 and 0, so $\beta = (3/5, 1/5, 1/5)$.
#
# </details>

# %%
layer = Flow(2)
layer.weight.data[2] = np.log(3)
c, q = Tensor([[[1, 0], [0, 0], [0, 0]]]), Tensor([[[1, 0], [0, 1]]])
_, alpha, beta = layer(c, q, np.full((1, 3), True), np.full((1, 2), True))
print("alpha", *alpha.data[0], "\nbeta", beta.data[0])

# %% tags=["claims"]
assert np.allclose(alpha.data[0], [[0.75, 0.25], [0.5, 0.5], [0.5, 0.5]])
assert np.allclose(beta.data[0], [0.6, 0.2, 0.2])

# %% [markdown]
# ## Attention first, then the GRU
#
# The full BiDAF has one biGRU before its attention and another after it. For a fair test of our
# idea, we give it only one, as the baseline has, and put that one after the attention. The encoding
# slot gets a layer that does nothing. So each $c_i$ and $q_j$ is the embedding of one word, with no
# information about its neighbours, which also makes the attention maps easy to read.


# %%
@minirc.reader.part("encoding", "unchanged")
class Unchanged(nn.Module):
    def __init__(self, features):
        pass

    def forward(self, x, mask):
        return x


reader, curves["BiDAF"] = train(encoding="unchanged", attention="flow", modeling="gru")

# %% tags=["claims"]
assert exact_match(reader) > 95

# %% [markdown]
# **Predict.** Draw $\alpha$ for the example at the top, with a row for each passage word and a
# column for each question word. Which passage words attend to "otter" and "swan" in the question?
#
# <details><summary>Answer</summary>
#
# The same names in the passage, each of which occurs twice. That makes four dark cells in those two
# columns. Only the sentence with the answer has one in both columns.
#
# </details>

# %%
why = reader.explain(example.context, example.question)
alpha, beta = why.map("attention.alpha"), why.map("attention.beta")
title, words = f"α: each row sums to 1.\nThe answer is “{why.answer.text}”", alpha.rows
figure = heat_map(alpha.weights, words, alpha.columns, title)
figure.axes[0].set(xlabel="question (key)", ylabel="passage (query)")
show(figure, "07-alpha")

axes = new_plot(title="β: the bars sum to 1", xlabel="passage", ylabel="weight")
axes.bar(range(len(words)), beta.weights[0])
axes.set_xticks(range(len(words)), words, rotation=90, size=9)
show(axes, "07-beta")

# %% tags=["claims"]
assert np.allclose(alpha.weights.sum(axis=1), 1)
for animal in ("otter", "swan"):
    dark = alpha.weights[:, alpha.columns.index(animal)] > 0.5
    assert np.array(words)[dark].tolist() == [animal, animal]
assert np.array(words)[beta.weights[0] > 0.1].tolist() == ["otter", "otter"]

# %% [markdown]
# So $\alpha$ marks the four matching names. The weights of every other passage word must also sum
# to 1, and they go mostly to the words that are in every question, such as "did" and "?".
#
# The second plot is $\beta$. It picks out only two of the four: both "otter"s have a large weight,
# and both "swan"s a small one. All the passage's words share one softmax, so the name with the
# higher similarity takes most of the weight.
#
# One example could be luck, so we measure both maps on 50 validation questions.

# %%
own_name, stronger, weaker = [], [], []
for question in validation[:50]:
    why = reader.explain(question.context, question.question)
    alpha, beta = why.map("attention.alpha"), why.map("attention.beta")
    matches = np.array(alpha.rows)[:, None] == np.array(alpha.columns)  # (N, M)
    own_name.append(alpha.weights[matches].mean())
    by_name = np.sort(beta.weights[0] @ matches)  # the total of β on each word of the question
    stronger.append(by_name[-1])
    weaker.append(by_name[-2])
print(f"α: a matching name gives {np.mean(own_name):.0%} of its weight to itself in the question")
print(f"β: one of the two names gets {np.mean(stronger):.0%}, and the other {np.mean(weaker):.0%}")

# %% tags=["claims"]
assert np.mean(own_name) > 0.8
assert np.mean(stronger) + np.mean(weaker) > 0.6
assert np.mean(stronger) > 2 * np.mean(weaker)

# %% [markdown]
# ## Break it: uniform attention
#
# An attention map can look sensible and still be of no use to the model. An ablation tests that.
# `nn.edit_attention` replaces the weights at an `nn.tap` while the trained reader runs. We make one
# map at a time *uniform*, which means that every word gets the same weight.
#
# **Predict.** Which ablation lowers the exact match more, that of $\alpha$ or that of $\beta$?
#
# <details><summary>Answer</summary>
#
# That of $\alpha$, which leaves the reader guessing. Through $c_i \circ a_i$, each word's vector
# says whether that word matched. The ablation of $\beta$ costs nothing here: $c'$ is the same for
# all words, and adds nothing that this task needs.
#
# </details>


# %%
def uniform(weights):
    return np.full(weights.shape, 1 / weights.shape[-1])  # these texts have no padding


ablated = {}
for name in ("alpha", "beta"):
    with nn.edit_attention(reader.model, {f"attention.{name}": uniform}):
        ablated[name] = exact_match(reader)
    print(f"with a uniform {name}: exact match {ablated[name]:.1f}")

# %% tags=["claims"]
assert ablated["alpha"] < 37.5
assert ablated["beta"] >= exact_match(reader) - 1

# %% [markdown]
# The reader answers just as well without $\beta$, although $\beta$ puts most of its weight on names
# from the question. A plot shows what a layer computes, and only an ablation shows whether the
# model needs it.
#
# On SQuAD, $\beta$ does have a use. Seo and his colleagues trained BiDAF without each direction in
# turn. Both ablations lowered the score, and that of context-to-question attention lowered it far
# more.
#
# ## Break it: no modeling layer
#
# For another ablation, we keep the attention, remove the GRU, and train again. The attention can
# still mark the names, but the answer is not a name. Without the GRU, the vector of "nuts" has no
# information about the names in its sentence, so the reader has to guess again.

# %%
alone, curves["BiDAF, no modeling layer"] = train(encoding="unchanged", attention="flow")

axes = new_plot(xlabel="training step", ylabel="training loss", ylim=(0, 7.5))
for name, losses in curves.items():
    axes.plot(losses, label=name)
axes.legend()
show(axes, "07-losses")

# %% tags=["claims"]
assert exact_match(alone) < 37.5
for name in ("baseline", "BiDAF, no modeling layer"):
    assert abs(np.mean(curves[name][-50:]) - 2 * np.log(4)) < 0.1

# %% [markdown]
# The two models that fail stay near $2 \ln 4 = 2.77$, the loss of a guess among four answers. BiDAF
# also wins with another seed, and with a learning rate of 0.001. At 0.1 the steps are too large,
# and BiDAF too gets under half of the answers right.
#
# On real text, the GRU before the attention is useful too. It gives each word a *contextual
# embedding*, a vector that depends on the sentence. Then "port" can match "harbour" in one sentence
# and "wine" in another. `minirc train --preset bidaf` trains the full model, with both GRUs and the
# char-CNN.
#
# ## Exercises
#
# `write_bidaf`: write the layer as one function, from the equations and without looking back at the
# class. Run the cell to have it checked.


# %%
def bidaf(c: Tensor, q: Tensor, w: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """The context c (B, N, D), question q (B, M, D) and weights w (3, D) give (B, N, 4D):

    Sᵢⱼ = w[0]·cᵢ + w[1]·qⱼ + w[2]·(cᵢ∘qⱼ)
    aᵢ = Σⱼ softmaxⱼ(Sᵢⱼ) qⱼ
    b = Σᵢ softmaxᵢ(maxⱼ Sᵢⱼ) cᵢ
    outputᵢ = [cᵢ; aᵢ; cᵢ∘aᵢ; cᵢ∘b]
    """
    raise NotImplementedError  # your code here


exercises.check("write_bidaf")

# %% [markdown]
# ## To discuss
#
# 1. The term $w_1 \cdot c_i$ adds the same number to a whole row of $S$. What does it do to
#    $\alpha$, and what does it do to $\beta$?
# 2. Why does $\beta$ use each row's maximum, and not its mean? Think of a long question.
# 3. We trained the baseline for 150 steps. Have we shown that it cannot learn this task? What would
#    show that?
#
# ## Further reading
#
# - Seo, Kembhavi, Farhadi and Hajishirzi (2017), *Bidirectional Attention Flow for Machine
#   Comprehension*. The model, its ablations, and pictures of $S$ for real questions.
# - Chen, Fisch, Weston and Bordes (2017), *Reading Wikipedia to Answer Open-Domain Questions*. A
#   reader whose input says which words are in the question, and how much that helps.
