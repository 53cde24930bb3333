"""Tensor: an array that remembers how it was computed. Primitive: one step of that computation."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from minirc.autograd.device import Array, array_module, beside, device_of, to_device
from minirc.autograd.graph import Backward, Node, backpropagate
from minirc.autograd.modes import recording
from minirc.errors import ShapeError

Axis = int | tuple[int, ...] | None


class Tensor:
    """A float array in `.data`. After `loss.backward()`, `.grad` holds d loss / d data.

    An array keeps its float dtype and is not copied; anything else becomes float32.
    """

    __array_ufunc__ = None  # makes `array * tensor` call our __rmul__

    def __init__(self, data: ArrayLike, requires_grad: bool = False, name: str = "") -> None:
        self._data = _as_floats(data)
        self.requires_grad = requires_grad
        self.name = name
        self.grad: Array | None = None
        self.node: Node | None = None  # None for a leaf
        self.retains_grad = False
        self.version = 0

    @property
    def data(self) -> Array:
        return self._data

    @data.setter
    def data(self, value: ArrayLike) -> None:
        # `w.data -= step` ends up here too. The count lets backward() refuse a stale graph.
        self._data = _as_floats(value)
        self.version += 1

    def backward(self, grad: ArrayLike | None = None, retain_graph: bool = False) -> None:
        """Add this Tensor's gradient to the `.grad` of every leaf behind it, and free the graph.

        `grad` is the gradient of the loss at this Tensor; a single number can leave it out.
        """
        if not self.requires_grad:
            raise RuntimeError(
                "backward() has no graph to follow: no input has requires_grad=True, or the "
                "result was computed under no_grad(), or from `.data` or detach()"
            )
        if grad is None and self.size != 1:
            raise ShapeError(
                f"backward() needs a single number, got shape {self.shape}: "
                "take .sum() or .mean() first, or pass `grad`"
            )
        upstream = np.ones_like(self.data) if grad is None else _operand(grad, self).data
        if upstream.shape != self.shape:
            raise ShapeError(f"backward(): grad has shape {upstream.shape}, expected {self.shape}")
        backpropagate(self, upstream.astype(self.dtype, copy=False), retain_graph)

    def retain_grad(self) -> Tensor:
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

    def numpy(self) -> Array:
        return to_device(self.data, "cpu")

    def item(self) -> float:
        return self.data.item()

    def detach(self) -> Tensor:
        """The same values, cut off from the graph."""
        return Tensor(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> float:
        return self.item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.requires_grad:
            raise TypeError(
                "NumPy would cut this Tensor out of its graph. Use minirc's operations "
                "(minirc.stack for a list of Tensors), or .numpy() for the values alone."
            )
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        kind = type(self).__name__
        values = np.array2string(self.numpy(), precision=4, separator=", ", prefix=f"{kind}(")
        device = ", device='cuda'" if self.device == "cuda" else ""
        return f"{kind}({values}{device}{', requires_grad=True' if self.requires_grad else ''})"

    # Operations. Each is a primitive, written beside its gradient in the file named here.

    def __add__(self, other: Operand) -> Tensor:
        return arithmetic.add(self, other)

    def __radd__(self, other: Operand) -> Tensor:
        return arithmetic.add(other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return arithmetic.subtract(self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return arithmetic.subtract(other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return arithmetic.multiply(self, other)

    def __rmul__(self, other: Operand) -> Tensor:
        return arithmetic.multiply(other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        return arithmetic.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return arithmetic.divide(other, self)

    def __pow__(self, other: Operand) -> Tensor:
        return arithmetic.power(self, other)

    def __rpow__(self, other: Operand) -> Tensor:
        return arithmetic.power(other, self)

    def __matmul__(self, other: Operand) -> Tensor:
        return arithmetic.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return arithmetic.matmul(other, self)

    def __neg__(self) -> Tensor:
        return arithmetic.negative(self)

    def exp(self) -> Tensor:
        return elementwise.exp(self)

    def log(self) -> Tensor:
        return elementwise.log(self)

    def sqrt(self) -> Tensor:
        return elementwise.sqrt(self)

    def tanh(self) -> Tensor:
        return elementwise.tanh(self)

    def sigmoid(self) -> Tensor:
        return elementwise.sigmoid(self)

    def relu(self) -> Tensor:
        return elementwise.relu(self)

    def sum(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return reductions.total(self, axis=axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return reductions.mean(self, axis=axis, keepdims=keepdims)

    def max(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return reductions.maximum(self, axis=axis, keepdims=keepdims)

    def __getitem__(self, key: Any) -> Tensor:
        return shaping.index(self, key=key)

    def reshape(self, *shape: int | Sequence[int]) -> Tensor:
        return shaping.reshape(self, shape=_integers(shape))

    def transpose(self, *axes: int | Sequence[int]) -> Tensor:
        """Reorder the axes, as in NumPy: name them all, or none to reverse them."""
        return shaping.transpose(self, axes=_integers(axes) or tuple(range(self.ndim))[::-1])

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        """Each matrix in a batch transposed: the last two axes change places."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def to(self, device: str) -> Tensor:
        """This Tensor on "cpu" or "cuda". Gradients flow back to the original."""
        return self if device == self.device else shaping.move(self, device=device)


