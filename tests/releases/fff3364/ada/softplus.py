"""Derive the backward: softplus.

`grad` is d loss / d y. Return d loss / d x. The derivative is a function that you have met.
"""

# You may use NumPy and Python's own library, but none of minirc's operations.

import numpy as np

from minirc import primitive


@primitive
def softplus(x):
    """y = ln(1 + exp(x)), for each entry."""
    y = np.logaddexp(0, x)

    def backward(grad):
        raise NotImplementedError  # your code here

    return y, backward
