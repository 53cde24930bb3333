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
        raise NotImplementedError  # your code here

    return weights @ values, backward
