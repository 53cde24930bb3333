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
        # BEGIN SOLUTION
        return y * (grad - (grad * y).sum(axis=-1, keepdims=True))
        # END SOLUTION

    return y, backward


# BEGIN CASES
from minirc.course.exercises import call, calls, mistake, normal, part

PARTS = [
    part("a matrix", 7, *calls("softmax", [(3, 5)], [(2, 3)])),
    part(
        "any number of axes",
        3,
        call("softmax", normal(2, 3, 4)),
        call("softmax", np.array([1000.0, 1001.0, 999.0])),
    ),
]
MISTAKES = [
    mistake(
        "only the diagonal",
        "y·(1 - y) is dyᵢ/dxᵢ. But xᵢ also moves every other y of its row.",
        "(grad - (grad * y).sum(axis=-1, keepdims=True))",
        "grad * (1 - y)",
    ),
    mistake(
        "sum over the wrong axis",
        "Each row, along the last axis, is a softmax of its own.",
        "(grad * y).sum(axis=-1",
        "(grad * y).sum(axis=0",
        "(grad * y).sum(axis=1",
        "(grad * y).sum(axis=None",
    ),
    mistake(
        "sum without y",
        "Each gradient in the sum is weighted by its y.",
        "(grad * y).sum",
        "grad.sum",
    ),
]
