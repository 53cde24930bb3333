# %% [markdown]
# # 8. Self-attention and the answer pointer
#
# BiDAF has two limits. It compares the passage with the question, but never with itself. And it
# predicts an answer's end without using its predicted start. R-Net (Wang et al., 2017) has a layer
# for each, and both use the additive attention of lesson 5. In this lesson you build the two
# layers, and test each on a task at which the earlier layers fail. It follows lesson 7.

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
# A passage lists the badge numbers of eight guests on Monday, and of eight guests on Friday. The
# question is "Which of Monday's guests came again?", and exactly one did. Matching the question's
# words does not help, since it names no badge. The only evidence is that two parts of the passage
# are alike.
#
# To keep the experiment small, we leave out the encoder and make its output ourselves. Each of
# 1,000 badges has a fixed random vector of six features, and two more features give the day. The
# question is always the same, so we use one constant vector for it. Every answer is one token, so
# one logit for each token is enough.

# %%
rng = np.random.default_rng(0)
BADGES = rng.normal(size=(1000, 6))
BADGES *= 6**0.5 / np.linalg.norm(BADGES, axis=1, keepdims=True)  # all have the same norm
DAYS = np.repeat(np.eye(2), 8, axis=0)  # (16, 2): eight on Monday, then eight on Friday


def guests(rng, batch):
    """The passages (B, 16, 8), the position of each answer, and the badge numbers."""
    numbers = np.array([rng.choice(1000, 16, replace=False) for _ in range(batch)])
    monday, friday = rng.integers(8, size=(2, batch))
    numbers[range(batch), 8 + friday] = numbers[range(batch), monday]
    x = np.concatenate([BADGES[numbers], np.broadcast_to(DAYS, (batch, 16, 2))], axis=-1)
    return Tensor(x.astype(np.float32)), monday, numbers


@minirc.fast()  # the GRUs run in their faster form, as in lesson 5
def train(model_class, task, steps):
    """Train on new examples at every step. Returns the model, and its accuracy at each step."""
    minirc.seed(0)
    model, rng, accuracy = model_class(), np.random.default_rng(0), []
    optimizer = optim.Adam(model.parameters(), lr=0.02)
    for _ in range(steps):
        x, gold, _ = task(rng, 32)
        logits = model(x)
        loss = nn.cross_entropy(logits, gold)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        accuracy.append((logits.data.argmax(axis=-1) == gold).reshape(32, -1).all(axis=1).mean())
    print(f"{model_class.__name__}: accuracy {np.mean(accuracy[-50:]):.0%} in the last 50 steps")
    return model, accuracy


_, answer, numbers = guests(rng, 1)
print("Monday", numbers[0, :8], "\nFriday", numbers[0, 8:], "\nanswer", numbers[0, answer[0]])

# %% [markdown]
# **Predict.** BiDAF's modeling layer is a biGRU that reads all sixteen guests. A guess among
# Monday's eight has an accuracy of 12.5%. Will BiDAF reliably find the guest who came twice?
#
# <details><summary>Answer</summary>
#
# No. It is right about one time in three. It would have to store all of Friday's badges in one
# hidden state, and compare each of Monday's with them. That is the bottleneck of lesson 5 again. A
# state can easily store the mean of Friday's vectors, but choosing the Monday badge most similar to
# that mean is also right only about one time in three.
#
# </details>


# %%
class WithBiDAF(nn.Module):
    def __init__(self):
        self.attention, self.modeling = nn.BiDAF(8), nn.ModelingLayer(32, 24)
        self.score = nn.Linear(48, 1)

    def forward(self, x):
        question = Tensor(np.ones((len(x), 1, 8), np.float32))
        return self.score(self.modeling(self.attention(x, question)[0]))[:, :, 0]  # (B, N)


curves = {}
_, curves["BiDAF"] = train(WithBiDAF, guests, steps=400)

# %% tags=["claims"]
assert 0.25 < np.mean(curves["BiDAF"][-50:]) < 0.4
_, returning, badges = guests(np.random.default_rng(1), 2000)
to_mean = BADGES[badges[:, :8]] @ BADGES[badges[:, 8:]].mean(axis=1)[:, :, None]
assert 0.25 < np.mean(to_mean[:, :, 0].argmax(axis=1) == returning) < 0.4

