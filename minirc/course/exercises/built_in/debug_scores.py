"""Find the bug: scores whose gradient is off.

The forward is right. The backward has two mistakes, and the check shows them one at a time.
N: words, D: features.
"""

from minirc import Array, Backward, primitive


@primitive
def scores(queries: Array, keys: Array) -> tuple[Array, Backward]:
    """S = Q·Kᵀ/√D, for Q and K that are both (N, D)."""
    root = queries.shape[-1] ** 0.5

    def backward(grad: Array) -> tuple[Array, Array]:
        # BEGIN SOLUTION
        # STARTER: return grad @ keys, grad @ queries / root
        return grad @ keys / root, grad.T @ queries / root
        # END SOLUTION

    return queries @ keys.T / root, backward


# BEGIN CASES
from minirc.course.exercises import by_argument, mistake

PARTS = by_argument("scores", {"queries": 5, "keys": 5}, [(3, 5), (3, 5)], [(4, 2), (4, 2)])
MISTAKES = [
    mistake(
        "wrong partner",
        "A score is a query times a key, so the gradient of each holds the other.",
        "keys / root, grad.T @ queries",
        "queries / root, grad.T @ keys",
    )
]
