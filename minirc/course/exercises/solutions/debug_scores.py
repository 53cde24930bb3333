"""Solution: scores whose gradient is off."""

from minirc import Array, Backward, primitive


@primitive
def scores(queries: Array, keys: Array) -> tuple[Array, Backward]:
    """S = Q·Kᵀ/√D, for Q and K that are both (N, D)."""
    root = queries.shape[-1] ** 0.5

    def backward(grad: Array) -> tuple[Array, Array]:
        return grad @ keys / root, grad.T @ queries / root

    return queries @ keys.T / root, backward
