# %% [markdown]
# # 20. Pretraining and fine-tuning
#
# Labelled examples are costly, and plain text is plentiful. In this lesson you train a small BERT
# (Devlin et al., 2019) on plain text, and then teach it to answer questions from very few
# examples. You measure when that beats training from scratch, and when it does not. It follows
# lessons 13 and 14.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import copy

import numpy as np

import minirc
from minirc import Tensor, nn, optim
from minirc.course import exercises
from minirc.course.lessons import new_plot, show

np.set_printoptions(precision=0, suppress=True)

# %% [markdown]
# ## The problem
#
# A *reader* is a model that takes a question and a passage, and marks the answer in the passage.
# Our questions ask for an animal, a food or a place. Each passage is a list of one of each, in
# random order. The model reads both as one sequence, with the special token `[SEP]` between them.
# Every word is one token.

# %%
KINDS = {
    "animal": "ant ape bat bee cat cow dog elk fox owl bear crab crow deer duck frog goat hare "
    "mole swan camel eagle goose horse mouse otter sheep snake tiger zebra",
    "food": "bun egg fig ham jam nut oat pea pie yam bean cake corn kale leek lime pear plum "
    "rice soup apple berry bread grape honey lemon mango melon olive onion",
    "place": "bay bog dam gym hut inn pub sea spa zoo barn cave city farm hill lake mill park "
    "pond road beach cabin cliff field hotel house marsh river shore tower",
}
KINDS = {kind: words.split() for kind, words in KINDS.items()}
NOUNS = [word for words in KINDS.values() for word in words]
OTHERS = "[MASK] [SEP] which animal food place the eats wants finds at one"
WORDS = NOUNS + OTHERS.split()
ID = {word: i for i, word in enumerate(WORDS)}
V, D, SEEDS = len(WORDS), 32, range(3)


def questions(count, rng):
    """The ids (count, 6), and the position of each answer (count,)."""
    rows, answers = [], rng.integers(3, size=count)
    for answer in answers:
        order = rng.permutation(list(KINDS))
        passage = [KINDS[kind][rng.integers(30)] for kind in order]
        rows.append([ID[word] for word in ["which", order[answer], "[SEP]", *passage]])
    return np.array(rows), answers + 3


for ids, answer in zip(*questions(3, np.random.default_rng(0)), strict=True):
    print(*(WORDS[i] for i in ids), "->", WORDS[ids[answer]])

# %% [markdown]
# BERT is an *encoder-only* transformer: lesson 13's encoder, with a learned positional encoding,
# and no decoder. It has no causal mask, so every token attends to the whole sequence. Its output is
# a vector $h_i$ for each position $i$. A small last layer, called a *head*, turns those vectors
# into what a task needs. (It has nothing to do with an attention head.)
#
# An answer is a *span*: the tokens from a start position to an end position. So the *span head* has
# two learned vectors, $w_\text{start}$ and $w_\text{end}$, and each gives a softmax over positions:
#
# $$p_\text{start}(i) = \mathrm{softmax}_i (h_i \cdot w_\text{start}) \qquad p_\text{end}(i) =
# \mathrm{softmax}_i (h_i \cdot w_\text{end})$$
#
# The loss is the mean of their two cross-entropies. Our answers are one word long, so each ends
# where it starts. In transformers, Hugging Face's library of PyTorch models, this reader is
# `BertForQuestionAnswering`.
#
# Our training loop is `fit`. Inside `with minirc.fast():`, or in a function decorated with
# `@minirc.fast()`, some layers run in a faster form, which gives the same numbers up to rounding.
# Here those are the layer norms. Lesson 23 shows how that works, but you do not need it here.


# %%
def new_bert():
    return nn.BERT(V, D, heads=4, num_layers=1, context=8, feed_forward=64, activation="relu")


class Reader(nn.Module):
    def __init__(self, bert):
        self.bert = bert
        self.span_head = nn.Linear(D, 2)  # its two columns are w_start and w_end

    def forward(self, ids):
        return self.span_head(self.bert.encode(ids)).mT  # (B, 2, N)


