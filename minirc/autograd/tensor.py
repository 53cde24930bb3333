"""The forward pass. A Tensor is an array that remembers how it was computed.

A Primitive is an operation, such as `add`, and a Node is the record of one call of it. With the
backward pass in graph.py and the operators in arithmetic.py, this is the whole idea of the engine.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd.interface import Interface
from minirc.autograd.support import coercion, guards, matrices
from minirc.autograd.support.device import Array
from minirc.autograd.support.modes import fusing, recording

# From the gradient of an operation's output to the gradient of its input (a tuple for several).
# A costly one may come as `lambda: gradient`, which is called only if that input needs it.
Backward = Callable[[Array], Array | tuple[Any, ...]]
Gradient = Array | Callable[[], Array]
Forward = Callable[..., tuple[Array, Backward]]

UNCHANGING = frozenset([int, float, bool, str, slice, type(None), type(...)])
clock = itertools.count(1)  # ticks whenever a Tensor gets its values
get_array = attrgetter("_data")  # like `lambda x: x._data`, but a debugger does not step into it


class Tensor(Interface["Tensor"]):
    """An array of floats that records how it was computed, like `torch.Tensor`.

    The values are in `.data`. After `loss.backward()`, `.grad` holds d loss / d data. Its methods
    are listed in interface.py.
    """

    def __init__(self, data: ArrayLike, requires_grad: bool = False, name: str = "") -> None:
        has_floats = type(data) is np.ndarray and data.dtype.kind == "f"
        self._data = data if has_floats else coercion.as_floats(data)
        self.version = next(clock)
        self.requires_grad = requires_grad and coercion.as_flag(requires_grad)
        self.name = name
        self.grad: Array | None = None
        self.node: Node | None = None  # how it was computed; None for a leaf, which was given

    def _set_array(self, data: ArrayLike) -> None:
        self._data = coercion.as_floats(data)
        self.version = next(clock)  # so that backward() can refuse a graph with the old values

    data: Array = property(get_array, _set_array)  # type: ignore[assignment]


Operand = Tensor | ArrayLike


class Primitive:
    """An operation on Tensors, made from a function on arrays that returns (result, backward)."""

    def __init__(self, forward: Forward) -> None:
        self.forward = forward
        self.name = forward.__name__.lstrip("_")  # errors and drawn graphs show it
        self.twin: Forward | None = None  # its GPU kernel, for `minirc.fast()`
        self._has_worked = False
        functools.update_wrapper(self, forward)

    def __call__(self, /, *operands: Operand, **options: Any) -> Tensor:
        """Run `forward` on the operands' arrays, and record the way back from its result."""
        inputs, forward = _prepared(self, operands, options)
        try:
            result, backward = forward(*map(get_array, inputs), **options)
        except ValueError as error:
            raise guards.naming(self.name, map(get_array, inputs), error)  # noqa: B904
        output = Tensor(result)
        for x in inputs:
            if x.requires_grad and recording.get():  # then the output needs a way back to x
                output.requires_grad = True
                output.node = Node(self, inputs, options, backward, output.version)
                break
        return output

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def primitive(forward: Callable[..., tuple[Array, Backward]]) -> Primitive:
    """Decorator that turns `forward` into an operation that autograd can differentiate.

    Positional arguments arrive as arrays, and `backward(grad)` returns a gradient for each (a
    tuple or list for several); keywords get none. Broadcasting is undone for you. Neither function
    may write into the arrays that it is given.
    """
    return Primitive(forward)


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """How one Tensor was made. Nodes point only at inputs, so the graph has no cycles."""

    primitive: Primitive
    inputs: tuple[Tensor, ...]
    options: dict[str, Any]
    backward: Any  # the Backward that the primitive returned; None once freed
    time: int  # when it ran, by the `clock`
    plainly: Callable[[], Tensor] | None = None  # if a fused twin ran: its layer's own lines

    def gradients(self, grad: Array) -> list[Array | None]:
        """One step of the chain rule, from the output y to each input x.

            dL/dx[i] = sum over j of dL/dy[j] * dy[j]/dx[i]

        `grad` is dL/dy, shaped like y. Each dL/dx is shaped like its x, or None if x needs none.
        """
        found = self.backward(grad)
        grads = [*found] if isinstance(found, (tuple, list)) else [found]
        if len(grads) != len(self.inputs):
            raise guards.wrong_gradients(self.primitive.name, len(self.inputs), grads)
        for i, x in enumerate(self.inputs):
            g, array = grads[i], x._data
            if not x.requires_grad:
                grads[i] = None
                continue
            if type(g) is FunctionType and not g.__code__.co_argcount:  # it was put off until now
                grads[i] = g = g()
            if type(g) is not np.ndarray or g.shape != array.shape or g.dtype is not array.dtype:
                grads[i] = unbroadcast(g, array, self)
        return grads

    def free(self) -> None:
        """Let go of the inputs, and of the arrays that the backward function holds."""
        self.inputs, self.options, self.backward, self.plainly = (), {}, None, None