# %% [markdown]
# ## The passage attends to itself
#
# The fix is the same as in lesson 5: keep every token's vector, and use attention to select the
# ones that are needed. This time it is self-attention, which R-Net calls *self-matching*. Each
# token $x_i$ of the passage is a query, and all its tokens are the keys and the values.
#
# Which score should we use? Our vectors all have the same norm, so with a plain dot product every
# token would give its largest weight to itself. The additive score has one matrix for the key and
# another for the query. So a token can learn to attend to something other than itself, such as the
# same badge on the other day:
#
# $$e_{ij} = v \cdot \tanh(x_j W_1 + x_i W_2) \qquad
# a_i = \sum_j \mathrm{softmax}_j(e_{ij}) \, x_j$$
#
# The attention output $a_i$ is useful only together with $x_i$, so that the two can be compared. So
# we concatenate them, and a biGRU reads the result, as the modeling layer did:
#
# $$h = \mathrm{biGRU}\big([x_1; a_1], \dots, [x_N; a_N]\big)$$
#
# In the diagram, B is the number of passages, N their length and D the number of features. H is the
# size of the GRU's state, and also of the vector inside the tanh.
#
# ![Additive self-attention: every pair of tokens is scored, and a biGRU reads the
# result](diagram:additive_self_attention)
#
# We take the parameters of `nn.SelfAttention`, and write the equations ourselves. Broadcasting
# repeats an axis of length 1 to match the other array, so one addition computes the sums of all
# pairs.


# %%
def additive(layer, queries, keys):
    pairs = layer.query(queries)[:, :, None, :] + layer.key(keys)[:, None, :, :]
    return pairs.tanh() @ layer.v  # (B, queries, keys, H) to (B, queries, keys)


def self_attend(layer, x):
    weights = softmax(additive(layer.scores, x, x))  # (B, N, N)
    return layer.gru(concatenate([x, weights @ x], axis=-1)), weights  # (B, N, 2H)


layer, (x, _, _) = nn.SelfAttention(8, 24), guests(rng, 2)
same = np.allclose(self_attend(layer, x)[0].data, layer(x)[0].data, atol=1e-5)
print("Ours equals nn.SelfAttention:", same)


class WithSelfAttention(nn.Module):
    def __init__(self):
        self.layer, self.score = nn.SelfAttention(8, 24), nn.Linear(48, 1)

    def forward(self, x):
        return self.score(self_attend(self.layer, x)[0])[:, :, 0]  # (B, N)


model, curves["self-attention"] = train(WithSelfAttention, guests, steps=400)

axes = new_plot(xlabel="training step", ylabel="accuracy", ylim=(0, 1.05))
for name, accuracy in curves.items():
    axes.plot(accuracy, label=name)
axes.legend()
show(axes, "08-curves")

# %% tags=["claims"]
assert same
assert np.mean(curves["self-attention"][-50:]) > 0.9

# %% [markdown]
# Self-attention solves the task, at this learning rate. At 0.002 it has not done so after 400
# steps, and is behind BiDAF. At 0.2 both models only guess.
#
# To see how it solves the task, we plot the attention weights of Monday's guests for one new
# passage, and print some mean weights over 200 passages.

# %%
x, answer, numbers = guests(rng, 200)
weights = self_attend(model.layer, x)[1].data  # (200, 16, 16)
names = [f"{'Mon' if i < 8 else 'Fri'} {number}" for i, number in enumerate(numbers[0])]
figure = heat_map(weights[0, :8], names[:8], names, f"The answer is {names[answer[0]]}")
figure.axes[0].set(xlabel="guest attended to (key)", ylabel="guest that attends (query)")
show(figure, "08-self")

every = np.arange(200)
again = 8 + (numbers[:, 8:] == numbers[every, answer][:, None]).argmax(axis=1)  # on Friday
to_same_badge, to_friday = weights[every, answer, again].mean(), weights[:, :8, 8:].sum(-1).mean()
to_itself = weights[:, range(8), range(8)].mean()
print(f"from the answer to the same badge on Friday: {to_same_badge:.2f}")
print(f"from any Monday guest to all of Friday: {to_friday:.2f}")
print(f"from any Monday guest to itself: {to_itself:.2f}")

# %% tags=["claims"]
assert to_same_badge > 0.7
assert to_friday > 0.6
assert to_itself < 0.1
assert weights[0, answer[0], again[0]] > 0.7
assert np.delete(weights[0, :8], answer[0], axis=0).max() > 0.5

