"""Gradients that can be differentiated again.

A primitive's backward works on arrays, so nothing records it. Here the same pass is made with rules
that work on Tensors (rules.py). It leaves a graph behind, as any other computation does.
"""

from collections.abc import Callable, Iterable, Sequence
from graphlib import TopologicalSorter
from typing import Any, TypeVar

import numpy as np

from minirc.autograd.graph import check_unspent, starting_gradient, topological_order
from minirc.autograd.shaping import where
from minirc.autograd.support.guards import stretched_axes
from minirc.autograd.support.modes import recording, switched
from minirc.autograd.tensor import Node, Primitive, Tensor, as_tensor

Rule = TypeVar("Rule", bound=Callable[..., Any])


def grad(y: Tensor, xs: Tensor | Iterable[Tensor], grad: Any = None) -> tuple[Tensor, ...]:
    """dy/dx for each x, as Tensors that can be differentiated again.

    It is like `torch.autograd.grad` with `create_graph=True`: no `.grad` changes, and the graph is
    kept. Unless y is one number, pass `grad`, the gradient of the loss at y.
    """
    inputs = [xs] if isinstance(xs, Tensor) else list(xs)
    for x in (y, *inputs):
        if not isinstance(x, Tensor):
            raise TypeError(f"minirc.grad(y, xs) takes Tensors, not {type(x).__name__}")
    if not all(x.requires_grad for x in inputs):
        raise RuntimeError("minirc.grad needs requires_grad=True on each x, before y is computed")
    with switched(recording, True):
        start = Tensor(starting_gradient(y, grad, "minirc.grad").copy())
        found = _flow(y, start if grad is None else as_tensor(grad, y), inputs)
        return tuple(_in_graph(found.get(x), x) for x in inputs)


def gradient_rule(primitive: Primitive) -> Callable[[Rule], Rule]:
    """Decorator for `rule(grad, y, *inputs, **options)`: the primitive's backward, on Tensors.

    `y` is the primitive's result. The rule returns what the backward does, as Tensors.
    """
    if not isinstance(primitive, Primitive):
        raise TypeError("write @minirc.gradient_rule(your_primitive) above the rule")

    def attach(rule: Rule) -> Rule:
        vars(primitive)["rule"] = rule
        return rule

    return attach


def composed(primitive: Primitive) -> Callable[[Rule], Rule]:
    """Decorator for a function on Tensors that equals the primitive, in place of a rule."""
    return lambda function: vars(primitive).setdefault("composed", function)


def _unfused(node: Node) -> Node:
    """Where one operation stands for many, those run now, since each of them has its rule."""
    if node.plainly is not None:
        y = node.plainly()
    elif function := vars(node.primitive).get("composed"):
        y = function(*node.inputs, **node.options)
    else:
        return node
    return _unfused(y.node) if y.node else node


def _flow(y: Tensor, grad: Tensor, xs: Sequence[Tensor]) -> dict[Tensor, Tensor]:
    """The backward pass of graph.py, on Tensors, and only along the ways that lead to `xs`."""
    check_unspent(topological_order(y))
    nodes, behind = {}, [y]
    for tensor in behind:  # the list grows as we go
        if tensor.node is not None and tensor not in nodes:
            nodes[tensor] = _unfused(tensor.node)
            behind += nodes[tensor].inputs
    steps, on_the_way = [], set(xs)
    for tensor in TopologicalSorter({x: node.inputs for x, node in nodes.items()}).static_order():
        if tensor in nodes and not on_the_way.isdisjoint(nodes[tensor].inputs):
            on_the_way.add(tensor)
            steps.append((tensor, nodes[tensor]))
    found = {y: grad}
    for tensor, node in reversed(steps):
        shares = _step(node, found[tensor], tensor) if tensor in found else ()
        for x, share in zip(node.inputs, shares, strict=False):
            if share is not None and x in on_the_way:
                found[x] = found[x] + share if x in found else share
    return found


def _step(node: Node, grad: Tensor, y: Tensor) -> list[Tensor | None]:
    primitive = node.primitive
    if not (rule := vars(primitive).get("rule")):
        raise NotImplementedError(
            f"minirc.grad cannot go through the primitive {primitive.name}, whose backward works "
            f"on arrays. Give it a rule on Tensors with @minirc.gradient_rule({primitive.name}), "
            "as docs/extending.md shows; for a first derivative, backward() needs none"
        )
    returned = rule(grad, y, *node.inputs, **node.options)
    shares = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(shares) != len(node.inputs) or not all(isinstance(g, Tensor | None) for g in shares):
        raise TypeError(f"the rule of {primitive.name} must return a Tensor for each input")
    for i, (x, share) in enumerate(zip(node.inputs, shares, strict=True)):
        if share is None or not x.requires_grad:
            shares[i] = None
        elif share.shape != x.shape:
            shares[i] = share.sum(stretched_axes(primitive.name, x.shape, share.shape))
            shares[i] = shares[i].reshape(x.shape)
        if shares[i] is not None and shares[i].dtype != x.dtype:
            shares[i] = shares[i].astype(x.dtype)
    _check_agreement(node, grad, shares)
    return shares


def _check_agreement(node: Node, grad: Tensor, shares: list[Tensor | None]) -> None:
    """A primitive's gradient is written twice. If someone has changed one, we must not go on."""
    upstream = grad.data.astype(np.promote_types(grad.dtype, np.float32))
    for share, expected in zip(shares, node.gradients(upstream), strict=True):
        if expected is not None and expected.size and upstream.size:
            error = abs(expected - (0 if share is None else share.data)).max()
            scale = abs(expected).max() + abs(upstream).max()
            digits = min(np.finfo(x.dtype).precision for x in (grad, *node.inputs))
            if error > scale * 10 ** (-digits / 2.5):
                raise RuntimeError(
                    f"the rule of {node.primitive.name} gives a different gradient from its "
                    "backward; if you have changed one of the two, make the same change in the "
                    "other"
                )


def _in_graph(found: Tensor | None, x: Tensor) -> Tensor:
    """A gradient that is 0, or any constant, still has a derivative: 0."""
    if found is not None and found.requires_grad:
        return found
    return where(np.zeros(x.shape, bool), x, 0 if found is None else found)
