"""Masks, ids and indices: checking them, and putting them on the device of their array."""

import math
from typing import Any

import numpy as np

from minirc.autograd.support.device import Array, Mask, array_module, constant, device_of, to_device

BASIC = frozenset([int, slice, type(None), type(...)])  # parts of an index that repeat no entry


def as_mask(mask: Any, x: Array | None = None) -> Mask:
    """`mask` as a boolean array on the device of `x` or, without that, on the host."""
    if hasattr(mask, "requires_grad"):
        raise TypeError(
            "a mask is a boolean array, not a Tensor; a comparison, as `x != 0`, makes one"
        )
    array: Any = mask
    if type(mask) is not np.ndarray or type(x) not in (np.ndarray, type(None)):
        array = to_device(mask, "cpu") if x is None else constant(mask, x)
    if array.dtype != np.bool_:
        raise TypeError(
            f"a mask is a boolean array in which True keeps, not {array.dtype}; "
            "for a mask of ones and zeros, pass `np.asarray(mask) != 0`"
        )
    return array


def keeps_all(mask: Mask | np.bool_) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)  # for a small mask, quicker than `mask.all()`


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
    if BASIC.issuperset(map(type, parts)):
        return parts
    if any(hasattr(part, "requires_grad") for part in parts):
        raise TypeError("an index is integers or booleans, not a Tensor; use .numpy().astype(int)")
    arrays = {i: part for i, part in enumerate(parts) if is_index_array(part)}
    if not arrays or device_of(x) == "cpu":
        return parts
    _check_bounds([to_device(p, "cpu") if i in arrays else p for i, p in enumerate(parts)], x.shape)
    return tuple(constant(part, x) if i in arrays else part for i, part in enumerate(parts))


def _check_bounds(parts: list[Any], shape: tuple[int, ...]) -> None:
    """NumPy indexes an array of no bytes. It visits every entry, so other axes keep just one."""
    named = [part for part in parts if part is not None and part is not ...]
    left = len(shape) - sum(p.ndim if getattr(p, "dtype", 0) == np.bool_ else 1 for p in named)
    key: list[Any] = []
    for part in parts if any(part is ... for part in parts) else [*parts, ...]:
        key += [slice(1)] * left if part is ... else [slice(1) if type(part) is slice else part]
    np.empty(shape, dtype=[])[tuple(key)]


def is_index_array(part: object) -> bool:
    return not (part is None or part is Ellipsis or isinstance(part, int | np.integer | slice))


def add_at(shape: tuple[int, ...], key: tuple[Any, ...], values: Array) -> Array:
    """Zeros of this shape, with `values` added in at `key`. A repeated index counts each time."""
    xp = array_module(values)
    if len(key) == 1 and hasattr(key[0], "dtype") and key[0].dtype.kind in "iu":
        # Whole rows, as an embedding picks them. `add.at` has a fast path for flat arrays only.
        width, flat = math.prod(shape[1:]), xp.zeros(math.prod(shape), values.dtype)
        cells = xp.asarray(key[0]).astype(np.intp)[..., None] * width + xp.arange(width)
        xp.add.at(flat, cells.reshape(-1), values.reshape(-1))
        return flat.reshape(shape)
    result = xp.zeros(shape, values.dtype)
    if BASIC.issuperset(map(type, key)) or not any(map(is_index_array, key)):
        result[key] = values
    else:
        xp.add.at(result, key, values)  # `+=` would count a repeated index once
    return result
