"""Derive the backward: the matrix product.

Write one entry of Y as a sum, and see which entries of Y an entry of A reaches. Each gradient has
the shape of its argument.
"""

from minirc import Array, Backward, primitive


@primitive
def matmul(a: Array, b: Array) -> tuple[Array, Backward]:
    """Y = AB, for A (rows, inner) and B (inner, columns)."""

    def backward(grad: Array) -> tuple[Array, Array]:
        # BEGIN SOLUTION
        return grad @ b.T, a.T @ grad
        # END SOLUTION

    return a @ b, backward


# BEGIN CASES
from minirc.course.exercises import by_argument, mistake

# Square matrices come first: they get the better hints.
PARTS = by_argument("matmul", {"a": 5, "b": 5}, [(3, 3), (3, 3)], [(2, 3), (3, 4)])
MISTAKES = [
    mistake(
        "factors in the wrong order",
        "A stands to the left of B, and each gradient keeps its argument's side.",
        "grad @ b.T, a.T @ grad",
        "b.T @ grad, grad @ a.T",
    ),
    mistake(
        "* for @",
        "An entry of A reaches a whole row of Y, so its gradient is a sum: a matrix product.",
        "grad @ b.T, a.T @ grad",
        "grad * b, grad * a",
        "grad * b.T, a.T * grad",
    ),
]