# %% [markdown]
# Monday's guests attend mostly to Friday's, and hardly at all to themselves. The guest who came
# again puts most of the weight on the same badge on Friday. Some other rows have a dark cell too,
# since every row has to sum to 1 even when no badge matches. So a large weight does not identify
# the answer. What does is that $a_i$ then contains the same badge as $x_i$, and the biGRU gets both
# vectors to compare.
#
# Another seed can find another solution. With `minirc.seed(1)`, the answer still attends to the
# same badge on Friday, but Monday's guests give about 0.4 of their weight to themselves.
#
# The cost is the array of all pairs, with the shape (B, N, N, H). For 32 passages of 400 tokens,
# with H = 64, it takes 1.3 GB in float32. Dot-product attention needs only (B, N, N), which is one
# reason why transformers use it.
#
# ## An end that depends on the start
#
# The output layer has a limit of its own. It scores each token as an end from that token's vector
# alone. It can take the start into account only if an earlier layer has put that information into
# the vector.
#
# Take a passage with four kinds of bracket, each opened once and closed once. One opening bracket
# is marked, and the answer is the span from there to the matching closing bracket. A token's
# features are its kind, whether it opens or closes, and the mark.
#
# **Predict.** With no other layer before it, how often will the plain output layer get both ends
# right?
#
# <details><summary>Answer</summary>
#
# One time in four, at best. The start is marked. But a closing bracket's own vector does not say
# which kind was marked, so the end is a guess among four.
#
# </details>


# %%
def brackets(rng, batch):
    """The passages (B, 8, 7), each answer's start and end (B, 2), and the kinds."""
    kinds = rng.permuted(np.tile(np.arange(4), (batch, 2, 1)), axis=2).reshape(batch, 8)
    start = rng.integers(4, size=batch)
    end = 4 + (kinds[:, 4:] == kinds[range(batch), start][:, None]).argmax(axis=1)
    sides = np.broadcast_to(np.repeat(np.eye(2), 4, axis=0), (batch, 8, 2))
    x = np.concatenate([np.eye(4)[kinds], sides, np.eye(8)[start][:, :, None]], axis=-1)
    return Tensor(x.astype(np.float32)), np.column_stack([start, end]), kinds


class PlainOutput(nn.Module):
    def __init__(self):
        self.heads = nn.Linear(7, 2)

    def forward(self, h):
        return self.heads(h).mT  # (B, 2, N)


_, accuracy = train(PlainOutput, brackets, steps=200)

# %% tags=["claims"]
assert 0.2 < np.mean(accuracy[-50:]) < 0.3

# %% [markdown]
# A *pointer network* is a decoder that writes no words: its attention weights over the input are
# its output. The *answer pointer* (Wang and Jiang, 2016) is such a decoder, like that of lesson 5
# but with only two steps. Its first state $s_0$ is a summary of the question. With that state as
# the query, its attention weights are the distribution of the start:
#
# $$p_\text{start} = \mathrm{softmax}_i \; v \cdot \tanh(h_i W_1 + s_0 W_2)$$
#
# Then it takes the weighted sum of the passage's vectors under $p_\text{start}$. Unlike a choice of
# the single best token, this sum lets the gradient of the end's loss reach the first step. One GRU
# step turns the sum into a new state, which is the query for the end:
#
# $$s_1 = \mathrm{GRU}\Big(\sum_i p_\text{start}(i) \, h_i, \; s_0\Big) \qquad
# p_\text{end} = \mathrm{softmax}_i \; v \cdot \tanh(h_i W_1 + s_1 W_2)$$
#
# ![The answer pointer: attention gives the start, and after a GRU step, the
# end](diagram:answer_pointer)
#
# minirc's `nn.AnswerPointer` computes $s_0$ by attending to the question's tokens. Our question is
# a single vector, so that vector is $s_0$.


# %%
class Pointer(nn.Module):
    def __init__(self):
        self.layer = nn.AnswerPointer(7, 24, question_features=16)  # for its parameters

    def forward(self, h, p_start=None):
        scores, state = self.layer.context_scores, Tensor(np.ones((len(h), 16), np.float32))
        start = additive(scores, state[:, None], h)[:, 0]  # (B, N)
        if p_start is None:  # the next section passes in its own
            p_start = softmax(start)
        state = self.layer.cell((p_start[:, :, None] * h).sum(axis=1), state)  # (B, 16)
        end = additive(scores, state[:, None], h)[:, 0]  # (B, N)
        return stack([start, end], axis=1)  # logits, (B, 2, N)


