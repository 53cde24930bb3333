"""Derive the backward: the softmax.

Every output of a row depends on every input of that row. Work out dyᵢ/dxⱼ for i = j and for i ≠ j,
then sum over i. The result needs no (length, length) matrix.
"""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def softmax(x: Array) -> tuple[Array, Backward]:
    """yᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), along the last axis."""
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))  # the shift prevents overflow
    y = exponentials / exponentials.sum(axis=-1, keepdims=True)

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return y, backward
