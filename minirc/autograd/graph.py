"""The graph that a forward pass leaves behind, and the backward pass that walks it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from minirc.autograd.checks import broadcasts_to
from minirc.autograd.device import Array, beside
from minirc.errors import ShapeError

if TYPE_CHECKING:
    from minirc.autograd.tensor import Primitive, Tensor

# From the gradient of an operation's output to the gradient of its input (a tuple for several).
Backward = Callable[[Array], Array | tuple[Array, ...]]
Shape = tuple[int, ...]


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """How one Tensor was made. Nodes point only at inputs, so the graph has no cycles."""

    primitive: Primitive
    inputs: tuple[Tensor, ...]
    options: dict[str, Any]
    versions: list[int]  # of the inputs, when the forward ran
    backward: Backward | None  # None once freed

    def gradients(self, grad: Array) -> list[Array | None]:
        """One step of the chain rule, from the output y to each input x.

            dL/dx[i] = sum over j of dL/dy[j] * dy[j]/dx[i]

        `grad` is dL/dy, shaped like y. Each dL/dx is shaped like its x, or None if x needs none.
        """
        assert self.backward is not None
        result, name = self.backward(grad), self.primitive.name
        returned = result if isinstance(result, tuple) else (result,)
        grads = []
        for i, x in enumerate(self.inputs):
            if len(returned) != len(self.inputs) or not hasattr(returned[i], "shape"):
                got = ", ".join(type(g).__name__ for g in returned)
                raise TypeError(
                    f"the backward of {name} must return an array for each of its "
                    f"{len(self.inputs)} positional arguments (a tuple for several), not: {got}"
                )
            grads.append(unbroadcast(returned[i], x._data, name) if x.requires_grad else None)
        return grads

    def free(self) -> None:
        """Let go of the inputs, and of the arrays that the backward function holds."""
        self.inputs, self.options, self.backward = (), {}, None


def backpropagate(output: Tensor, grad: Array, retain_graph: bool) -> None:
    """Carry `grad` from `output` back to the leaves, adding to each one's `.grad`."""
    order = topological_order(output)
    for tensor in order:  # before any gradient is touched
        _check_unspent(tensor.node)

    pending = {output: grad}  # the sum so far, for each Tensor that we have yet to reach
    while order:
        tensor = order.pop()
        grad = pending.pop(tensor)
        if tensor.node is None or tensor.retains_grad:
            # Operations may pass one array to several inputs, so `.grad` gets its own copy.
            total = grad.copy() if tensor.grad is None else tensor.grad + grad
            tensor.grad = beside(total, tensor.data)  # an array, even for a single number
        if tensor.node is not None:
            for x, g in zip(tensor.node.inputs, tensor.node.gradients(grad)):  # noqa: B905
                if g is not None:
                    pending[x] = pending[x] + g if x in pending else g
            if not retain_graph:
                tensor.node.free()


def topological_order(output: Tensor) -> list[Tensor]:
    """Every Tensor behind `output` that needs a gradient, each after all of its inputs.

    A Tensor that is used twice gets two gradients, and must have both before it passes their sum
    on. Reading this list from its end sees to that. The search is depth first, on a stack of its
    own, since a long sequence makes a graph deeper than Python can recurse.
    """
    order, seen = [], set()
    stack = [(output, False)]
    while stack:
        tensor, inputs_done = stack.pop()
        if inputs_done:
            order.append(tensor)
        elif tensor not in seen:
            seen.add(tensor)
            stack.append((tensor, True))  # comes back up once all that we push next is listed
            if tensor.node is not None:
                for x in tensor.node.inputs:
                    if x.requires_grad:
                        stack.append((x, False))
    return order


def unbroadcast(grad: Array, x: Array, operation: str) -> Array:
    """Give `grad` the shape and dtype of `x`.

    Broadcasting uses one entry of `x` in many places, so its gradient is the sum over them.
    """
    if grad.shape != x.shape:
        grad = grad.sum(axis=_stretched_axes(x.shape, grad.shape, operation)).reshape(x.shape)
    return grad if grad.dtype is x.dtype else grad.astype(x.dtype, copy=False)


@lru_cache  # for small arrays, finding the axes takes longer than the sum
def _stretched_axes(shape: Shape, grad_shape: Shape, operation: str) -> Shape:
    if not broadcasts_to(shape, grad_shape):
        raise ShapeError(
            f"the backward of {operation} gave a gradient of shape {grad_shape} "
            f"for an input of shape {shape}"
        )
    padded = (1,) * (len(grad_shape) - len(shape)) + shape
    return tuple(axis for axis, size in enumerate(padded) if size == 1)


def _check_unspent(node: Node | None) -> None:
    if node is None:
        return
    if node.backward is None:
        raise RuntimeError(
            "backward() has already been through this graph and freed it. Run the forward pass "
            "again, or call backward(retain_graph=True) the first time."
        )
    if node.versions != [x.version for x in node.inputs]:
        raise RuntimeError(
            f"an input of {node.primitive.name} was changed after the forward pass. "
            "Call backward() before you update the parameters, or run the forward pass again."
        )
