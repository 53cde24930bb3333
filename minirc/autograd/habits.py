"""Habits from Python and PyTorch: each does what one expects of it, or says what to write."""

# mypy: disable-error-code="misc"
from __future__ import annotations

import copy
import warnings
from typing import TYPE_CHECKING, Any

from minirc.errors import ShapeError

if TYPE_CHECKING:
    from minirc.autograd.tensor import Tensor


def _instead(advice: str) -> property:
    def refuse(tensor: object) -> None:
        raise AttributeError(f"a minirc Tensor follows NumPy here: use {advice}")

    return property(refuse)


class Habits:
    view = _instead(".reshape(...)")
    permute = _instead(".transpose(...)")
    unsqueeze = _instead("minirc.expand_dims(x, axis), or x[:, None]")
    expand = _instead("minirc.broadcast_to(x, shape)")
    gather = _instead("minirc.take_along_axis(x, indices, axis)")
    clamp = _instead(".clip(min, max)")
    clone = _instead("copy.deepcopy(x)")
    softmax = _instead("minirc.softmax(x, axis)")
    dim = _instead(".ndim")
    numel = _instead(".size")
    t = _instead(".T")

    def __format__(self: Tensor, spec: str) -> str:
        if spec and self.size != 1:
            raise TypeError(f"the format {spec!r} is for one number, not for shape {self.shape}")
        return format(self.item(), spec) if spec else str(self)

    def __int__(self: Tensor) -> int:
        return int(self.item())

    def __round__(self: Tensor, digits: int | None = None) -> float:
        return round(self.item(), digits)

    def __pos__(self: Tensor) -> Tensor:
        return self

    def __copy__(self: Tensor) -> Tensor:
        return _copy(self, dict(vars(self)))

    def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
        """A leaf's copy is a new leaf. A result's copy stays in the graph."""
        state = copy.deepcopy(vars(self) | {"node": None}, memo)
        return _copy(self, state)


def _copy(x: Tensor, state: dict[str, Any]) -> Tensor:
    twin = object.__new__(type(x))
    twin.__setstate__(state)
    if x.node is not None:  # two Tensors cannot share a node, which is freed after the first
        twin.node = x.astype(x.dtype).node
        twin.requires_grad = twin.node is not None
    return twin


def check_two_axes(ndim: int, axes: tuple[Any, ...]) -> None:
    """PyTorch's transpose(a, b) swaps two axes. NumPy's, and so ours, puts all in this order."""
    advice = f"to swap two axes, use .swapaxes{axes}, or .mT for the last two"
    if ndim != 2:
        raise ShapeError(f"transpose takes an order for all {ndim} axes, not {axes}; {advice}")
    if axes[0] in (0, -2) and axes[1] in (1, -1):
        warnings.warn(
            f"transpose{axes} leaves a matrix as it is, as in NumPy; {advice}", stacklevel=3
        )
