"""Making Tensors, and moving their entries about.

NumPy does the arranging, on the entries' positions or on an array without entries. So arguments
mean what they mean there, and a mistake gets NumPy's message.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from minirc.autograd.interface import Axis
from minirc.autograd.shaping import concatenate, where
from minirc.autograd.support import random
from minirc.autograd.support.coercion import as_integers
from minirc.autograd.support.device import Array, to_device
from minirc.autograd.tensor import Operand, Tensor, as_tensor

Shape = int | Sequence[int]


def zeros(*shape: Shape, **options: Any) -> Tensor:
    """A Tensor of zeros. The options are `requires_grad`, `dtype` (float32) and `device`."""
    return _new(np.zeros(as_integers(shape)), **options)


def ones(*shape: Shape, **options: Any) -> Tensor:
    """A Tensor of ones. It takes the same options as `zeros`."""
    return _new(np.ones(as_integers(shape)), **options)


def randn(*shape: Shape, **options: Any) -> Tensor:
    """A Tensor of standard normal random numbers, which `minirc.seed` makes repeatable.

    It takes the same options as `zeros`.
    """
    return _new(random.generator.standard_normal(as_integers(shape)), **options)


def _new(
    values: Array, requires_grad: bool = False, dtype: DTypeLike = np.float32, device: str = "cpu"
) -> Tensor:
    return Tensor(Tensor(values).astype(dtype).to(device).data, requires_grad)


def squeeze(x: Operand, axis: Axis = None) -> Tensor:
    """Remove the given axes of size 1, or all such axes."""
    x = as_tensor(x)
    return x.reshape(_hollow(x).squeeze(axis).shape)


def expand_dims(x: Operand, axis: Shape) -> Tensor:
    """Insert an axis of size 1, like PyTorch's `unsqueeze`."""
    x = as_tensor(x)
    return x.reshape(np.expand_dims(_hollow(x), axis).shape)


def swapaxes(x: Operand, axis1: int, axis2: int) -> Tensor:
    """Swap two axes, like PyTorch's `transpose`."""
    x = as_tensor(x)
    order, (i, j) = list(range(x.ndim)), (normalize_axis_index(a, x.ndim) for a in (axis1, axis2))
    order[i], order[j] = j, i
    return x.transpose(order)


def broadcast_to(x: Operand, shape: Shape) -> Tensor:
    """Repeat `x` up to `shape` by the rules of broadcasting, like PyTorch's `expand`."""
    x = as_tensor(x)
    return where(np.ones(np.broadcast_to(_hollow(x), shape).shape, bool), x, 0)


def split(x: Operand, indices_or_sections: Shape, axis: int = 0) -> list[Tensor]:
    """Split into this many equal parts, or at these indices. PyTorch's takes sizes instead."""
    x = as_tensor(x)
    places = np.split(_places(x, axis), indices_or_sections)
    return [_take(x, slice(p[0], p[-1] + 1) if len(p) else slice(0), axis) for p in places]


def repeat(x: Operand, repeats: Shape, axis: int | None = None) -> Tensor:
    """Repeat each entry, as in a, a, b, b. PyTorch calls this `repeat_interleave`."""
    x = as_tensor(x).reshape(-1) if axis is None else as_tensor(x)
    return _take(x, _places(x, axis or 0).repeat(repeats), axis or 0)


def roll(x: Operand, shift: Shape, axis: Axis = None) -> Tensor:
    """Shift the entries along an axis. Those that pass the end come back at the start."""
    x = as_tensor(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    for steps, along in np.broadcast(shift, normalize_axis_tuple(axis, x.ndim, None, True)):
        x = _take(x, np.roll(_places(x, along), steps), along)
    return x


def pad(
    x: Operand, pad_width: ArrayLike, mode: Any = "constant", constant_values: Any = 0
) -> Tensor:
    """Add entries at both ends. `pad_width` is (before, after) for each axis, or one for all."""
    x = as_tensor(x)
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise ValueError(
            f"pad has the modes constant, edge, reflect, symmetric and wrap, not {mode!r}"
        )
    widths, values = (np.broadcast_to(a, (x.ndim, 2)) for a in (pad_width, constant_values))
    for axis in np.flatnonzero(widths.any(axis=1)).tolist():
        if mode == "constant":
            shapes = ((*x.shape[:axis], width, *x.shape[axis + 1 :]) for width in widths[axis])
            before, after = map(np.full, shapes, values[axis])
            x = concatenate([before, x, after], axis)
        else:
            x = _take(x, np.pad(_places(x, axis), widths[axis], mode), axis)
    return x


def take_along_axis(x: Operand, indices: ArrayLike, axis: int | None = -1) -> Tensor:
    """Pick entries by index, like PyTorch's `gather`. For axis 1, y[i, j] = x[i, indices[i, j]]."""
    x = as_tensor(x).reshape(-1) if axis is None else as_tensor(x)
    indices = to_device(indices, "cpu")
    if indices.dtype.kind not in "iu":
        raise TypeError(f"take_along_axis takes an array of integers, not of {indices.dtype}")
    np.take_along_axis(_hollow(x), indices, axis or 0)
    key = list(np.indices(x.shape, sparse=True))
    key[axis or 0] = indices
    return x[tuple(key)]


def _hollow(x: Tensor) -> Array:
    return np.empty(x.shape, dtype=[])  # it takes no memory


def _places(x: Tensor, axis: int) -> Array:
    return np.arange(x.shape[normalize_axis_index(axis, x.ndim)])


def _take(x: Tensor, places: Array | slice, axis: int) -> Tensor:
    return x[(*[slice(None)] * (axis % x.ndim), places)]
