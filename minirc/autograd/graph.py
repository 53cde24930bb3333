"""The backward pass, which walks the graph that a forward pass has left behind."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from minirc.autograd.support.device import Array
from minirc.autograd.tensor import Node, Tensor, as_tensor
from minirc.errors import ShapeError


def backward(self: Tensor, grad: Any = None, retain_graph: bool = False) -> None:
    """Backpropagation: add the gradient to the `.grad` of every leaf, and free the graph.

    `grad` is the gradient of the loss at this Tensor. For the loss itself, it is 1.
    """
    start = starting_gradient(self, grad)
    taken = {id(start)}  # operations may pass one array to several inputs, but `.grad` is its own
    for tensor, found in backpropagate(self, start, free=not retain_graph):
        if tensor.node is None or tensor.retains_grad:
            if tensor.grad is not None:
                found = tensor.grad + found
            elif id(found) in taken or getattr(found, "base", found) is not None:
                found = found.copy()
            taken.add(id(found))
            tensor.grad = np.asarray(found) if isinstance(found, np.generic) else found


def backpropagate(output: Tensor, grad: Array, free: bool) -> Iterator[tuple[Tensor, Array]]:
    """The backward pass: yield every Tensor behind `output` with its gradient.

    With `free`, each node is let go of once it has been passed, which saves memory.
    """
    order = topological_order(output)
    check_unspent(order)
    pending = {output: grad}  # the sum so far, for each Tensor that we have yet to reach
    while order:
        tensor = order.pop()
        grad = pending.pop(tensor)
        if (node := tensor.node) is not None:
            for x, g in zip(node.inputs, node.gradients(grad)):  # noqa: B905
                if g is not None:
                    pending[x] = pending[x] + g if x in pending else g
            if free:
                node.free()
        yield tensor, grad


def gradients(
    output: Tensor, inputs: Iterable[Tensor], grad: Array, free: bool = False
) -> dict[Tensor, Array]:
    """The gradient of each of `inputs` that `output` depends on. No `.grad` is touched."""
    wanted = set(inputs)
    return {x: found for x, found in backpropagate(output, grad, free) if x in wanted}


def topological_order(output: Tensor) -> list[Tensor]:
    """Every Tensor behind `output` that needs a gradient, each after all of its inputs.

    A Tensor that is used twice gets two gradients, and must have both before it passes their sum
    on. Reading this list from its end sees to that. A result is always made after its inputs, so
    the order in which the Tensors were made will do.
    """
    found, times = [output], {output: 0}
    for tensor in found:  # the list grows as we go
        if (node := tensor.node) is not None:
            times[tensor] = node.time
            for x in node.inputs:
                if x.requires_grad and x not in times:
                    times[x] = 0
                    found.append(x)
    return sorted(found, key=times.__getitem__)


# The rest of this file is what a backward pass refuses, and a special case for browsers.


def starting_gradient(output: Tensor, grad: Any, caller: str = "backward()") -> Array:
    """`grad` as an array like that of `output`. None stands for 1."""
    if not output.requires_grad:
        raise RuntimeError(
            f"{caller} has no graph to follow: no input has requires_grad=True, or the "
            "result was computed under no_grad(), or from `.data` or detach()"
        )
    if grad is None and output.size != 1:
        raise ShapeError(
            f"{caller} needs a single number, got shape {output.shape}: "
            "take .sum() or .mean() first, or pass `grad`"
        )
    upstream = np.ones_like(output.data) if grad is None else as_tensor(grad, output).data
    if upstream.shape != output.shape:
        raise ShapeError(f"{caller}: grad has shape {upstream.shape}, expected {output.shape}")
    return upstream.astype(output.dtype, copy=False)


_written: dict[int, int] = {}  # when each block of memory was last written to, the latest last


def overwrite(x: Tensor, key: Any, values: Array) -> None:
    """x[key] = values. Its slices, reshapes and `detach()` share its memory, and change with it."""
    x.data[key] = values
    x.data = x.data  # gives it a new version
    _written.pop(_memory_of(x), None)
    _written[_memory_of(x)] = x.version


def _memory_of(x: Tensor) -> int:
    base = getattr(x.data, "base", None)
    return id(x.data if base is None else base)


def _written_since(time: int, *tensors: Tensor) -> bool:
    return any(_written.get(_memory_of(x), 0) > time for x in tensors)


def check_unspent(tensors: Iterable[Tensor]) -> None:
    """Refuse a graph that was freed, or whose values have changed, before any gradient flows."""
    last_write = next(reversed(_written.values()), 0)
    for tensor in tensors:
        if (node := tensor.node) is None:
            continue
        if node.backward is None and node.primitive.name == "transpose":
            raise RuntimeError(
                "backward() has already been through this transpose and freed it. Run the forward "
                "pass again, the transpose included: `weight.T` is computed once, and is not "
                "updated when the weight changes. To tie weights, write `x @ embedding.weight.T` "
                "in `forward`."
            )
        if node.backward is None:
            raise RuntimeError(
                "backward() has already been through this graph and freed it. Run the forward pass "
                "again, or call backward(retain_graph=True) the first time. A state that is "
                "carried from one step to the next needs .detach()."
            )
        is_changed = last_write > node.time and _written_since(node.time, tensor, *node.inputs)
        for x in node.inputs:
            if is_changed or x.version > node.time:
                raise RuntimeError(
                    f"a Tensor that {node.primitive.name} needs was changed after the forward "
                    "pass. Call backward() before you change it, or run the forward pass again."
                )


_waiting: list[Any] = []  # what dead nodes held, while an outer call of the function below runs


def _free_without_recursion(node: Node) -> None:
    """A dead node frees its inputs, they free theirs, and so on, each a call deeper.

    Python limits that depth by watching its stack, but it cannot see a browser's. There, the graph
    of a GRU over 100 words would crash it. So the first node to die frees the others in a loop.
    """
    is_first = not _waiting
    _waiting.extend([node.inputs, node.options, node.backward, node.plainly])
    node.free()
    if is_first:
        _waiting.insert(0, None)  # so that the list is not empty until all are freed
        while _waiting:
            _waiting.pop()


if sys.platform == "emscripten":  # Python in a browser
    Node.__del__ = _free_without_recursion
