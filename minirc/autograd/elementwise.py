"""Functions of one entry at a time. Each backward is `grad` times the derivative."""

import numpy as np

from minirc.autograd.support.device import Array
from minirc.autograd.tensor import Backward, primitive


@primitive
def exp(x: Array) -> tuple[Array, Backward]:
    """y = eˣ, so dy/dx = y."""
    y = np.exp(x)
    return y, lambda grad: grad * y


@primitive
def log(x: Array) -> tuple[Array, Backward]:
    """y = ln(x), so dy/dx = 1/x."""
    return np.log(x), lambda grad: grad / x


@primitive
def sqrt(x: Array) -> tuple[Array, Backward]:
    """y = √x, so dy/dx = 1/(2y)."""
    y = np.sqrt(x)
    return y, lambda grad: grad / (2 * y)


@primitive
def tanh(x: Array) -> tuple[Array, Backward]:
    """y = tanh(x), so dy/dx = 1 - y²."""
    y = np.tanh(x)
    return y, lambda grad: grad * (1 - y * y)


@primitive
def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1/(1 + e⁻ˣ), so dy/dx = y·(1 - y)."""
    # Far below 0, e⁻ˣ would overflow. So for x < 0, this is the same y written as eˣ/(1 + eˣ).
    y = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))
    return y, lambda grad: grad * y * (1 - y)


@primitive
def relu(x: Array) -> tuple[Array, Backward]:
    """y = max(x, 0), so dy/dx is 1 where x > 0 and 0 elsewhere."""
    return np.maximum(x, 0), lambda grad: grad * (x > 0)
