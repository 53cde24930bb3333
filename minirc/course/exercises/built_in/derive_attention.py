"""Derive the backward: scaled dot-product attention.

Go backwards through the three steps: the weighted sum, the softmax, and the scaled scores.
`a.mT` transposes each matrix in a batch. B: batch, N: queries, M: keys, D and E: features.
"""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def attention(queries: Array, keys: Array, values: Array) -> tuple[Array, Backward]:
    """softmax(Q·Kᵀ/√D)·V, for Q (B, N, D), K (B, M, D) and V (B, M, E)."""
    scale = queries.shape[-1] ** -0.5
    scores = queries @ keys.mT * scale  # (B, N, M)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)

    def backward(grad: Array) -> tuple[Array, Array, Array]:
        # BEGIN SOLUTION
        grad_weights = grad @ values.mT
        grad_scores = weights * (grad_weights - (grad_weights * weights).sum(-1, keepdims=True))
        return grad_scores @ keys * scale, grad_scores.mT @ queries * scale, weights.mT @ grad
        # END SOLUTION

    return weights @ values, backward


# BEGIN CASES
from minirc.course.exercises import by_argument, mistake

PARTS = by_argument(
    "attention",
    {"values": 2, "queries": 4, "keys": 4},
    [(2, 3, 5), (2, 3, 5), (2, 3, 4)],
    [(2, 3, 6), (2, 4, 6), (2, 4, 5)],
)
MISTAKES = [
    mistake(
        "softmax left out",
        "The gradient of the weights is not yet that of the scores.",
        "weights * (grad_weights - (grad_weights * weights).sum(-1, keepdims=True))",
        "grad_weights",
    ),
    mistake(
        "only the softmax's diagonal",
        "A score moves every weight of its row.",
        "(grad_weights - (grad_weights * weights).sum(-1, keepdims=True))",
        "grad_weights * (1 - weights)",
    ),
]
