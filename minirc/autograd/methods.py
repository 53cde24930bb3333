"""A Tensor's operators and methods. Each hands over to a primitive, or reads the array."""

# mypy: disable-error-code="misc"
from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from minirc import autograd  # its primitives need Tensor, so they are looked up when called
from minirc.autograd.coercion import as_floats, as_integers
from minirc.autograd.comparisons import Comparisons
from minirc.autograd.device import Array, device_of, to_device
from minirc.autograd.habits import Habits, check_two_axes
from minirc.autograd.updates import Updates

if TYPE_CHECKING:
    from minirc.autograd.tensor import Operand, Tensor

Axis = int | tuple[int, ...] | None
_clock = itertools.count(1)


class Methods(Comparisons, Updates, Habits):
    """The base class of Tensor, and of nothing else."""

    __array_ufunc__ = None  # makes `array * tensor` call our __rmul__

    @property
    def data(self) -> Array:
        return self._data

    @data.setter
    def data(self, value: ArrayLike) -> None:
        usual = type(value) is np.ndarray and value.dtype.char in "fd"
        self._data: Array = value if usual else as_floats(value)  # type: ignore[assignment]
        self.is_unusual = not usual and (self.device != "cpu" or self.dtype == np.float16)
        # `w.data -= step` ends up here too. The time lets backward() refuse a stale graph.
        self.version = next(_clock)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.data = self._data  # a pickled Tensor brings the time of another process

    def retain_grad(self: Tensor) -> Tensor:
        """Have backward() fill in `.grad` here too, although this is not a leaf."""
        self.retains_grad = True
        return self

    # Looking at the values

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        return self._data.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    @property
    def device(self) -> str:
        return device_of(self._data)

    def numpy(self: Tensor) -> Array:
        return to_device(self.data, "cpu")

    def item(self: Tensor) -> float:
        return self.data.item()

    def detach(self: Tensor) -> Tensor:
        """The same values, cut off from the graph."""
        return autograd.Tensor(self.data)

    def __len__(self: Tensor) -> int:
        return len(self.data)

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __bool__(self: Tensor) -> bool:
        return bool(self.data)

    def __float__(self: Tensor) -> float:
        return self.item()

    def __array__(self: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.requires_grad:
            raise TypeError(
                "NumPy would cut this Tensor out of its graph. Use minirc's operations "
                "(minirc.stack for a list of Tensors), or .numpy() for the values alone."
            )
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __repr__(self: Tensor) -> str:
        kind = type(self).__name__
        values = np.array2string(self.numpy(), precision=4, separator=", ", prefix=f"{kind}(")
        device = ", device='cuda'" if self.device == "cuda" else ""
        return f"{kind}({values}{device}{', requires_grad=True' if self.requires_grad else ''})"

    # Operations. Each is a primitive, written beside its gradient in the file named here.

    def __add__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.add(self, other)

    def __radd__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.add(other, self)

    def __sub__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.subtract(self, other)

    def __rsub__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.subtract(other, self)

    def __mul__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.multiply(self, other)

    def __rmul__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.multiply(other, self)

    def __truediv__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.divide(self, other)

    def __rtruediv__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.divide(other, self)

    def __pow__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.power(self, other)

    def __rpow__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.power(other, self)

    def __matmul__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.matmul(self, other)

    def __rmatmul__(self: Tensor, other: Operand) -> Tensor:
        return autograd.arithmetic.matmul(other, self)

    def __neg__(self: Tensor) -> Tensor:
        return autograd.arithmetic.negative(self)

    def exp(self: Tensor) -> Tensor:
        return autograd.elementwise.exp(self)

    def log(self: Tensor) -> Tensor:
        return autograd.elementwise.log(self)

    def sqrt(self: Tensor) -> Tensor:
        return autograd.elementwise.sqrt(self)

    def tanh(self: Tensor) -> Tensor:
        return autograd.elementwise.tanh(self)

    def sigmoid(self: Tensor) -> Tensor:
        return autograd.elementwise.sigmoid(self)

    def relu(self: Tensor) -> Tensor:
        return autograd.elementwise.relu(self)

    def sum(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return autograd.reductions.total(self, axis=axis, keepdims=keepdims)

    def mean(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return autograd.reductions.mean(self, axis=axis, keepdims=keepdims)

    def max(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return autograd.reductions.maximum(self, axis=axis, keepdims=keepdims)

    def __getitem__(self: Tensor, key: Any) -> Tensor:
        return autograd.shaping.index(self, key=key)

    def reshape(self: Tensor, *shape: int | Sequence[int]) -> Tensor:
        return autograd.shaping.reshape(self, shape=as_integers(shape))

    def transpose(self: Tensor, *axes: int | Sequence[int]) -> Tensor:
        """Reorder the axes, as in NumPy: name them all, or none to reverse them."""
        if len(axes) == 2:
            check_two_axes(self.ndim, axes)
        order = as_integers(axes) or tuple(range(self.ndim))[::-1]
        return autograd.shaping.transpose(self, axes=order)

    @property
    def T(self: Tensor) -> Tensor:
        return self.transpose()

    @property
    def mT(self: Tensor) -> Tensor:
        """Each matrix in a batch transposed: the last two axes change places."""
        return self.transpose((*range(self.ndim - 2), -1, -2))

    def to(self: Tensor, device: str) -> Tensor:
        """This Tensor on "cpu" or "cuda". Gradients flow back to the original."""
        return self if device == self.device else autograd.shaping.move(self, device=device)

    def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
        """The same values in another float dtype. Gradients flow back to the original."""
        if np.dtype(dtype).kind != "f":
            raise TypeError(f"a Tensor holds floats; for {np.dtype(dtype)}, use .numpy().astype()")
        return autograd.shaping.cast(self, dtype=dtype)

    # The rest are in further/.

    def __abs__(self: Tensor) -> Tensor:
        return autograd.further.numeric.abs(self)

    abs = __abs__

    def sin(self: Tensor) -> Tensor:
        return autograd.further.numeric.sin(self)

    def cos(self: Tensor) -> Tensor:
        return autograd.further.numeric.cos(self)

    def min(self: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return autograd.further.numeric.min(self, axis, keepdims)

    def var(self: Tensor, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
        return autograd.further.numeric.var(self, axis, ddof=ddof, keepdims=keepdims)

    def std(self: Tensor, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
        return autograd.further.numeric.std(self, axis, ddof=ddof, keepdims=keepdims)

    def clip(self: Tensor, min: Any = None, max: Any = None) -> Tensor:
        return autograd.further.numeric.clip(self, min, max)

    def cumsum(self: Tensor, axis: int | None = None) -> Tensor:
        return autograd.further.numeric.cumsum(self, axis)

    def squeeze(self: Tensor, axis: Axis = None) -> Tensor:
        return autograd.further.arranging.squeeze(self, axis)

    def swapaxes(self: Tensor, axis1: int, axis2: int) -> Tensor:
        return autograd.further.arranging.swapaxes(self, axis1, axis2)

    def repeat(self: Tensor, repeats: int | Sequence[int], axis: int | None = None) -> Tensor:
        return autograd.further.arranging.repeat(self, repeats, axis)

    def flatten(self: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        """All entries in one row or, as in PyTorch, just these axes joined into one."""
        shape = self.shape or (1,)
        start, end = range(len(shape))[start_dim], range(len(shape))[end_dim] + 1
        if start >= end:
            raise ValueError(f"flatten: axis {start_dim} comes after axis {end_dim}")
        return self.reshape(*shape[:start], math.prod(shape[start:end]), *shape[end:])

    def masked_fill(self: Tensor, mask: Any, value: Operand) -> Tensor:
        """`value` where `mask` is True. As in PyTorch, True here marks what is replaced."""
        return autograd.shaping.where(mask, value, self)

    def argmax(self: Tensor, axis: Any = None, keepdims: bool = False) -> Any:
        """NumPy integers, which have no gradient."""
        return self.numpy().argmax(axis, keepdims=keepdims)

    def argmin(self: Tensor, axis: Any = None, keepdims: bool = False) -> Any:
        return self.numpy().argmin(axis, keepdims=keepdims)

    def tolist(self: Tensor) -> Any:
        return self.numpy().tolist()