@minirc.fast()
def fit(model, next_loss, steps, lr, weight_decay=0.0):
    optimizer = optim.AdamW(model.parameters(), weight_decay=weight_decay)
    for step in range(steps):
        optimizer.zero_grad()
        next_loss().backward()
        optimizer.lr = lr * min(1, (step + 1) / 10, 2 * (steps - step) / steps)
        optimizer.step()


def exact_match(reader, ids, answers):
    """The percentage of questions whose start and end are both right."""
    with minirc.no_grad():
        return 100 * (reader(ids).argmax(axis=-1) == answers[:, None]).all(axis=1).mean()


def train_reader(bert, count, seed, lr=0.005):
    """Train `bert` and a new head on `count` questions. Returns its score on them and on others."""
    minirc.seed(seed)
    reader, rng = Reader(bert), np.random.default_rng(seed)
    (ids, answers), validation = questions(count, rng), questions(300, rng)
    spans = np.stack([answers, answers], axis=1)  # (count, 2)

    def next_loss():
        rows = rng.permutation(count)[:32]
        return nn.cross_entropy(reader(ids[rows]), spans[rows])

    fit(reader, next_loss, 150, lr)
    return exact_match(reader, ids, answers), exact_match(reader, *validation)


# %% [markdown]
# We train it *from scratch*, which means from random weights. It gets only 60 labelled questions.
# We then score it on a validation set of 300 other questions.
#
# **Predict.** A guess among the three words scores 33%. What will the reader score on its own 60
# questions, and on the validation set?
#
# <details><summary>Answer</summary>
#
# 100% on its own, and not much more than a guess on the others. That is overfitting: it has
# memorized its examples, which is easier than learning the kinds from them. About half of the 90
# nouns are the answer to none of the 60 questions.
#
# </details>

# %%
minirc.seed(0)
on_training, on_validation = train_reader(new_bert(), 60, seed=0)
print(f"training set {on_training:.0f}%, validation set {on_validation:.0f}%")

# %% tags=["claims"]
assert on_training == 100
assert on_validation < 55

# %% [markdown]
# ## The masked language model
#
# Plain text does tell us what an otter is, by the way that it uses the word. Here is some. It has
# no questions and no labels. Now and then it says just "animal", "food" or "place", instead of
# naming one.

# %%
FORMS = [
    "the {animal} eats one {food} at the {place}",
    "at the {place} the {animal} wants one {food}",
    "the {animal} at the {place} finds one {food}",
]


