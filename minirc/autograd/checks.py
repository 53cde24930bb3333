"""Checks on shapes, masks and indices, with messages that name the operation and its axes."""

from typing import Any, Protocol

import numpy as np

from minirc.autograd.device import Array, Mask, array_module, beside, device_of, to_device
from minirc.errors import ShapeError


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


def check_shape(what: str, array: Shaped, **axes: int | None) -> None:
    """`check_shape("GRU input", x, batch=None, length=None, features=5)`; None is any size."""
    if len(array.shape) != len(axes) or any(
        size not in (None, actual) for size, actual in zip(axes.values(), array.shape, strict=True)
    ):
        names = ", ".join(name if size is None else f"{name}={size}" for name, size in axes.items())
        raise ShapeError(f"{what} has shape {array.shape}, expected ({names})")


def check_features(what: str, array: Shaped, features: int) -> None:
    """For layers that look at the last axis alone."""
    if array.shape[-1:] != (features,):
        raise ShapeError(f"{what} has shape {array.shape}, expected (..., features={features})")


def broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def as_mask(mask: Any, x: Array) -> Mask:
    """`mask` as a boolean array on the device of `x`."""
    array = beside(mask, x)
    if array.dtype != np.bool_:
        raise TypeError(
            f"a mask is a boolean array in which True keeps, not {array.dtype}; "
            "for a mask of ones and zeros, pass `mask != 0`"
        )
    return array


def sequence_mask(what: str, mask: Mask | None, x: Array) -> Mask:
    """The (batch, length) mask of a sequence `x`, on its device. None keeps everything."""
    if mask is None:
        return array_module(x).ones(x.shape[:2], dtype=bool)
    mask = as_mask(mask, x)
    check_shape(what, mask, batch=x.shape[0], length=x.shape[1])
    return mask


def as_ids(what: str, ids: Any, count: int) -> Array:
    """`ids` as host integers in 0..count-1. CuPy would wrap a stray one round without a word."""
    array = to_device(ids, "cpu")
    if array.size == 0:
        return array.astype(np.intp)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{what} must be an array of integers, not {array.dtype}")
    for extreme in (array.min(), array.max()):
        if not 0 <= extreme < count:
            raise IndexError(f"{what} must be in 0..{count - 1}, got {extreme}")
    return array


def as_index(key: Any, x: Array) -> tuple[Any, ...]:
    """The index `key` as a tuple whose lists and arrays are on the device of `x`."""
    parts = key if isinstance(key, tuple) else (key,)
    arrays = {i: part for i, part in enumerate(parts) if is_index_array(part)}
    if not arrays or device_of(x) == "cpu":
        return parts
    host = [to_device(part, "cpu") if i in arrays else part for i, part in enumerate(parts)]
    np.empty(x.shape, dtype=[])[tuple(host)]  # an array of no bytes: NumPy checks the bounds
    return tuple(beside(part, x) if i in arrays else part for i, part in enumerate(parts))


def is_index_array(part: object) -> bool:
    return not (part is None or part is Ellipsis or isinstance(part, int | np.integer | slice))
