"""+ - * / ** @ and their gradients. `grad` is always d loss / d result."""

import numpy as np

from minirc.autograd.support.device import Array
from minirc.autograd.support.matrices import on_matrices
from minirc.autograd.tensor import Backward, Gradient, primitive


@primitive
def add(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a + b, so dy/da = dy/db = 1."""
    return a + b, lambda grad: (grad, grad)


@primitive
def subtract(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a - b, so dy/da = 1 and dy/db = -1."""
    return a - b, lambda grad: (grad, -grad)


@primitive
def negative(x: Array) -> tuple[Array, Backward]:
    """y = -x, so dy/dx = -1."""
    return -x, lambda grad: -grad


@primitive
def multiply(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a·b, so dy/da = b and dy/db = a."""
    return a * b, lambda grad: (grad * b, grad * a)


@primitive
def divide(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a/b, so dy/da = 1/b and dy/db = -a/b² = -y/b."""
    y = a / b

    def backward(grad: Array) -> tuple[Array, Array]:
        grad_a = grad / b
        return grad_a, -grad_a * y

    return y, backward


@primitive
def power(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = aᵇ, so dy/da = b·aᵇ⁻¹ and dy/db = y·ln(a)."""
    y = a**b

    def backward(grad: Array) -> tuple[Array, Array]:
        lowered = np.where(b == 0, b, b - 1)  # a⁰ is flat, even at a = 0 where a⁻¹ is not finite
        log_a = np.log(np.where(a > 0, a, 1))  # b gets no gradient where ln(a) does not exist
        return grad * b * a**lowered, grad * y * log_a

    return y, backward


@primitive
@on_matrices
def matmul(a: Array, b: Array) -> tuple[Array, Backward]:
    """Y = AB, so dA = dY·Bᵀ and dB = Aᵀ·dY. Leading axes are a batch, and broadcast."""

    def backward(grad: Array) -> tuple[Gradient, Gradient]:
        # Each is a `lambda`, so that the gradient of a frozen weight is never computed.
        return lambda: grad @ b.swapaxes(-1, -2), lambda: a.swapaxes(-1, -2) @ grad

    return a @ b, backward
