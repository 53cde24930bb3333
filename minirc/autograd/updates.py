"""`p -= step` and `p[0] = 1`: the two ways to change a Tensor in place.

Both do so only in a `no_grad()` block. Elsewhere, and inside any layer that such a block calls,
`h += x` means `h = h + x`: it makes a new Tensor, and leaves the old one to the graph.
"""

# mypy: disable-error-code="misc"
from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minirc import autograd
from minirc.autograd.coercion import as_operand
from minirc.autograd.indexing import as_index
from minirc.autograd.modes import recording, updating

if TYPE_CHECKING:
    from minirc.autograd.tensor import Operand, Tensor


def is_parameter(x: Tensor) -> bool:
    """A leaf that is trained, or an nn.Parameter, which may be frozen."""
    return x.node is None and (x.requires_grad or type(x) is not autograd.Tensor)


def _in_place(how: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Tensor]:
    def update(self: Tensor, other: Any) -> Tensor:
        result = how(self, other)
        if is_parameter(self) and result.shape == self.shape:
            if updating.get() and not recording.get():
                self.data = result.data.astype(self.dtype, copy=False)
                return self
            like_a_step = self.grad is not None and isinstance(other, np.ndarray | np.generic)
            if recording.get() and like_a_step and other.shape == self.shape:
                warnings.warn(
                    "this makes a new Tensor, and leaves the parameter as it was; to move the "
                    "parameter, do it inside `with minirc.no_grad():`",
                    stacklevel=2,
                )
        return result

    return update


class Updates:
    __iadd__ = _in_place(operator.add)
    __isub__ = _in_place(operator.sub)
    __imul__ = _in_place(operator.mul)
    __itruediv__ = _in_place(operator.truediv)
    __ipow__ = _in_place(operator.pow)
    __imatmul__ = _in_place(operator.matmul)

    def __setitem__(self: Tensor, key: Any, value: Operand) -> None:
        if self.node is not None or recording.get():
            raise RuntimeError(
                "a graph cannot record an assignment to entries of a Tensor. Build a new one with "
                "minirc.where, masked_fill, stack or concatenate; or, to set the entries of a leaf "
                "such as a parameter, assign inside `with minirc.no_grad():`"
            )
        self.data[as_index(key, self.data)] = as_operand(value, self).data
        self.data = self.data  # marks it as changed