Operand = Tensor | ArrayLike


class Primitive:
    """An operation on Tensors, made from a function on arrays that returns (result, backward).

    Every operation passes through here, so plain loops stand in for `any` and generators: on small
    arrays, their overhead shows.
    """

    def __init__(self, forward: Callable[..., tuple[Array, Backward]]) -> None:
        self.forward = forward
        self.name = forward.__name__
        functools.update_wrapper(self, forward)

    def __call__(self, *operands: Operand, **options: Any) -> Tensor:
        inputs = self._tensors(operands, options)
        try:
            returned = self.forward(*[x._data for x in inputs], **options)
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            shapes = " and ".join(str(x.shape) for x in inputs)  # NumPy does not say who called
            raise ValueError(f"{self.name} of {shapes}: {error}") from error
        if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
            raise TypeError(f"the primitive {self.name} must end in `return result, backward`")

        result, backward = returned
        output = Tensor(result)
        for x in inputs:
            if x.requires_grad and recording.get():
                output.requires_grad = True
                output.node = Node(self, inputs, options, [x.version for x in inputs], backward)
                break
        return output

    def _tensors(self, operands: tuple[Any, ...], options: dict[str, Any]) -> tuple[Tensor, ...]:
        for keyword, value in options.items():
            if isinstance(value, Tensor):
                raise TypeError(
                    f"{self.name}: `{keyword}` gets no gradient, so it takes an array, not a Tensor"
                )
        first, all_tensors = None, True
        for x in operands:
            if not isinstance(x, Tensor):
                all_tensors = False
            elif first is None:
                first = x
            elif type(x._data) is not type(first._data):
                raise TypeError(
                    f"{self.name} got Tensors on both cpu and cuda: move one with .to()"
                )
        if all_tensors:
            return operands
        return tuple([Tensor(x) if first is None else _operand(x, first) for x in operands])

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def primitive(forward: Callable[..., tuple[Array, Backward]]) -> Primitive:
    """Decorator that turns `forward` into an operation that autograd can differentiate.

    Positional arguments arrive as arrays, and `backward(grad)` returns a gradient for each (a
    tuple for several); keywords get none. Broadcasting is undone for you. Neither function may
    write into the arrays that it is given.
    """
    return Primitive(forward)


def _operand(value: Operand, like: Tensor) -> Tensor:
    """Numbers and arrays take the dtype and device of the Tensor that they meet."""
    if isinstance(value, Tensor):
        return value
    array = _as_floats(beside(value, like.data))
    return Tensor(array.astype(like.dtype, copy=False))


def _as_floats(data: Any) -> Array:
    if type(data) is np.ndarray and data.dtype.kind == "f":
        return data
    array = array_module(data).asarray(data)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a Tensor holds real numbers, not {type(data).__name__} of {array.dtype}")
    keeps_dtype = hasattr(data, "dtype") and array.dtype.kind == "f"
    return array if keeps_dtype else array.astype(np.float32)


def _integers(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """Accept both f(2, 3) and f((2, 3))."""
    packed = len(arguments) == 1 and isinstance(arguments[0], Sequence)
    return tuple(arguments[0]) if packed else arguments


# The operations are built on `primitive`, so they can only be imported once it exists.
from minirc.autograd import arithmetic, elementwise, reductions, shaping  # noqa: E402
