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
        return grad @ keys, grad @ queries / root

    return queries @ keys.T / root, backward
