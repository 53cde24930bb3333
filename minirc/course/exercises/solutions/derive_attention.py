"""Solution: scaled dot-product attention."""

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
        grad_weights = grad @ values.mT
        grad_scores = weights * (grad_weights - (grad_weights * weights).sum(-1, keepdims=True))
        return grad_scores @ keys * scale, grad_scores.mT @ queries * scale, weights.mT @ grad

    return weights @ values, backward
