"""Solution: the embedding lookup."""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def embedding(table: Array, *, ids: Array) -> tuple[Array, Backward]:
    """The table (words, features) and ids (batch, length) give (batch, length, features)."""

    def backward(grad: Array) -> Array:
        grad_table = np.zeros_like(table)
        np.add.at(grad_table, ids, grad)  # `+=` would count a repeated id once
        return grad_table

    return table[ids], backward
