# %% [markdown]
# # 8. BiDAF
#
# ## The question
#
# In the baseline, the passage looks at the question, and then each word is scored alone. Nothing
# asks which *passage* words the question cares about, and no word hears what its neighbours found.
# Bidirectional attention flow (Seo et al., 2016) adds both. How?

# %%
import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.course.demo import PASSAGE, QUESTION, toy_questions
from minirc.course.lessons import show, train_small
from minirc.squad import evaluate
from minirc.viz.answer_figures import most_attended_figure, word_figure
from minirc.viz.heat_map import heat_map

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## The equations
#
# One matrix of similarities, between each context word $c_i$ and each question word $q_j$:
#
# $$S_{ij} = w \cdot [c_i; q_j; c_i \circ q_j]$$
#
# *Context to question* reads it by rows, as the baseline does. *Question to context* takes each
# row's best match, and makes one summary of the whole passage:
#
# $$\alpha_{ij} = \mathrm{softmax}_j S_{ij} \qquad a_i = \sum_j \alpha_{ij} q_j$$
#
# $$\beta_i = \mathrm{softmax}_i \max_j S_{ij} \qquad c' = \sum_i \beta_i c_i$$
#
# Each word then carries $[c_i; a_i; c_i \circ a_i; c_i \circ c']$ into a second GRU, the *modeling
# layer*.
#
# ## By hand
#
# Keep only the third part of $w$, and set it to $\ln 3$, so that $S_{ij} = \ln 3 \; c_i \cdot q_j$.
# The question is $(1, 0)$ and $(0, 1)$. The context is $(1, 0)$, $(0, 0)$ and $(0, 0)$, so only
# $S_{11}$ is not 0.
#
# - The first row of $\alpha$ is (3/4, 1/4), and the others are (1/2, 1/2).
# - The rows' maxima are $\ln 3$, 0 and 0, so $\beta$ = (3/5, 1/5, 1/5) and $c' = (0.6, 0)$.
# - The first word's output is $(1, 0; \; 0.75, 0.25; \; 0.75, 0; \; 0.6, 0)$.

# %%
layer = nn.BiDAF(2)
layer.weight.data[:] = [[0, 0], [0, 0], [np.log(3), np.log(3)]]
output, alpha, beta = layer(Tensor([[[1, 0], [0, 0], [0, 0]]]), Tensor([[[1, 0], [0, 1]]]))
print("alpha", *alpha.data[0], "\nbeta", beta.data[0], "\noutput", output.data[0, 0])
assert np.allclose(beta.data, [0.6, 0.2, 0.2])
assert np.allclose(output.data[0, 0], [1, 0, 0.75, 0.25, 0.75, 0, 0.6, 0])

# %% [markdown]
# Every row of $\alpha$ sums to 1, even for a word that matches nothing. Only $\beta$ compares the
# passage's words with each other.
#
# ## The same similarity in less memory
#
# Built as written, $[c_i; q_j; c_i \circ q_j]$ has a vector for every pair of words. But a dot
# product with a concatenation is a sum of three dot products, and the layer computes those.

# %%
rng, layer = np.random.default_rng(0), nn.BiDAF(128)
c, q = rng.normal(size=(400, 128)), rng.normal(size=(30, 128))
pairs = np.concatenate(np.broadcast_arrays(c[:, None], q[None], c[:, None] * q[None]), axis=-1)
similarity = layer.similarity(Tensor(c[None]), Tensor(q[None])).data[0]
assert np.allclose(similarity, pairs @ layer.weight.data.ravel(), atol=1e-5)
print(f"the same values, from {similarity.size:,} numbers in place of {pairs.size:,}")

# %% [markdown]
# ## Training it

# %%
training, held_out = toy_questions("train"), toy_questions("dev")
reader = train_small("bidaf", training, steps=400)
scores = evaluate(held_out, reader.predict(held_out))
print("held out: exact match {exact_match:.1f}, F1 {f1:.1f}".format(**scores))
assert scores["exact_match"] > 95

# %% [markdown]
# ## A picture
#
# Both kinds of attention, for one held-out question. You might expect them to pick out the animal
# that is asked about, and they need not. The vectors come from a GRU, so a word may stand in for
# its neighbours, and the modeling layer can do the matching later. Lesson 11 returns to this.

# %%
why = reader.explain(held_out[0].context, held_out[0].question)
print(why.question, "->", why.answer.text)
alpha = why.map("attention.context_to_question")
show(heat_map(alpha.weights.T, alpha.columns, alpha.rows, "α: each column sums to 1"), "08-alpha")
show(word_figure(why.map("attention.question_to_context")), "08-beta")

# %% [markdown]
# ## On real English
#
# The reader that ships with minirc is this model, wider, and trained on SQuAD. Under each word
# stands the question word that it attends to most, as in Figure 2 of Makow's paper.

# %%
why = minirc.Reader.load().explain(PASSAGE, QUESTION)
print(why.answer.text)
show(most_attended_figure(why), "08-figure-2")

# %% [markdown]
# ## Exercises
#
# `write_bidaf`.
#
# To discuss: the first part of $w$ adds the same number to a whole row of $S$. What does it do to
# $\alpha$, and what to $\beta$?
