"""Scores, scale, mask and softmax in one array: the twin of attention in nn/multi_head.py.

N: queries, M: keys, D: features.
"""

import numpy as np

from minirc.autograd import Array, Backward, Mask, Tensor, array_module, primitive


def attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Mask | None
) -> tuple[Tensor, Tensor]:
    """The weights stay a Tensor of their own, so that they and their gradient can be looked at."""
    weights = attention_weights(queries, keys, mask=mask)
    return weights @ values, weights


@primitive
def attention_weights(queries: Array, keys: Array, *, mask: Mask | None) -> tuple[Array, Backward]:
    """A = softmax(S) with S = Q·Kᵀ/√D, so dS = A·(dA - Σ dA·A), dQ = dS·K/√D and dK = dSᵀ·Q/√D."""
    xp, scale = array_module(queries), queries.shape[-1] ** -0.5
    scaled = queries * scale
    weights = scaled @ keys.swapaxes(-1, -2)  # (..., N, M)
    if mask is not None:
        weights += xp.where(mask, 0, -np.inf).astype(weights.dtype)
    largest = weights.max(axis=-1, keepdims=True)
    weights -= xp.where(largest == -np.inf, 0, largest)
    xp.exp(weights, out=weights)
    weights /= xp.maximum(xp.einsum("...m->...", weights), 1)[..., None]  # a masked row stays 0

    def backward(grad: Array) -> tuple[Array, Array]:
        grad_scores = grad - xp.einsum("...m,...m->...", grad, weights)[..., None]
        grad_scores *= weights
        grad_queries = grad_scores @ keys
        grad_queries *= scale
        return grad_queries, grad_scores.swapaxes(-1, -2) @ scaled

    return weights, backward
