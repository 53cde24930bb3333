"""The worksheet's numbers: a head of attention that can be worked out without a calculator.

Every version has the same difficulty. Each word has two features of 1 and two of 0, so a row of Q,
K or V is the sum of two rows of its matrix. The matrices always have the same entries, in another
order. W_Q is even, so a score is whole even after it is divided by √4.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from minirc import Array, Tensor, nn
from minirc.course.walkthrough.computation import Stage

WORDS, DIM = 6, 4
ASKED = [2, 3, 5]  # the words whose output is worked out. The loss looks at the last
SCORES = range(-2, 3)  # all that can occur in their rows
ENTRIES = (  # of W_Q, W_K and W_V
    [2, 2, 2, -2, -2] + [0] * 11,
    [1, 1, 1, 1, -1, -1] + [0] * 10,
    [1, 1, 1, -1, -1] + [0] * 3,
)


@dataclass(frozen=True)
class Head:
    """The scores and the weights are (N, N) here. The scores are those before the mask."""

    matrices: list[Array]  # W_Q, W_K and W_V
    forward: Stage
    gradients: Stage


def draw_heads(seed: int, count: int, causal: bool) -> list[Head]:
    """Heads that read the same words. Matrices are drawn until the scores suit the sheet."""
    rng, heads = np.random.default_rng(seed), list[Head]()
    x = rng.permutation([np.isin(range(DIM), ones) for ones in combinations(range(DIM), 2)]) * 1.0
    visible = np.tri(WORDS, dtype=bool) | (not causal)
    while len(heads) < count:
        matrices = [rng.permutation(entries).reshape(DIM, -1) * 1.0 for entries in ENTRIES]
        w_q, w_k, w_v = matrices
        scores = (x @ w_q @ (x @ w_k).T / DIM**0.5)[ASKED]
        varied = all(
            len(set(row[seen])) == 3 for row, seen in zip(scores, visible[ASKED], strict=True)
        )
        if varied and np.isin(scores, SCORES).all() and np.ptp(x @ w_v @ [1, -1]) in (2, 3):
            heads.append(_run(x, matrices, visible))
    return heads


def _run(x: Array, matrices: list[Array], visible: Array) -> Head:
    """Forwards, and backwards from the loss L = O[5,0] - O[5,1]."""
    words = Tensor(x, requires_grad=True)  # (N, D)
    queries, keys, values = (words @ w for w in matrices)  # (N, D), (N, D) and (N, 2)
    output, weights = nn.scaled_dot_product_attention(queries, keys, values, visible)
    assert weights.node is not None
    [scores] = weights.node.inputs  # the graph remembers what went into the softmax
    tensors = [t.retain_grad() for t in (words, queries, keys, values, scores, weights, output)]
    (output[-1, 0] - output[-1, 1]).backward()
    gradients = Stage(*(np.asarray(t.grad) for t in tensors))
    return Head(matrices, Stage(*(t.data for t in tensors)), gradients)
