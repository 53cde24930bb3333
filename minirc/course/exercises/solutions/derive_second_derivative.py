"""Solution: a second derivative."""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def tanh_backward(x: Array, upstream: Array) -> tuple[Array, Backward]:
    """z = upstream·(1 - tanh²x), for each entry: the gradient that tanh passes back."""
    y = np.tanh(x)

    def backward(grad: Array) -> tuple[Array, Array]:
        slope = 1 - y * y
        return grad * upstream * -2 * y * slope, grad * slope

    return upstream * (1 - y * y), backward