model, accuracy = train(Pointer, brackets, steps=200)

h, _, kinds = brackets(rng, 200)
theirs = model.layer(h, Tensor(np.ones((200, 1, 16), np.float32)))[0]
same = np.allclose(model(h).data, theirs.data, atol=1e-4)
print("Ours equals nn.AnswerPointer:", same)

# %% tags=["claims"]
assert np.mean(accuracy[-50:]) > 0.95
assert same

# %% [markdown]
# ## Break it: force another start
#
# Does the end really depend on the start? We leave the passage and its mark unchanged, and replace
# $p_\text{start}$ between the two steps. First we put all of the probability on each opening
# bracket in turn. Then we divide it equally between the first two.
#
# **Predict.** Where is the end in the first four cases? And in the last?
#
# <details><summary>Answer</summary>
#
# At the bracket that closes the one we forced, whichever one is marked. In the last case the GRU's
# input is the mean of two brackets' vectors. Most of the probability goes to their two closing
# brackets, but not in equal shares. The second step gets the whole distribution of the start, and
# never the start that is finally chosen.
#
# </details>

# %%
signs = ["([{<"[kind] if i < 4 else ")]}>"[kind] for i, kind in enumerate(kinds[0])]
forced = np.vstack([np.eye(4, 8), [0.5, 0.5, 0, 0, 0, 0, 0, 0]]).astype(np.float32)
p_end = softmax(model(h[[0] * 5], p_start=forced)[:, 1]).data
rows = [*signs[:4], f"half {signs[0]}, half {signs[1]}"]
figure = heat_map(p_end, rows, signs, "The distribution of the end", "probability")
figure.axes[0].set(xlabel="passage", ylabel="forced start")
figure.axes[0].tick_params(rotation=0, labelsize=11)
show(figure, "08-pointer")

# %% tags=["claims"]
closing = p_end[:4].argmax(axis=1)
assert (closing >= 4).all()
assert (kinds[0, closing] == kinds[0, :4]).all()
assert p_end[4, closing[:2]].sum() > 0.5
assert np.ptp(p_end[4, closing[:2]]) > 0.1

# %% [markdown]
# ## In a real reader
#
# We designed each of these tasks so that it needs one layer. On SQuAD a gain is less certain. For
# example, most answers are short, so a GRU before the output layer can already pass information
# from the start to the end. In Makow's report, which minirc's readers follow, the baseline scored
# 43.4 F1 and a reader with self-attention 62.0. Adding the pointer to that reader lowered its score
# to 57.5. So the effect of a new layer has to be measured, and lesson 10 shows how.
#
# `minirc train --preset self-attention` and `--preset self-pointer` train those two readers.
#
# ## Exercises
#
# `write_pointer`: write both steps of the pointer from its matrices, this time with a mask. Run the
# cell to have it checked.


# %%
def pointer(
    h: Tensor, state: Tensor, w: Tensor, v: Tensor, cell: nn.GRUCell, mask: Mask
) -> tuple[Tensor, Tensor]:
    """p_start and p_end, (B, N) each, for words h (B, N, D), state (B, D), w (2, D, A) and v (A,):

    point(s) = softmaxᵢ(v·tanh(hᵢ·w[0] + s·w[1])), over the words that the mask keeps
    p_start = point(state)
    p_end = point(cell(Σᵢ p_startᵢ hᵢ, state))
    """
    raise NotImplementedError  # your code here


exercises.check("write_pointer")

# %% [markdown]
# ## To discuss
#
# 1. Suppose that the question named a badge: "Did 412 come on Friday?" Would you still need
#    self-attention?
# 2. How would you change the pointer, in training and at inference, so that the end depends on the
#    start that is actually chosen?
# 3. A passage grows from 400 tokens to 4,000. By what factor does the computation grow for a GRU,
#    for BiDAF's attention, and for self-attention?
#
# ## Further reading
#
# - Wang, Yang, Wei, Chang and Zhou (2017), *Gated Self-Matching Networks for Reading Comprehension
#   and Question Answering*. R-Net, with pictures of self-attention on real passages.
# - Wang and Jiang (2016), *Machine Comprehension Using Match-LSTM and Answer Pointer*. Pointing at
#   two ends, compared with pointing at every word of the answer.
