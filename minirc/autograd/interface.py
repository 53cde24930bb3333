"""All that you can do with a Tensor.

The methods that only look at its array are written here. The others are operations, which make
Tensors and so come later. methods.py attaches them, and their list here is for editors and mypy.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from minirc.autograd.support.device import Array, Mask, beside, device_of, to_device
from minirc.autograd.support.guards import callers_instruction

Result = TypeVar("Result")  # a Tensor
Axis = int | tuple[int, ...] | None


def _of_the_array(name: str) -> Any:
    return property(operator.attrgetter(f"_data.{name}"), doc=f"The {name} of `data`.")


def _comparison(how: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Mask]:
    """Comparing gives a boolean array, which is what a mask is."""

    def compare(x: Any, other: Any) -> Any:
        if isinstance(other, Interface):
            are_numbers = x.size == other.size == 1 and not (x.requires_grad or other.requires_grad)
            if callers_instruction()[0] == "CONTAINS_OP" and not are_numbers:
                return how(id(x), id(other))  # `p in parameters` looks for p itself
            other = other._data
        elif not (isinstance(other, int | float | list | tuple) or hasattr(other, "dtype")):
            return NotImplemented
        return beside(how(x.data, other if np.isscalar(other) else beside(other, x.data)), x.data)

    return compare


class Interface(Generic[Result]):
    """The base class of Tensor, and of nothing else."""

    if TYPE_CHECKING:

        def backward(self, grad: ArrayLike | None = None, retain_graph: bool = False) -> None: ...
        def __add__(self, other: ArrayLike) -> Result: ...
        def __neg__(self) -> Result: ...
        def __getitem__(self, key: Any) -> Result: ...
        def __setitem__(self, key: Any, value: ArrayLike) -> None: ...
        def __iter__(self) -> Iterator[Result]: ...
        def sum(self, axis: Axis = None, keepdims: bool = False) -> Result: ...
        def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Result: ...
        def cumsum(self, axis: int | None = None) -> Result: ...
        def topk(self, k: int, axis: int = -1, largest: bool = True) -> tuple[Result, Array]: ...
        def clip(self, min: Any = None, max: Any = None) -> Result: ...
        def masked_fill(self, mask: Any, value: ArrayLike) -> Result: ...
        def reshape(self, *shape: int | Sequence[int]) -> Result: ...
        def transpose(self, *axes: int | Sequence[int]) -> Result: ...
        def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Result: ...
        def squeeze(self, axis: Axis = None) -> Result: ...
        def swapaxes(self, axis1: int, axis2: int) -> Result: ...
        def repeat(self, repeats: int | Sequence[int], axis: int | None = None) -> Result: ...
        def astype(self, dtype: DTypeLike) -> Result: ...
        def to(self, device: str) -> Result: ...
        @property
        def mT(self) -> Result: ...

        # These have the arguments of one above.
        __sub__ = __mul__ = __truediv__ = __pow__ = __matmul__ = matmul = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __rmatmul__ = __add__
        exp = log = sqrt = tanh = sigmoid = relu = sin = cos = abs = __abs__ = __neg__
        detach = clone = __pos__ = __neg__
        mean = max = min = sum
        std = var
        T = mT

    _data: Any
    requires_grad: bool
    retains_grad = False  # whether `.grad` is filled in although this is no leaf
    _not_a_pair = ""  # for a result of which PyTorch has two: what to write instead
    __array_ufunc__ = None  # makes `array * tensor` call our __rmul__

    shape: tuple[int, ...] = _of_the_array("shape")
    ndim: int = _of_the_array("ndim")
    size: int = _of_the_array("size")
    dtype: np.dtype[Any] = _of_the_array("dtype")

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__: Any = _comparison(operator.eq)
    __ne__: Any = _comparison(operator.ne)
    __hash__ = object.__hash__

    @property
    def device(self) -> str:
        """Where the values are stored: "cpu" or "cuda"."""
        return device_of(self._data)

    def retain_grad(self) -> Self:
        """Make backward() fill in `.grad` here too, although this is not a leaf."""
        self.retains_grad = True
        return self

    def numpy(self) -> Array:
        """The values as a NumPy array, outside the graph. On the CPU it is not a copy."""
        return to_device(self._data, "cpu")

    def item(self) -> float:
        """The value of a Tensor with one entry, as a Python float."""
        return self._data.item()

    def tolist(self) -> Any:
        """The values as nested Python lists."""
        return self.numpy().tolist()

    def argmax(self, axis: Any = None, keepdims: bool = False) -> Any:
        """The indices of the largest values, as NumPy integers, which have no gradient."""
        return self.numpy().argmax(axis, keepdims=keepdims)

    def argmin(self, axis: Any = None, keepdims: bool = False) -> Any:
        """The indices of the smallest values, as NumPy integers, which have no gradient."""
        return self.numpy().argmin(axis, keepdims=keepdims)

    def __len__(self) -> int:
        return len(self._data)

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __bool__(self) -> bool:
        return bool(self._data)

    def __float__(self) -> float:
        return self.item()

    def __int__(self) -> int:
        return int(self.item())

    def __round__(self, digits: int | None = None) -> float:
        return round(self.item(), digits)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.requires_grad:
            raise TypeError(
                "NumPy would cut this Tensor out of its graph. Use minirc's operations "
                "(minirc.stack for a list of Tensors), or .numpy() for the values alone."
            )
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __format__(self, spec: str) -> str:
        if spec and self.size != 1:
            raise TypeError(f"the format {spec!r} is for one number, not for shape {self.shape}")
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        kind = type(self).__name__
        values = np.array2string(self.numpy(), precision=4, separator=", ", prefix=f"{kind}(")
        device = ", device='cuda'" if self.device == "cuda" else ""
        return f"{kind}({values}{device}{', requires_grad=True' if self.requires_grad else ''})"
