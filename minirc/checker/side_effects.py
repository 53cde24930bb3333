"""Before its values matter, a backward has to run, harm nothing, and be the same every time."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from minirc.autograd.support.device import Array, beside, device_of, to_device
from minirc.autograd.tensor import Node
from minirc.checker.results import GradcheckError, listed
from minirc.checker.trace import Trace, differ


def check_backward_runs(trace: Trace) -> None:
    """`trace` is of one primitive, whose backward has not been called yet."""
    (output,) = trace.outputs
    node = output.node
    assert node is not None
    summary = f"The backward of `{node.primitive.name}`"
    grad = beside(trace.upstream.reshape(output.shape).astype(output.dtype), output.data)
    given = {"`grad`": grad, "its own result": output.data}
    given |= {f"`{x.name}`": x.data for x in node.inputs}
    first, changed = _call(node, grad, given, summary)
    if changed:
        raise GradcheckError(
            f"{summary} changes {changed[0]}.",
            "write in place",
            "Other operations share that array: write `g = g * 2`, not `g *= 2`.",
        )

    second, _ = _call(node, grad, {}, f"{summary}, called a second time,")
    slack = 1e4 * trace.epsilon * abs(first[np.isfinite(first)]).max(initial=0)  # a GPU's sums
    if np.allclose(second, first, rtol=0, atol=slack, equal_nan=True):
        return
    _, changed = _call(node, grad, dict(_saved("", node.backward)), summary)
    if changed:
        raise GradcheckError(
            f"{summary} changes {listed(changed)}, which its forward saved.",
            "write in place",
            "Its first call may be right, but the next starts from the changed array, as after "
            "backward(retain_graph=True). Take a .copy() of it in the backward, and change that.",
        )
    raise GradcheckError(
        f"{summary} gives a different gradient when it is called a second time.",
        "randomness",
        "Draw random numbers, such as a dropout mask, in the forward, and use the same ones in "
        "the backward. Keep no state from one call to the next.",
    )


def _call(
    node: Node, grad: Array, watched: dict[str, Array], summary: str
) -> tuple[Array, tuple[str, ...]]:
    """All the gradients as one vector, and the names of the watched arrays that have changed."""
    before = {name: to_device(array, "cpu").copy() for name, array in watched.items()}
    try:
        grads = [to_device(g, "cpu").ravel() for g in node.gradients(grad) if g is not None]
    except Exception as problem:
        raise GradcheckError(
            f"{summary} fails with {type(problem).__name__}: {problem}"
        ) from problem
    changed = (name for name in watched if differ(to_device(watched[name], "cpu"), before[name]))
    return np.concatenate(grads), tuple(changed)


def _saved(name: str, value: Any, depth: int = 4) -> Iterator[tuple[str, Array]]:
    """The arrays that a backward keeps, also inside a cache or an object, each with its name."""
    parts: dict[str, Any] = {}
    if isinstance(value, np.ndarray) or device_of(value) == "cuda":
        yield f"`{name}`", value
    elif inspect.isfunction(value):
        parts = dict(inspect.getclosurevars(value).nonlocals)
        parts |= {p.name: p.default for p in inspect.signature(value).parameters.values()}
    elif inspect.ismethod(value):
        parts = {"self": value.__self__}
    elif isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        parts = {f"{name}[{key!r}]": part for key, part in items}
    elif not callable(value) and not inspect.ismodule(value):
        parts = {f"{name}.{key}": part for key, part in getattr(value, "__dict__", {}).items()}
    for path, part in parts.items() if depth else ():
        yield from _saved(path, part, depth - 1)
