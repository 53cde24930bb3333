"""Derive the backward: the sigmoid.

`grad` is d loss / d y. Return d loss / d x, which by the chain rule is `grad` times dy/dx. That
derivative can be written with y alone.
"""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1/(1 + e⁻ˣ), for each entry."""
    y = 1 / (1 + np.exp(-x))

    def backward(grad: Array) -> Array:
        # BEGIN SOLUTION
        return grad * y * (1 - y)
        # END SOLUTION

    return y, backward


# BEGIN CASES
from minirc.course.exercises import call, mistake, normal, part

PARTS = [part("the gradient", 10, call("sigmoid", normal(2, 3)), call("sigmoid", 5 * normal(7)))]
MISTAKES = [
    mistake("the derivative of tanh", "1 - y² belongs to tanh.", "y * (1 - y)", "(1 - y * y)")
]
