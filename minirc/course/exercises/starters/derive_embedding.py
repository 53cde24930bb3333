"""Derive the backward: the embedding lookup.

Each output row is a copy of a row of the table. A word may occur more than once, or not at all.
`ids` is a keyword, so it gets no gradient.
"""

from minirc import Array, Backward, primitive


@primitive
def embedding(table: Array, *, ids: Array) -> tuple[Array, Backward]:
    """The table (words, features) and ids (batch, length) give (batch, length, features)."""

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return table[ids], backward
