"""Derive the backward: the matrix product.

Write one entry of Y as a sum, and see which entries of Y an entry of A reaches. Each gradient has
the shape of its argument.
"""

from minirc import Array, Backward, primitive


@primitive
def matmul(a: Array, b: Array) -> tuple[Array, Backward]:
    """Y = AB, for A (rows, inner) and B (inner, columns)."""

    def backward(grad: Array) -> tuple[Array, Array]:
        raise NotImplementedError  # your code here

    return a @ b, backward
