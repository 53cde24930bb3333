"""Solution: the matrix product."""

from minirc import Array, Backward, primitive


@primitive
def matmul(a: Array, b: Array) -> tuple[Array, Backward]:
    """Y = AB, for A (rows, inner) and B (inner, columns)."""

    def backward(grad: Array) -> tuple[Array, Array]:
        return grad @ b.T, a.T @ grad

    return a @ b, backward
