"""Sum, mean and max. Each backward spreads `grad` back over the entries that were reduced."""

import numpy as np

from minirc.autograd.interface import Axis
from minirc.autograd.support.device import Array
from minirc.autograd.tensor import Backward, primitive


def _spread(reduced: Array, x: Array, axis: Axis, keepdims: bool) -> Array:
    """Repeat `reduced` along the axes that it lost, up to the shape of `x`."""
    if axis is not None and not keepdims and x.ndim:
        reduced = np.expand_dims(reduced, axis)
    return np.broadcast_to(reduced, x.shape)


@primitive
def sum(x: Array, *, axis: Axis, keepdims: bool) -> tuple[Array, Backward]:
    """y = Σxᵢ, so dy/dxᵢ = 1."""
    return x.sum(axis=axis, keepdims=keepdims), lambda grad: _spread(grad, x, axis, keepdims)


@primitive
def mean(x: Array, *, axis: Axis, keepdims: bool) -> tuple[Array, Backward]:
    """y = Σxᵢ/n, so dy/dxᵢ = 1/n."""
    y = x.mean(axis=axis, keepdims=keepdims)
    n = x.size // y.size if y.size else 1
    return y, lambda grad: _spread(grad / n, x, axis, keepdims)


@primitive
def max(x: Array, *, axis: Axis, keepdims: bool) -> tuple[Array, Backward]:
    """y = max xᵢ, so dy/dxᵢ is 1 for the largest and 0 for the rest. A tie shares the 1."""
    y = x.max(axis=axis, keepdims=keepdims)

    def backward(grad: Array) -> Array:
        largest = (x == _spread(y, x, axis, keepdims)).astype(x.dtype)
        ties = largest.sum(axis=axis, keepdims=keepdims)
        return largest * _spread(grad / ties, x, axis, keepdims)

    return y, backward