def plain_text(groups):
    """The ids of 3,000 sentences, (3000, 8). `groups` has the nouns for each gap in a form."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(3000):
        nouns = {k: k if rng.random() < 0.2 else groups[k][rng.integers(30)] for k in groups}
        rows.append([ID[word] for word in FORMS[rng.integers(3)].format(**nouns).split()])
    return np.array(rows)


text_ids = plain_text(KINDS)
for ids in text_ids[:4]:
    print(*(WORDS[i] for i in ids))

# %% [markdown]
# *Pretraining* is training on such text, before the model meets its task. Lesson 14's GPT learned
# from text by predicting the next token. BERT cannot learn that way, as it sees the next token. So
# we hide some tokens. Choose a random set $M$ of 15% of the positions, replace their tokens by
# `[MASK]`, and call the result $\tilde x$. The loss asks for the tokens that were there:
#
# $$L = -\frac{1}{|M|} \sum_{i \in M} \ln p(x_i \mid \tilde x)$$
#
# A model that is trained on this loss is a *masked language model* (in transformers,
# `BertForMaskedLM`). Its *masked-token head* makes logits from the embedding matrix $E$, by the
# same weight tying as in lesson 14.
#
# We train it with *weight decay*, a regularization that shrinks every weight a little at each step.
# It removes most of the random numbers with which each embedding began. Adam with weight decay is
# `AdamW`, here and in PyTorch.
#
# Afterwards we drop the masked-token head, put a span head on the same encoder, and go on training
# with the labelled questions. This second stage is *fine-tuning*.
#
# ![In pretraining, text with masked tokens goes through the encoder and the masked-token head. In
# fine-tuning, a question and a passage go through a copy of that encoder and a new span
# head.](diagram:pretraining_then_fine_tuning)


# %%
def masked_loss(bert, ids, rng):
    chosen = rng.random(ids.shape) < 0.15
    logits = bert(np.where(chosen, ID["[MASK]"], ids))  # (B, N, V)
    return nn.cross_entropy(logits, np.where(chosen, ids, -1), ignore_index=-1)


def pretrain(text_ids, seed=0):
    minirc.seed(seed)
    bert, rng = new_bert(), np.random.default_rng(seed)
    fit(bert, lambda: masked_loss(bert, rng.choice(text_ids, 64), rng), 300, 0.01, weight_decay=0.5)
    return bert


pretrained = pretrain(text_ids)
example = "the [MASK] eats one plum at the lake"
p = minirc.softmax(pretrained([[ID[word] for word in example.split()]])[0, 1]).data
shares = {kind: p[[ID[word] for word in [kind, *words]]].sum() for kind, words in KINDS.items()}
print(example, *(f"{share:.0%} for some {kind}" for kind, share in shares.items()), sep="\n  ")

# %% tags=["claims"]
assert shares["animal"] > 0.85

# %% [markdown]
# The real BERT replaces only 80% of the chosen tokens by `[MASK]`. It gives 10% a random token and
# leaves 10% as they are, because the texts of later tasks have no `[MASK]` in them. minirc's
# `bert.masked_loss` does the same.
#
# **Predict.** The model cannot know *which* animal was hidden, as we drew it at random. What has
# pretraining done to the embeddings of "otter" and "owl"?
#
# <details><summary>Answer</summary>
#
# It has made them alike. A word's logit is a dot product with its row of $E$. Both words must get a
# high logit in the same sentences, so their rows are pulled in the same direction.
#
# </details>

# %%
E = pretrained.words.weight.data[: len(NOUNS)]
E = E / np.linalg.norm(E, axis=1, keepdims=True)
similarity = E @ E.T  # the cosine of the angle between two embeddings

axes = new_plot(xlabel="first noun", ylabel="second noun")
axes.set(xticks=[15, 45, 75], xticklabels=list(KINDS), yticks=[15, 45, 75], yticklabels=list(KINDS))
axes.grid(False)
image = axes.imshow(similarity, cmap="RdBu_r", vmin=-1, vmax=1)
axes.figure.colorbar(image, label="cosine similarity")
show(axes, "20-embeddings")

# %% tags=["claims"]
same_kind = np.arange(90)[:, None] // 30 == np.arange(90) // 30
assert similarity[same_kind].min() > similarity[~same_kind].max()

# %% [markdown]
# The three red squares are the three kinds, which the model found without a single label.
#
# ## Fine-tuning
#
# Now we compare two readers that differ in their starting weights. Each is trained with three
# seeds, and a seed also decides which labelled questions it gets. In fine-tuning we *freeze* the
# embeddings: the model uses them, but training does not change them. Otherwise it would move those
# of the few nouns that it sees, and leave the others behind. The steps and the learning rate are
# the same for both.
#
# **Predict.** Which reader wins with 60 labelled questions? And with 1,000?
#
# <details><summary>Answer</summary>
#
# With 60, the pretrained one wins by far. It only has to learn which group of embeddings is called
# "animal", and that carries over to animals that no question has shown. With 1,000, both get nearly
# everything right. The labelled questions then show every noun many times, and pretraining has
# nothing to add.
#
# </details>


# %%
def from_scratch(count, seed):
    minirc.seed(seed)
    return train_reader(new_bert(), count, seed)[1]


def fine_tuned(count, seed, start=pretrained):
    bert = copy.deepcopy(start)
    bert.words.weight.requires_grad = False
    return train_reader(bert, count, seed)[1]


scores = {}
axes = new_plot(xlabel="labelled questions", ylabel="validation exact match (%)", ylim=(0, 105))
for name, method, shift in [("from scratch", from_scratch, -0.1), ("fine-tuned", fine_tuned, 0.1)]:
    few, many = scores[name] = np.array([[method(n, seed) for seed in SEEDS] for n in (60, 1000)])
    print(f"{name:13} with 60 questions {few}, with 1,000 {many}")
    axes.scatter(np.add.outer([0, 1], shift + 0.04 * np.arange(-1, 2)), scores[name], label=name)
axes.axhline(100 / 3, color="grey", linestyle="--", label="a guess")
axes.set(xticks=[0, 1], xticklabels=["60", "1,000"], xlim=(-0.6, 1.6))
axes.legend(loc="center right")
show(axes, "20-labels")

# %% tags=["claims"]
assert scores["fine-tuned"][0].min() > scores["from scratch"][0].max() + 20
assert min(own[1].min() for own in scores.values()) > 90

# %% [markdown]
# Each dot is one seed. Pretraining wins when labels are few, and the gap closes when they are many.
# Other seeds give the same result, but other learning rates need not. If every rate in this lesson
# is ten times smaller or larger, pretraining no longer separates the three kinds cleanly, and no
# reader comes near 100%, even with 1,000 questions.
#
# ## LoRA
#
# Fine-tuning changes most of the weights, so each task needs its own copy of the whole model.
# Training also keeps a gradient and Adam's two averages for every weight. With billions of weights,
# both are costly.
#
# *Low-rank adaptation*, or *LoRA* (Hu et al., 2021), freezes a pretrained matrix $W$. Only a change
# to $W$ is trained, and that change is a product of two narrow matrices, called an *adapter*:
#
# $$y = xW + b + \frac{\alpha}{r} \, (xA) B$$
#
# If $W$ is $D \times D$, then $A$ is $D \times r$ and $B$ is $r \times D$. The *rank* $r$ is small,
# and $\alpha$ is a constant. For $D = 4096$ and $r = 8$, the adapter has $2Dr = 65{,}536$ weights,
# where $W$ has 17 million.
#
# ![The input x goes through the frozen matrix W, and also through the two narrow trained matrices A
# and B. The two results are added.](diagram:low_rank_adapter)
#
# **Predict.** The adapted model should start out equal to the pretrained one. May we start both $A$
# and $B$ at 0?
#
# <details><summary>Answer</summary>
#
# No. The gradient of $A$ is a product with $B$, and that of $B$ is a product with $A$. If both are
# 0, neither ever moves. So $A$ starts at random and $B$ at 0, which still makes $AB = 0$.
#
# </details>
#
# `nn.add_lora` freezes a model, and gives an adapter to the four matrices of each attention layer.
# For PyTorch, Hugging Face's peft library does the same. The span head is new, so we train it too.

# %%
scores["LoRA"] = []
for seed in SEEDS:
    minirc.seed(seed)
    adapted = copy.deepcopy(pretrained)
    nn.add_lora(adapted, rank=2, alpha=4)
    scores["LoRA"].append(train_reader(adapted, 60, seed, lr=0.02)[1])

trained = sum(p.size for p in adapted.parameters() if p.requires_grad)
print(f"{trained} weights in adapters, for {sum(p.size for p in pretrained.parameters()):,} frozen")
print("with 60 questions: LoRA", np.array(scores["LoRA"]), "without it", scores["fine-tuned"][0])

# %% tags=["claims"]
assert min(scores["LoRA"]) > scores["from scratch"][0].max() + 20
assert all((adapted.state_dict()[name] == w).all() for name, w in pretrained.state_dict().items())

# %% [markdown]
# LoRA does nearly as well. A task then costs only its adapters and its head, and many tasks can
# share one pretrained model. At inference, an adapter costs no time at all if we *merge* it. To do
# so, we replace $W$ by $W + \frac{\alpha}{r} AB$.

# %%
before = adapted.encode(text_ids[:8]).data
nn.merge_lora(adapted)
print(
    "Merging changes no output:", np.allclose(before, adapted.encode(text_ids[:8]).data, atol=1e-4)
)

# %% tags=["claims"]
assert np.allclose(before, adapted.encode(text_ids[:8]).data, atol=1e-4)
assert not np.allclose(before, pretrained.encode(text_ids[:8]).data, atol=0.1)

# %% [markdown]
# ## Break it: pretrain on the wrong text
#
# We pretrain again, on as many sentences and with the same words. But this text uses the nouns in
# another way. Those of three letters do the eating, those of four are eaten, and those of five
# stand where a place stood.
#
# **Predict.** With the same 60 labelled questions as before, does this pretraining help?
#
# <details><summary>Answer</summary>
#
# No. The model learns this text just as well, and groups the nouns by their length. So "owl" is now
# like "pie", and unlike "otter". That is of no use for our questions.
#
# </details>

# %%
LETTERS = {"animal": 3, "food": 4, "place": 5}
wrong_text = plain_text({gap: [w for w in NOUNS if len(w) == n] for gap, n in LETTERS.items()})
print(*(WORDS[i] for i in wrong_text[0]))
misled = pretrain(wrong_text)
scores["wrong text"] = np.array([fine_tuned(60, seed, misled) for seed in SEEDS])
print("pretrained on such text", scores["wrong text"], "from scratch", scores["from scratch"][0])

# %% tags=["claims"]
assert scores["wrong text"].mean() < scores["from scratch"][0].mean() + 5
owl, pie, otter = misled.words.weight.data[[ID["owl"], ID["pie"], ID["otter"]]]
assert owl @ pie > 2 * abs(owl @ otter)

# %% [markdown]
# The embeddings were frozen here too, so the earlier gain came from the text and not from the
# freezing. Pretraining wins when two things hold: the labels are too few to teach what the task
# needs, and the text does teach it.
#
# ## Real text
#
# Our language has 90 nouns, so 1,000 questions cover it. No labelled set covers English, and that
# is why pretraining helps on nearly every real task. But there is a third thing to count, which is
# time. A published model is large, so in the same minutes it takes far fewer steps than a small
# model does. The section "Ten minutes" of [the results](../docs/results.md#ten-minutes) makes that
# comparison on SQuAD, a set of real questions about Wikipedia.
#
# These commands fine-tune a published BERT as a reader, and a published GPT with LoRA. They need
# the network and the `hub` extra, and [the manual](../docs/fine-tuning.md) explains them.
#
#     minirc download squad
#     minirc train --model cross-encoder/ms-marco-MiniLM-L12-v2 --minutes 10 --out minilm
#     minirc lm train --text poems.txt --model distilbert/distilgpt2 --lora 8 --out poems
#
# ## Exercises
#
# `write_lora`: write the layer and its merged matrix, from the equations above. `down` is $A$, and
# `up` is $B$. Treat `weight` like any other Tensor, as it is frozen outside these functions. Run
# the cell to have it checked.


# %%
def lora(x: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor, alpha: float) -> Tensor:
    """x·weight + bias + (alpha/R)·x·down·up, which is (B, N, E).

    x is (B, N, D), weight (D, E), bias (E,), down (D, R) and up (R, E).
    """
    raise NotImplementedError  # your code here


def merged_weight(weight: Tensor, down: Tensor, up: Tensor, alpha: float) -> Tensor:
    """The one matrix (D, E) with which a plain linear layer computes the same as `lora`."""
    raise NotImplementedError  # your code here


exercises.check("write_lora")

# %% [markdown]
# ## To discuss
#
# 1. A GPT is pretrained on plain text too. Why is BERT's encoder the better start for a span head,
#    and why is it the worse one for writing text?
# 2. What would go wrong if we masked 1% of the tokens? And if we masked 90%?
# 3. LoRA trains under 1% of a large model's weights. Why is a step not 100 times as fast?
#
# ## Further reading
#
# - Jacob Devlin and others (2019), *BERT: Pre-training of Deep Bidirectional Transformers for
#   Language Understanding*. The masked language model, and the span head.
# - Edward Hu and others (2021), *LoRA: Low-Rank Adaptation of Large Language Models*.
# - Suchin Gururangan and others (2020), *Don't Stop Pretraining*. It matters how close the text is
#   to the task.
