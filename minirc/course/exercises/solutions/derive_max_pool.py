"""Solution: max-pooling over time."""

from minirc import Array, Backward, primitive


@primitive
def max_pool(x: Array) -> tuple[Array, Backward]:
    """The largest value of each feature: (batch, length, features) to (batch, features)."""
    y = x.max(axis=1)

    def backward(grad: Array) -> Array:
        largest = x == y[:, None, :]
        return grad[:, None, :] * largest / largest.sum(axis=1, keepdims=True)

    return y, backward
