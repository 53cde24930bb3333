"""Derive the backward: the sigmoid.

`grad` is d loss / d y. Return d loss / d x, which by the chain rule is `grad` times dy/dx. That
derivative can be written with y alone.
"""

# You may use NumPy and Python's own library, but none of minirc's operations.

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1/(1 + e⁻ˣ), for each entry."""
    y = 1 / (1 + np.exp(-x))

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return y, backward
