"""Derive the backward: softplus.

`grad` is d loss / d y. Return d loss / d x. The derivative is a function that you have met.
"""

import numpy as np

from minirc import primitive


@primitive
def softplus(x):
    """y = ln(1 + exp(x)), for each entry."""
    y = np.logaddexp(0, x)

    def backward(grad):
        # BEGIN SOLUTION
        return grad * np.exp(x - y)
        # END SOLUTION

    return y, backward


# BEGIN CASES
# Students get none of the text from here on.
from minirc.course.exercises import call, mistake, normal, part

MAY_USE = []  # beside NumPy; for example "operations", on Tensors, or "nn.Linear"

PARTS = [
    part("ordinary inputs", 6, call("softplus", normal(2, 3)), call("softplus", normal(5))),
    part("large inputs", 4, call("softplus", np.array([-800.0, 3.0, 800.0])), hidden=True),
]

MISTAKES = [  # an answer that behaves like the solution with this edit gets this hint
    mistake("inner derivative left out", "exp(x) is inside the ln.", "exp(x - y)", "exp(-y)"),
]
