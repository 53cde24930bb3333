"""Derive the backward: max-pooling over time.

Only the largest entry moves the output. Where several tie, share the gradient among them or give
it to one, but do not multiply it.
"""

from minirc import Array, Backward, primitive


@primitive
def max_pool(x: Array) -> tuple[Array, Backward]:
    """The largest value of each feature: (batch, length, features) to (batch, features)."""
    y = x.max(axis=1)

    def backward(grad: Array) -> Array:
        raise NotImplementedError  # your code here

    return y, backward
