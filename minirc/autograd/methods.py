"""The operations as a Tensor's methods: `a + b` calls `arithmetic.add(a, b)`.

Each is looked up when it is called, so that a method follows a patch of its operation.
"""

# mypy: disable-error-code="method-assign, assignment, misc"
import math
import operator
from collections.abc import Callable, Sequence
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from minirc.autograd import arithmetic, elementwise, graph, habits, reductions, shaping
from minirc.autograd.further import arranging, numeric
from minirc.autograd.interface import Axis
from minirc.autograd.support.coercion import as_integers
from minirc.autograd.tensor import Operand, Tensor

Tensor.__add__ = lambda a, b: arithmetic.add(a, b)
Tensor.__sub__ = lambda a, b: arithmetic.subtract(a, b)
Tensor.__mul__ = lambda a, b: arithmetic.multiply(a, b)
Tensor.__truediv__ = lambda a, b: arithmetic.divide(a, b)
Tensor.__pow__ = lambda a, b: arithmetic.power(a, b)
Tensor.__matmul__ = lambda a, b: arithmetic.matmul(a, b)
Tensor.__neg__ = lambda x: arithmetic.negative(x)
Tensor.__pos__ = lambda x: x  # type: ignore[return-value]
Tensor.__abs__ = lambda x: numeric.abs(x)
Tensor.__getitem__ = lambda x, key: shaping.index(x, key=key)

# Python calls these when the Tensor is on the right, as in `1 + x`.
Tensor.__radd__ = lambda b, a: arithmetic.add(a, b)
Tensor.__rsub__ = lambda b, a: arithmetic.subtract(a, b)
Tensor.__rmul__ = lambda b, a: arithmetic.multiply(a, b)
Tensor.__rtruediv__ = lambda b, a: arithmetic.divide(a, b)
Tensor.__rpow__ = lambda b, a: arithmetic.power(a, b)
Tensor.__rmatmul__ = lambda b, a: arithmetic.matmul(a, b)


def _as_method(module: ModuleType, name: str) -> Callable[..., Any]:
    """`x.clip(0, 1)` is `clip(x, 0, 1)`."""

    @wraps(getattr(module, name), updated=())
    def call(*args: Any, **options: Any) -> Any:
        return getattr(module, name)(*args, **options)

    return call


for module, names in {
    graph: ["backward"],
    arithmetic: ["matmul"],
    elementwise: ["exp", "log", "sqrt", "tanh", "sigmoid", "relu"],
    numeric: ["abs", "sin", "cos", "min", "var", "std", "clip", "cumsum", "topk"],
    arranging: ["squeeze", "swapaxes", "repeat"],
}.items():
    for name in names:
        setattr(Tensor, name, _as_method(module, name))


def method(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    setattr(Tensor, function.__name__, function)
    return function


@method
def detach(self: Tensor) -> Tensor:
    """The same values, cut off from the graph."""
    return Tensor(self.data)


@method
def clone(self: Tensor) -> Tensor:
    """A copy with memory of its own. Gradients flow back to the original."""
    return self * 1


@method
def sum(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    return reductions.sum(self, axis=axis, keepdims=keepdims)


@method
def mean(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    return reductions.mean(self, axis=axis, keepdims=keepdims)


@method
def max(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    return habits.not_a_pair(reductions.max(self, axis=axis, keepdims=keepdims), habits.EXTREMES)


@method
def masked_fill(self: Tensor, mask: Any, value: Operand) -> Tensor:
    """`value` where `mask` is True. As in PyTorch, True here marks what is replaced."""
    return shaping.where(mask, value, self)


@method
def reshape(self: Tensor, *shape: int | Sequence[int]) -> Tensor:
    """The same entries in another shape. One size may be -1, for whatever is left."""
    return shaping.reshape(self, shape=as_integers(shape) if len(shape) == 1 else shape)


@method
def flatten(self: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Join the axes from `start_dim` to `end_dim` into one, as in PyTorch."""
    shape = self.shape or (1,)
    start, end = range(len(shape))[start_dim], range(len(shape))[end_dim] + 1
    if start >= end:
        raise ValueError(f"flatten: axis {start_dim} comes after axis {end_dim}")
    return self.reshape(*shape[:start], math.prod(shape[start:end]), *shape[end:])


@method
def transpose(self: Tensor, *axes: int | Sequence[int]) -> Tensor:
    """Reorder the axes, as in NumPy: name them all, or none to reverse them."""
    if len(axes) == 2:
        habits.check_two_axes(self.ndim, axes)
    order = as_integers(axes) if len(axes) == 1 else axes
    return shaping.transpose(self, axes=order or tuple(range(self.ndim))[::-1])


Tensor.T = property(transpose, doc="All axes reversed. For a batch of matrices, use `mT`.")
Tensor.mT = property(
    lambda x: shaping.transpose(x, axes=(*range(x.ndim - 2), -1, -2)),
    doc="Each matrix in a batch transposed: the last two axes are swapped.",
)


@method
def to(self: Tensor, device: str) -> Tensor:
    """This Tensor on "cpu" or "cuda". Gradients flow back to the original."""
    return self if device == self.device else shaping.to(self, device=device)


@method
def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    """The same values in another float dtype. Gradients flow back to the original."""
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"a Tensor holds floats; for {np.dtype(dtype)}, use .numpy().astype()")
    return shaping.astype(self, dtype=dtype)


# Changes in place, and other habits from Python and PyTorch.

for name in ("add", "sub", "mul", "truediv", "pow", "matmul"):
    setattr(Tensor, f"__i{name}__", habits.in_place(getattr(operator, name)))
for name, advice in habits.INSTEAD.items():
    setattr(Tensor, name, habits.instead(advice))
for name, function in {
    "__setitem__": habits.set_entries,
    "__iter__": habits.rows,
    "__copy__": habits.copied,
    "__deepcopy__": habits.copied,
    "__setstate__": habits.restore,
}.items():
    setattr(Tensor, name, function)
