"""Derive the backward: the embedding lookup.

Each output row is a copy of a row of the table. A word may occur more than once, or not at all.
`ids` is a keyword, so it gets no gradient.
"""

from minirc import Array, Backward, primitive


@primitive
def embedding(table: Array, *, ids: Array) -> tuple[Array, Backward]:
    """The table (words, features) and ids (batch, length) give (batch, length, features)."""

    def backward(grad: Array) -> Array:
        # BEGIN SOLUTION
        import numpy as np

        grad_table = np.zeros_like(table)
        np.add.at(grad_table, ids, grad)  # `+=` would count a repeated id once
        return grad_table
        # END SOLUTION

    return table[ids], backward


# BEGIN CASES
import numpy as np

from minirc.course.exercises import call, mistake, normal, part
from minirc.course.exercises.built_in import UPSTREAM

PARTS = [
    part(
        "words that occur once",
        4,
        call("embedding", normal(5, 2), ids=np.array([[3, 0, 1]]), summed=True),
        call("embedding", normal(7, 3), ids=np.array([[6, 0], [2, 4]]), summed=True),
    ),
    part(
        "repeated words",
        6,
        call("embedding", normal(5, 4), ids=np.array([[2, 2, 0], [3, 0, 2]]), summed=True),
        call("embedding", normal(3, 2), ids=np.array([[1, 1, 1, 0]]), summed=True),
    ),
]
MISTAKES = [
    mistake(
        "overwriting",
        "Where an index array repeats an id, `+=` adds only one of its gradients.",
        "np.add.at(grad_table, ids, grad)",
        "grad_table[ids] += grad",
    ),
    mistake(
        "added to the table itself", "Start from zeros.", "np.zeros_like(table)", "table.copy()"
    ),
    mistake(*UPSTREAM, "ids, grad)", "ids, 1)"),
]
