"""Tensor: an array that remembers how it was computed. Primitive: one step of that computation.

With graph.py, this is the whole idea of the engine.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from minirc.autograd.device import Array, beside
from minirc.autograd.graph import Backward, Node, backpropagate
from minirc.autograd.guards import as_pair, guarded, starting_gradient
from minirc.autograd.methods import Methods
from minirc.autograd.modes import recording


class Tensor(Methods):
    """A float array in `.data`. After `loss.backward()`, `.grad` holds d loss / d data.

    Its operators and methods only call primitives: `a + b` is `add(a, b)`, in arithmetic.py.
    """

    def __init__(self, data: ArrayLike, requires_grad: bool = False, name: str = "") -> None:
        self.data = data
        self.requires_grad = requires_grad
        self.name = name
        self.grad: Array | None = None
        self.node: Node | None = None  # how it was computed; None for a leaf, which was given
        self.retains_grad = False  # whether `.grad` is filled in although this is no leaf

    def backward(self, grad: ArrayLike | None = None, retain_graph: bool = False) -> None:
        """Add this Tensor's gradient to the `.grad` of every leaf behind it, and free the graph.

        `grad` is the gradient of the loss at this Tensor. For the loss itself, it is 1.
        """
        for tensor, found in backpropagate(self, starting_gradient(self, grad), not retain_graph):
            if tensor.node is None or tensor.retains_grad:
                # Operations may pass one array to several inputs, so `.grad` gets its own copy.
                total = found.copy() if tensor.grad is None else tensor.grad + found
                tensor.grad = beside(total, tensor.data)  # an array, even for a single number


Operand = Tensor | ArrayLike


class Primitive:
    """An operation on Tensors, made from a function on arrays that returns (result, backward)."""

    def __init__(self, forward: Callable[..., tuple[Array, Backward]]) -> None:
        self.forward = forward
        self.name = forward.__name__
        functools.update_wrapper(self, forward)

    @guarded  # turns numbers and arrays into Tensors, and mistakes into clear errors
    def __call__(self, inputs: tuple[Tensor, ...], options: dict[str, Any]) -> Tensor:
        result, backward = as_pair(self, self.forward(*[x.data for x in inputs], **options))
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
    tuple for several); keywords get none. Broadcasting is undone for you. Neither function may
    write into the arrays that it is given.
    """
    return Primitive(forward)
