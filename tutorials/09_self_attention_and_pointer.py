# %% [markdown]
# # 9. Self-attention and the answer pointer
#
# ## The question
#
# The evidence for an answer may lie sentences away, further than a GRU remembers. And so far the
# start and the end have been scored apart, as if one had no bearing on the other. R-Net (Wang et
# al., 2017) meets both problems with the same small tool. What is it?

# %%
import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.course.demo import toy_questions
from minirc.course.lessons import show, train_small
from minirc.squad import evaluate
from minirc.viz.answer_figures import distributions_figure
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The equations
#
# *Additive* attention scores a pair with a small network, in place of a dot product:
#
# $$\mathrm{score}(q, k) = v \cdot \tanh(W_1 k + W_2 q)$$
#
# In **self-attention** the passage's words are both the queries and the keys. A GRU then reads
# $[x_i; a_i]$:
#
# $$a_i = \sum_j \mathrm{softmax}_j \big( \mathrm{score}(x_i, x_j) \big) \, x_j$$
#
# The **pointer** uses attention weights as the answer itself. Its first query $s_0$ sums up the
# question. It reads what it pointed at, and points again:
#
# $$p_\text{start} = \mathrm{softmax}_i \, \mathrm{score}(s_0, h_i) \qquad
# s_1 = \mathrm{GRU}\Big(\sum_i p_\text{start}(i) \, h_i, \; s_0\Big) \qquad
# p_\text{end} = \mathrm{softmax}_i \, \mathrm{score}(s_1, h_i)$$
#
# ## By hand
#
# One feature, with $v = W_1 = W_2 = 1$, so the score is $\tanh(k + q)$. The keys are 0 and 1.
#
# | Query | Scores | Weights |
# | --- | --- | --- |
# | 0 | 0 and 0.762 | 0.318 and 0.682 |
# | 3 | 0.995 and 0.999 | 0.499 and 0.501 |

# %%
scores = nn.AdditiveScores(1, 1, 1)
for parameter in scores.parameters():
    parameter.data[:] = 1
queries, keys = Tensor([[[0], [3]]]), Tensor([[[0], [1]]])
weights = minirc.softmax(scores(queries, keys)).data[0]
print(weights)
assert np.allclose(weights, [[0.318, 0.682], [0.499, 0.501]], atol=1e-3)

# %% [markdown]
# The tanh is essential. Without it, the query adds the same number to all of a row's scores. The
# softmax cancels that, and every query gets the same weights.

# %%
linear = minirc.softmax(queries + keys.mT).data[0]
print(linear)
assert np.allclose(linear[0], linear[1])

# %% [markdown]
# ## Does the end know of the start?
#
# Ask autograd. We take the end's score at word 4, and see which words' vectors it depends on. In
# the plain output layer it is word 4 alone. In the pointer it is every word, through
# $p_\text{start}$.

# %%
minirc.seed(0)
rng = np.random.default_rng(0)
passage, question = rng.normal(size=(1, 6, 8)), Tensor(rng.normal(size=(1, 3, 8)))
plain, pointer = nn.SoftmaxOutput(8), nn.AnswerPointer(8, 8)

reached = {}
for name, layer in [("softmax", plain), ("pointer", lambda h: pointer(h, question)[0])]:
    h = Tensor(passage, requires_grad=True)
    layer(h)[0, 1, 4].backward()  # the logits are (batch, start or end, word)
    reached[name] = np.flatnonzero(abs(h.grad[0]).sum(axis=1)).tolist()
print(reached)
assert reached == {"softmax": [4], "pointer": [0, 1, 2, 3, 4, 5]}

# %% [markdown]
# ## Training both
#
# The `self-pointer` preset is the baseline with a char-CNN, self-attention and the pointer.

# %%
training, held_out = toy_questions("train"), toy_questions("dev")
reader = train_small("self-pointer", training, steps=400)
result = evaluate(held_out, reader.predict(held_out))
print("held out: exact match {exact_match:.1f}, F1 {f1:.1f}".format(**result))
assert result["exact_match"] > 90

# %% [markdown]
# ## A picture
#
# First the pointer's two steps, for an answer of several words. Then the self-attention, on a
# shorter passage so that it fits. A vertical stripe is a word that most of the others fetch.

# %%
example = next(q for q in held_out if len(q.answers[0].text.split()) == 3)
why = reader.explain(example.context, example.question)
print(why.answer.text)
show(distributions_figure(why), "09-pointer")

passage = "The fox eats acorns. The owl lives in the old mill. The owl eats small fish."
why = reader.explain(passage, "What does the owl eat?")
own = why.map("self_attention.context_to_context")
show(heat_map(own.weights, own.rows, own.columns, f"Answer: {why.answer.text}"), "09-self")

# %% [markdown]
# ## The price
#
# Additive scores need a hidden vector for every pair of words. For a batch of 32 passages of 400
# words, with 64 hidden features, that one array is:

# %%
print(f"{32 * 400 * 400 * 64 * 4 / 1e9:.1f} GB")

# %% [markdown]
# Lesson 12 shows how minirc does without it. The transformer avoids it with dot products.
#
# ## Exercises
#
# `write_pointer`.
#
# To discuss: with dot products and no $W_Q$ or $W_K$, which word would each word attend to most?
