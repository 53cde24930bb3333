"""What the engine refuses, and how it says so. None of this changes a gradient."""

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from opcode import opname
from typing import Any

import numpy as np

from minirc.autograd.support.device import Array
from minirc.errors import ShapeError

Shape = tuple[int, ...]


def naming(operation: str, arrays: Iterable[Array], error: ValueError) -> ValueError:
    """An error of NumPy's does not say which operation was running, so we put that in front."""
    if type(error) is not ValueError:
        return error
    named = ValueError(f"{operation} of {' and '.join(str(x.shape) for x in arrays)}: {error}")
    named.__cause__ = error
    return named


def check_for_integers(forward: Callable[..., Any], operands: Iterable[Any], error: Any) -> None:
    """After `error` in a new primitive: was it given ids, a mask or a size by position?"""
    for name, x in zip(inspect.signature(forward).parameters, operands, strict=False):
        if isinstance(x, int | list | np.ndarray) and np.asarray(x).dtype.kind in "biu":
            raise TypeError(
                f"{forward.__name__} failed with {error!r}. Its `{name}` was passed by position, "
                "so it arrived as floats, like all that gets a gradient. Pass ids, masks and sizes "
                f"by keyword: define it with `*, {name}` at the end, call it with `{name}=...`, "
                "and return no gradient for that"
            ) from error


def wrong_gradients(operation: str, count: int, grads: list[Any]) -> TypeError:
    return TypeError(
        f"the backward of {operation} must return an array for each of its {count} positional "
        f"arguments (a tuple for several), not: {', '.join(type(g).__name__ for g in grads)}"
    )


@lru_cache  # for small arrays, finding the axes takes longer than summing over them
def stretched_axes(operation: str, shape: Shape, grad_shape: Shape) -> Shape:
    """Broadcasting puts axes of size 1 in front of `shape`, and may stretch any of size 1."""
    if not broadcasts_to(shape, grad_shape):
        raise ShapeError(
            f"the backward of {operation} gave a gradient of shape {grad_shape} "
            f"for an input of shape {shape}"
        )
    padded = (1,) * (len(grad_shape) - len(shape)) + shape
    return tuple(axis for axis, size in enumerate(padded) if size == 1)


@lru_cache
def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def callers_instruction() -> tuple[str, int]:
    """For a method such as `__iter__`, which Python calls for several things: which one it is."""
    caller = sys._getframe(2)
    instruction, argument = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    return opname[instruction], argument
