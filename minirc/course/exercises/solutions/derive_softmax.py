"""Solution: the softmax."""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def softmax(x: Array) -> tuple[Array, Backward]:
    """yᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), along the last axis."""
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))  # the shift prevents overflow
    y = exponentials / exponentials.sum(axis=-1, keepdims=True)

    def backward(grad: Array) -> Array:
        return y * (grad - (grad * y).sum(axis=-1, keepdims=True))

    return y, backward
