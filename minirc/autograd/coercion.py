"""How numbers, lists and arrays become what the engine works on."""

from __future__ import annotations

from collections.abc import Callable
from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np

from minirc import autograd
from minirc.autograd.device import Array, array_module, beside, device_of
from minirc.autograd.modes import recording

if TYPE_CHECKING:
    from minirc.autograd.tensor import Primitive, Tensor


def as_floats(data: Any) -> Array:
    """An array keeps its float dtype and is not copied; anything else becomes float32."""
    array = _real(array_module(data).asarray(data), data)
    keeps_dtype = hasattr(data, "dtype") and array.dtype.kind == "f"
    return array if keeps_dtype else array.astype(np.float32)


def as_tensor(value: Any) -> Tensor:
    return value if isinstance(value, autograd.Tensor) else autograd.Tensor(value)


def as_flag(requires_grad: Any) -> bool:
    if requires_grad is not True and not (np.ndim(requires_grad) == 0 and requires_grad == 1):
        raise TypeError(
            f"requires_grad is True or False, not {requires_grad!r}. Tensor takes the values; "
            "for a shape, use minirc.zeros or minirc.randn"
        )
    return True


def as_operand(value: Any, like: Tensor) -> Tensor:
    """Numbers and arrays take the dtype and device of the Tensor that they meet.

    While a graph is recorded they are copied, as their owner may change them before the backward
    pass. Beside float16 they get float32, in which the operation is carried out.
    """
    if isinstance(value, autograd.Tensor):
        return value
    dtype = np.promote_types(like.dtype, np.float32)
    array = _real(beside(value, like.data), value)
    return autograd.Tensor(array.astype(dtype, copy=recording.get()))


def as_tensors(operation: str, operands: tuple[Any, ...]) -> tuple[tuple[Tensor, ...], bool]:
    """The operands as Tensors, and whether all that were Tensors already hold float16."""
    if len(operands) == 2 and type(operands[1]) in (float, int):  # as in x * 0.5
        x = operands[0]
        if isinstance(x, autograd.Tensor) and not x.is_unusual:
            return (x, autograd.Tensor(np.array(operands[1], x._data.dtype))), False
    first, half = None, True
    for x in operands:
        if isinstance(x, autograd.Tensor):
            half = half and x._data.dtype.itemsize == 2
            if first is None:
                first = x
            elif type(x._data) is not type(first._data):
                raise TypeError(
                    f"{operation} got Tensors on both cpu and cuda: move one with .to()"
                )
    if first is None:
        return tuple(map(autograd.Tensor, operands)), False
    return tuple([as_operand(x, first) for x in operands]), half


def in_float32(call: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """float16 ends at 65,504 and cannot count past 2,048, so only results are rounded to it."""

    def widened(primitive: Primitive, inputs: tuple[Tensor, ...], options: Any) -> Tensor:
        if primitive is autograd.shaping.cast:
            return call(primitive, inputs, options)
        wide = tuple(x.astype(np.float32) for x in inputs)
        return call(primitive, wide, options).astype(np.float16)

    return widened


def as_constants(operation: str, options: dict[str, Any]) -> dict[str, Any]:
    """A primitive's keywords. Masks and indices are copied, for the reason in `as_operand`."""
    for keyword, value in options.items():
        if isinstance(value, autograd.Tensor):
            mend = "a comparison such as `x != 0` makes a mask, and .numpy() gives the values"
            raise TypeError(
                f"{operation}: `{keyword}` gets no gradient, so it takes an array, not a Tensor; "
                + mend
            )
    return {key: _copied(value) for key, value in options.items()} if recording.get() else options


def _copied(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)([x if type(x) is int else _copied(x) for x in value])
    return value.copy() if isinstance(value, np.ndarray) or device_of(value) == "cuda" else value


def _real(array: Array, given: Any) -> Array:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a Tensor holds real numbers, not {type(given).__name__} of {array.dtype}")
    return array


def as_integers(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """Accept f(2, 3), f((2, 3)) and f(np.array([2, 3])) alike."""
    packed = len(arguments) == 1 and np.ndim(arguments[0]) == 1
    return tuple(map(index, arguments[0] if packed else arguments))
