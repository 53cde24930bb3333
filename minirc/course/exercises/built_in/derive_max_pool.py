"""Derive the backward: max-pooling over time.

Only the largest entry moves the output. Where several tie, share the gradient among them or give
it to one, but do not multiply it.
"""

from minirc import Array, Backward, primitive


@primitive
def max_pool(x: Array) -> tuple[Array, Backward]:
    """The largest value of each feature: (batch, length, features) to (batch, features)."""
    y = x.max(axis=1)

    def backward(grad: Array) -> Array:
        # BEGIN SOLUTION
        largest = x == y[:, None, :]
        return grad[:, None, :] * largest / largest.sum(axis=1, keepdims=True)
        # END SOLUTION

    return y, backward


# BEGIN CASES
import numpy as np

from minirc.course.exercises import call, calls, mistake, part
from minirc.course.exercises.built_in import UPSTREAM

PARTS = [
    part("one largest entry", 7, *calls("max_pool", [(2, 4, 3)], [(3, 2, 2)])),
    part(
        "ties",
        3,
        call("max_pool", np.array([[[4.0], [4.0], [1.0]]])),
        call("max_pool", np.array([[[2.0, 1.0], [2.0, 3.0], [2.0, 0.0], [1.0, 2.0]]])),
    ),
]
MISTAKES = [
    mistake(
        "gradient for every entry",
        "Only the largest entry moves the output.",
        "x == y[:, None, :]",
        "x == x",
    ),
    mistake(
        "gradient times the value",
        "The output moves as fast as the largest entry, whatever its size.",
        "* largest /",
        "* largest * x /",
    ),
    mistake(*UPSTREAM, "grad[:, None, :] * ", ""),
]
