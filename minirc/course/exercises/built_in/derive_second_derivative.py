"""Derive the backward: a second derivative.

A backward pass is a computation like any other, so it has a backward of its own. That is how an
engine finds second derivatives. Here the forward is the backward of tanh, and `grad` is
d loss / d z. Return the gradients of x and upstream, in that order.
"""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def tanh_backward(x: Array, upstream: Array) -> tuple[Array, Backward]:
    """z = upstream·(1 - tanh²x), for each entry: the gradient that tanh passes back."""
    y = np.tanh(x)

    def backward(grad: Array) -> tuple[Array, Array]:
        # BEGIN SOLUTION
        slope = 1 - y * y
        return grad * upstream * -2 * y * slope, grad * slope
        # END SOLUTION

    return upstream * (1 - y * y), backward


# BEGIN CASES
from minirc.course.exercises import by_argument, mistake

PARTS = by_argument("tanh_backward", {"x": 7, "upstream": 3}, [(2, 3), (2, 3)], [(5,), (5,)])
MISTAKES = [mistake("first derivative again", "Differentiate 1 - y².", "-2 * y * slope", "slope")]
