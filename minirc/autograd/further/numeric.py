"""Functions of each entry, and statistics along axes."""

from typing import Any, NamedTuple

import numpy as np

from minirc.autograd.further.arranging import broadcast_to, take_along_axis
from minirc.autograd.habits import EXTREMES, not_a_pair
from minirc.autograd.interface import Axis
from minirc.autograd.shaping import stack, where
from minirc.autograd.support.device import Array
from minirc.autograd.tensor import Backward, Operand, Tensor, as_tensor, as_tensors, primitive


@primitive
def sin(x: Array) -> tuple[Array, Backward]:
    """y = sin(x), so dy/dx = cos(x)."""
    return np.sin(x), lambda grad: grad * np.cos(x)


@primitive
def cos(x: Array) -> tuple[Array, Backward]:
    """y = cos(x), so dy/dx = -sin(x)."""
    return np.cos(x), lambda grad: -grad * np.sin(x)


@primitive
def _cumsum(x: Array, *, axis: int) -> tuple[Array, Backward]:
    """yᵢ = Σⱼ≤ᵢ xⱼ, so dxⱼ = Σᵢ≥ⱼ dyᵢ: a running total from the other end."""
    return x.cumsum(axis), lambda grad: grad[backwards(x, axis)].cumsum(axis)[backwards(x, axis)]


def backwards(x: Array | Tensor, axis: int) -> tuple[slice, ...]:
    """The index that reverses one axis."""
    return (*[slice(None)] * (axis % x.ndim), slice(None, None, -1))


def cumsum(x: Operand, axis: int | None = None) -> Tensor:
    """The cumulative sum along an axis or, without one, over all the entries."""
    x = as_tensor(x)
    return _cumsum(x.reshape(-1) if axis is None or not x.ndim else x, axis=axis or 0)


def abs(x: Operand) -> Tensor:
    """|x|, whose slope is taken to be 0 at 0."""
    x = as_tensor(x)
    return x * np.sign(x.data)


def silu(x: Operand) -> Tensor:
    """x·σ(x), a smooth ReLU that is also called Swish."""
    x = as_tensor(x)
    return x * x.sigmoid()


def elu(x: Operand, alpha: float = 1.0) -> Tensor:
    """x where x > 0, and α·(eˣ - 1) elsewhere."""
    x = as_tensor(x)
    above = x > 0
    return where(above, x, alpha * (where(above, 0, x).exp() - 1))  # a large x would overflow exp


def maximum(a: Operand, b: Operand) -> Tensor:
    """The larger of each pair of entries. A tie shares the gradient."""
    pair, half = as_tensors("maximum", (a, b))
    shape = np.broadcast_shapes(*(x.shape for x in pair))
    largest = stack([broadcast_to(x, shape) for x in pair]).max(axis=0)
    return largest.astype(np.float16) if half else largest


def minimum(a: Operand, b: Operand) -> Tensor:
    """The smaller of each pair of entries. A tie shares the gradient."""
    pair, half = as_tensors("minimum", (a, b))
    smallest = -maximum(-pair[0], -pair[1])
    return smallest.astype(np.float16) if half else smallest


def clip(x: Operand, min: Any = None, max: Any = None, **bounds: Any) -> Tensor:
    """Limit each entry to the range from `min` to `max`, like PyTorch's `clamp`.

    Entries outside the range get no gradient. The bounds may also be named `a_min` and `a_max`.
    """
    low, high = bounds.pop("a_min", min), bounds.pop("a_max", max)
    if bounds:
        raise TypeError(f"clip takes min and max, not {', '.join(bounds)}")
    x = as_tensor(x)
    x = x if low is None else where(x < low, low, x)
    return x if high is None else where(x > high, high, x)


def sum(x: Operand, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The sum along these axes, or of all the entries."""
    return as_tensor(x).sum(axis, keepdims)


def mean(x: Operand, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The mean along these axes, or of all the entries."""
    return as_tensor(x).mean(axis, keepdims)


def max(x: Operand, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The largest value along these axes, or of all the entries. A tie shares the gradient."""
    return as_tensor(x).max(axis, keepdims)


def min(x: Operand, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The smallest value along these axes, or of all the entries. A tie shares the gradient."""
    return not_a_pair(-(-as_tensor(x)).max(axis, keepdims), EXTREMES)


class TopK(NamedTuple):
    values: Tensor
    indices: Array  # NumPy integers, which have no gradient


def topk(x: Operand, k: int, axis: int = -1, largest: bool = True) -> TopK:
    """The k largest values along an axis, largest first, and their indices, like `torch.topk`."""
    x = as_tensor(x)
    order = np.argsort(-x.numpy() if largest else x.numpy(), axis, kind="stable")
    if not 0 <= k <= order.shape[axis]:
        raise ValueError(f"topk: k must be from 0 to {order.shape[axis]}, got {k}")
    indices = order.take(range(k), axis)
    return TopK(take_along_axis(x, indices, axis), indices)


def var(x: Operand, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The variance, Σ(x - mean)² / (n - ddof). As in NumPy, ddof is 0; PyTorch's default is 1."""
    x = as_tensor(x)
    return _variance(x, axis, ddof, keepdims).astype(x.dtype)


def std(x: Operand, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The standard deviation, √var. Where all entries are equal, its slope is taken to be 0."""
    x = as_tensor(x)
    variance = _variance(x, axis, ddof, keepdims)
    return where(variance == 0, 0, where(variance == 0, 1, variance).sqrt()).astype(x.dtype)


def logsumexp(x: Operand, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """ln Σ exp(x) = c + ln Σ exp(x - c) for any c. With c = max(x), nothing overflows."""
    x = as_tensor(x)
    largest = x.data.max(axis=axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, 0)
    total = (_wide(x) - shift).exp().sum(axis, keepdims)
    logarithm = where(total == 0, -np.inf, where(total == 0, 1, total).log())  # if all are -inf
    return (logarithm + shift.reshape(total.shape)).astype(x.dtype)


def _variance(x: Tensor, axis: Axis, ddof: float, keepdims: bool) -> Tensor:
    centred = _wide(x) - _wide(x).mean(axis, keepdims=True)
    squares = (centred * centred).sum(axis, keepdims)
    count = x.size / (squares.size or 1)
    if squares.size and count <= ddof:
        raise ValueError(f"a variance with ddof={ddof} needs more than {count:g} entries")
    return squares / (count - ddof or 1)


def _wide(x: Tensor) -> Tensor:
    return x.astype(np.float32) if x.dtype == np.float16 else x
