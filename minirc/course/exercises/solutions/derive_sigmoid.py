"""Solution: the sigmoid."""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1/(1 + e⁻ˣ), for each entry."""
    y = 1 / (1 + np.exp(-x))

    def backward(grad: Array) -> Array:
        return grad * y * (1 - y)

    return y, backward