def unbroadcast(grad: Any, x: Array, node: Node) -> Array:
    """Give `grad` the shape and dtype of `x`.

    Broadcasting uses one entry of `x` in many places, so its gradient is the sum over them.
    """
    if not hasattr(grad, "shape"):
        raise guards.wrong_gradients(node.primitive.name, len(node.inputs), [grad])
    if grad.shape != x.shape:
        stretched = guards.stretched_axes(node.primitive.name, x.shape, grad.shape)
        grad = matrices.summed(grad, stretched, x.shape)
    return grad if grad.dtype is x.dtype else grad.astype(x.dtype, copy=False)


# The rest of this file is special cases: numbers and arrays as operands, float16, and GPUs.


def as_tensor(value: Any, like: Tensor | None = None) -> Tensor:
    """A number or an array as a Tensor, with the dtype and the device of `like`."""
    if isinstance(value, Tensor):
        return value
    return Tensor(value if like is None else coercion.as_operand(value, like.data))


def as_tensors(operation: str, operands: tuple[Any, ...]) -> tuple[tuple[Tensor, ...], bool]:
    """The operands as Tensors, and whether all that were Tensors already hold float16."""
    if len(operands) == 2 and type(operands[1]) in (float, int):  # as in x * 0.5
        x = operands[0]
        if isinstance(x, Tensor) and type(x._data) is np.ndarray and x._data.itemsize > 2:
            return (x, Tensor(np.array(operands[1], x._data.dtype))), False
    given = [x for x in operands if isinstance(x, Tensor)]
    if len({type(x._data) for x in given}) > 1:
        raise TypeError(f"{operation} got Tensors on both cpu and cuda: move one with .to()")
    tensors = tuple([as_tensor(x, given[0] if given else None) for x in operands])
    return tensors, {x.dtype.itemsize for x in given} == {2}


def _prepared(
    primitive: Primitive, operands: tuple[Any, ...], options: dict[str, Any]
) -> tuple[tuple[Tensor, ...], Forward]:
    """The operands as Tensors, and what to call on their arrays: usually `primitive.forward`."""
    forward = primitive.forward
    if not primitive._has_worked:
        forward = functools.partial(_first_call, primitive, operands)
    for x in operands:
        if not isinstance(x, Tensor) or type(x._data) is not np.ndarray or x._data.itemsize == 2:
            operands, is_float16 = as_tensors(primitive.name, operands)
            if primitive.twin is not None and fusing.get() is not None:
                forward = primitive.twin
            if is_float16 and primitive.name != "astype":
                forward = functools.partial(coercion.in_float32, forward)
            break
    for keyword, value in options.items() if options else ():
        if not UNCHANGING.issuperset(map(type, value if type(value) is tuple else [value])):
            options[keyword] = coercion.as_constant(primitive.name, keyword, value)
    return operands, forward


def _first_call(
    primitive: Primitive, operands: tuple[Any, ...], /, *arrays: Any, **how: Any
) -> Any:
    """`forward`, with advice for the mistakes that people make in a new primitive."""
    try:
        returned = primitive.forward(*arrays, **how)
    except (IndexError, TypeError) as error:
        guards.check_for_integers(primitive.forward, operands, error)
        raise
    if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
        raise TypeError(f"the primitive {primitive.name} must end in `return result, backward`")
    primitive._has_worked = True
    return returned
