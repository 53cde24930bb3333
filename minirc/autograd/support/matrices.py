"""Matrix products: the special cases of `matmul`, and sums that are quicker as products."""

import math
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from minirc.autograd.support.device import Array, array_module
from minirc.errors import ShapeError

Product = Callable[[Array, Array], tuple[Array, Any]]


def on_matrices(product: Product) -> Product:
    """Decorator that gives `product` matrices, or batches of them, and reshapes what it returns.

    As in NumPy, a vector is a row on the left and a column on the right. A batch times one matrix
    becomes one tall matrix times that, because one large product is faster than many small ones.
    """

    @wraps(product)
    def matmul(a: Array, b: Array) -> tuple[Array, Any]:
        left, right = a.shape, b.shape
        if not (left and right) or left[-1] != right[-2 if len(right) > 1 else 0]:
            raise ShapeError(
                f"matmul got {left} @ {right}, expected (..., rows, inner) @ (..., inner, columns)"
            )
        if len(left) == len(right) == 2 or (len(left) > 1 and len(right) > 2):
            return product(a, b)
        rows = a.reshape(math.prod(left[:-1]), left[-1])
        y, backward = product(rows, b if len(right) > 1 else b[:, None])
        shape, batch = y.shape, right[:-2]

        def reshaped(grad: Array) -> tuple[Any, Any]:
            grad_a, grad_b = backward(grad.reshape(shape))
            return lambda: _shaped(grad_a, batch + left), lambda: _shaped(grad_b, right)

        return y.reshape(batch + left[:-1] + right[1:][-1:]), reshaped

    return matmul


def _shaped(grad: Any, shape: tuple[int, ...]) -> Array:
    grad = grad() if callable(grad) else grad
    return grad if grad.shape == shape else grad.reshape(shape)


def summed(array: Array, axes: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """The sum along `axes`, which leaves this shape."""
    if len(shape) == 1 and shape[0] > 1:  # as for a bias
        return sum_rows(array if array.ndim == 2 else array.reshape(-1, shape[0]))
    return array.sum(axis=axes).reshape(shape)


def sum_rows(matrix: Array) -> Array:
    """matrix.sum(axis=-2) as a product with ones, which is several times as fast."""
    return _ones(array_module(matrix), matrix.shape[-2], matrix.dtype) @ matrix


@lru_cache(maxsize=32)
def _ones(xp: Any, count: int, dtype: Any) -> Array:
    return xp.ones(count, dtype)
