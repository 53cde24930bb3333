"""Habits from Python and PyTorch: each does what one expects of it, or says what to write.

`v *= 0.9` changes a Tensor in place wherever no gradient is at stake: in a `no_grad()` block, or
if neither side needs one. Elsewhere, and inside any layer, `h += x` means `h = h + x`: it makes a
new Tensor, and leaves the old one to the graph.
"""

import copy
import math
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minirc.autograd.graph import overwrite
from minirc.autograd.support.guards import callers_instruction
from minirc.autograd.support.indexing import as_index
from minirc.autograd.support.modes import recording, updating
from minirc.autograd.tensor import Operand, Tensor, as_tensor
from minirc.errors import ShapeError

INSTEAD = {  # PyTorch's methods that minirc spells in another way
    "view": "x.reshape(shape)",
    "permute": "x.transpose(axes)",
    "unsqueeze": "minirc.expand_dims(x, axis)",
    "expand": "minirc.broadcast_to(x, shape)",
    "gather": "minirc.take_along_axis(x, indices, axis)",
    "clamp": "x.clip(low, high)",
    "softmax": "minirc.softmax(x, axis)",
    "dim": "x.ndim",
    "numel": "x.size",
    "t": "x.T",
}
EXTREMES = "max and min return the values alone; argmax and argmin give their indices"


def in_place(how: Callable[[Any, Any], Any]) -> Callable[[Any, Operand], Tensor]:
    """The method for += or one of its like."""

    def update(x: Tensor, other: Any) -> Tensor:
        result = how(x, other)
        is_parameter = x.node is None and (x.requires_grad or type(x) is not Tensor)
        if recording.get():
            callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe()))
            is_in_place = not result.requires_grad and "forward" not in callers
        else:
            is_in_place = updating.get()
        if is_in_place:
            if result.shape != x.shape:
                raise ShapeError(
                    f"a Tensor of shape {x.shape} cannot hold a result of shape {result.shape} in "
                    "place. For a new Tensor, write `a = a + b`, not `a += b`"
                )
            if is_parameter or not getattr(x.data.flags, "writeable", True):
                x.data = result.data.astype(x.dtype, copy=False)  # as an optimizer's step does
            else:
                overwrite(x, ..., result.data)
            return x
        has_step = isinstance(other, np.ndarray | np.generic) and other.shape == x.shape
        if is_parameter and has_step and x.grad is not None and recording.get():
            warnings.warn(
                "this makes a new Tensor, and leaves the parameter as it was; to move the "
                "parameter, do it inside `with minirc.no_grad():`",
                stacklevel=2,
            )
        return result

    return update


def set_entries(x: Any, key: Any, value: Operand) -> None:
    if x.node is not None or recording.get():
        raise RuntimeError(
            "a graph cannot record an assignment to entries of a Tensor. Build a new one with "
            "minirc.where, masked_fill, stack or concatenate; or, to set the entries of a leaf "
            "such as a parameter, assign inside `with minirc.no_grad():`"
        )
    overwrite(x, as_index(key, x.data), as_tensor(value, x).data)


def instead(advice: str) -> property:
    def refuse(tensor: object) -> None:
        raise AttributeError(f"a minirc Tensor follows NumPy here: use {advice}")

    return property(refuse)


def copied(x: Tensor, memo: dict[int, Any] | None = None) -> Tensor:
    """For `copy` and `deepcopy`. A leaf's copy is a new leaf. A result's stays in the graph."""
    state, new = vars(x) | {"node": None}, object.__new__(type(x))
    restore(new, state if memo is None else copy.deepcopy(state, memo))
    if x.node is not None:  # two Tensors cannot share a node, which is freed after the first
        new.node = x.astype(x.dtype).node
        new.requires_grad = new.node is not None
    return new


def restore(x: Tensor, state: dict[str, Any]) -> None:
    vars(x).update(state)
    x.data = x._data  # a pickled Tensor brings the time of another process


def check_two_axes(ndim: int, axes: tuple[Any, ...]) -> None:
    """PyTorch's transpose(a, b) swaps two axes. NumPy's, and so ours, puts all in this order."""
    advice = f"to swap two axes, use .swapaxes{axes}, or .mT for the last two"
    if ndim != 2:
        raise ShapeError(f"transpose takes an order for all {ndim} axes, not {axes}; {advice}")
    if axes[0] in (0, -2) and axes[1] in (1, -1):
        warnings.warn(
            f"transpose{axes} leaves a matrix as it is, as in NumPy; {advice}", stacklevel=3
        )


def not_a_pair(result: Tensor, advice: str) -> Tensor:
    """Have `a, b = result` refused. With a batch of 2, it would split the batch without a word."""
    if isinstance(result, Tensor):
        result._not_a_pair = advice
    return result


def rows(x: Tensor) -> Iterator[Tensor]:
    """The gradient of `x[i]` is as large as x, so many rows are cut out in two steps."""
    if x._not_a_pair:
        instruction, count = callers_instruction()
        if (instruction, count) == ("UNPACK_SEQUENCE", 2) or instruction == "UNPACK_EX":
            raise TypeError(
                f"this is one Tensor of shape {x.shape}, not a pair: {x._not_a_pair}. "
                "If you do want its rows, unpack list(...) of it"
            )
    if len(x) <= 16 or not x.requires_grad:
        return (x[i] for i in range(len(x)))
    size = math.isqrt(len(x))
    blocks = (x[start : start + size] for start in range(0, len(x), size))
    return (block[i] for block in blocks for i in range(len(block)))
