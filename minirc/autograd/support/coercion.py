"""How numbers, lists and arrays become the arrays that the engine works on."""

from collections.abc import Callable
from operator import index
from typing import Any

import numpy as np

from minirc.autograd.support.device import Array, array_module, constant, device_of
from minirc.autograd.support.modes import recording


def in_float32(forward: Callable[..., Any], /, *arrays: Array, **options: Any) -> Any:
    """float16 ends at 65,504 and cannot count past 2,048, so only results are rounded to it."""
    result, backward = forward(*(x.astype(np.float32) for x in arrays), **options)
    return result.astype(np.float16), lambda grad: backward(grad.astype(np.float32))


def as_floats(data: Any) -> Array:
    """An array keeps its float dtype and is not copied; anything else becomes float32."""
    array = _real(array_module(data).asarray(data), data)
    keeps_dtype = hasattr(data, "dtype") and array.dtype.kind == "f"
    return array if keeps_dtype else array.astype(np.float32)


def as_operand(value: Any, like: Array) -> Array:
    """Numbers and arrays take the dtype and device of the array that they meet.

    While a graph is recorded they are copied, as their owner may change them before the backward
    pass. Beside float16 they get float32, in which the operation is carried out.
    """
    dtype = np.promote_types(like.dtype, np.float32)
    array = _real(array_module(value).asarray(value), value)
    return constant(array.astype(dtype, copy=recording.get()), like)


def as_flag(requires_grad: Any) -> bool:
    if requires_grad is not True and not (np.ndim(requires_grad) == 0 and requires_grad == 1):
        raise TypeError(
            f"requires_grad is True or False, not {requires_grad!r}. Tensor takes the values; "
            "for a shape, use minirc.zeros or minirc.randn"
        )
    return True


def as_integers(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """Accept f(2, 3), f((2, 3)) and f(np.array([2, 3])) alike."""
    packed = len(arguments) == 1 and np.ndim(arguments[0]) == 1
    return tuple(map(index, arguments[0] if packed else arguments))


def as_constant(operation: str, keyword: str, value: Any) -> Any:
    """A primitive's keyword. Masks and indices are copied, for the reason in `as_operand`."""
    if hasattr(value, "requires_grad"):
        raise TypeError(
            f"{operation}: `{keyword}` gets no gradient, so it takes an array, not a Tensor. "
            "`x != 0` makes a mask, .numpy().astype(int) an index, and .numpy() gives the values"
        )
    return _copied(value) if recording.get() else value


def _copied(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)([x if type(x) is int else _copied(x) for x in value])
    return value.copy() if isinstance(value, np.ndarray) or device_of(value) == "cuda" else value


def _real(array: Array, given: Any) -> Array:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a Tensor holds real numbers, not {type(given).__name__} of {array.dtype}")
    return array
