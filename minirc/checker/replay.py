"""Run each recorded operation again, alone and on its recorded inputs, to see which is wrong.

Alone, an operation is judged on its own scale. It cannot hide behind a larger term, a saturated
layer above it, or a second mistake that cancels the first.
"""

import inspect
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from minirc.autograd.graph import topological_order
from minirc.autograd.tensor import Node, Primitive, Tensor
from minirc.checker.causes import likely_cause
from minirc.checker.compare import MOST_ENTRIES, Comparison
from minirc.checker.evidence import Evidence
from minirc.checker.locating import locate
from minirc.checker.results import GradcheckError, listed
from minirc.checker.side_effects import check_backward_runs
from minirc.checker.subject import Subject, argument_names, bookmark_randomness
from minirc.checker.trace import Trace

FILLING = -1e15  # a score below this, such as -1e30, stands in for -inf


def replay(whole: Trace, thorough: bool) -> tuple[str, ...]:
    """Raise at the first wrong operation. Returns the names of those that are at a kink.

    Unless `thorough`, a primitive is replayed just twice on the same shapes: a loop has many.
    """
    nodes = [tensor.node for tensor in whole.graph if tensor.node is not None]
    most_entries = MOST_ENTRIES if thorough and len(nodes) <= 100 else 0
    seen: Counter[Any] = Counter()
    kinked = set()
    for node in nodes:
        kind = node.primitive, *((x.shape, x.requires_grad) for x in node.inputs)
        seen[kind] += 1
        if thorough or seen[kind] <= 2:
            try:
                if _check_alone(node, whole.rng, most_entries, node.primitive).count("kink"):
                    kinked.add(node.primitive.name)
            except GradcheckError as error:
                blame(error, node, whole)
                locate(error, node, partial(_check_alone, node, whole.rng, 0))
                raise
    return tuple(sorted(kinked))


def blame(error: GradcheckError, node: Node, whole: Trace) -> GradcheckError:
    """Add to `error` where the primitive is written, and which inputs its gradient goes on to."""
    error.primitive = node.primitive.name
    if code := getattr(inspect.unwrap(node.primitive.forward), "__code__", None):
        error.file, error.line = code.co_filename, code.co_firstlineno
    shapes = " and ".join(str(x.shape) for x in node.inputs[:4])
    error.notes += (f"`{error.primitive}` was called on {shapes}.",)
    for x, name in zip(node.inputs, names_of(node), strict=True):
        if name == error.input:
            behind = set(topological_order(x))
            if names := tuple(name for x, name in whole.subject.leaves.items() if x in behind):
                error.notes += (f"The gradient goes on to {listed(names)}.",)
    return error


def names_of(node: Node) -> list[str]:
    return argument_names(node.primitive, len(node.inputs))


def _check_alone(
    node: Node, rng: np.random.Generator, most_entries: int, primitive: Primitive
) -> Comparison:
    """Check `primitive` on the node's inputs. It is the node's own, or a repaired copy of that."""
    copies = [
        Tensor(x.data.astype(np.float64), x.requires_grad, name)
        for x, name in zip(node.inputs, names_of(node), strict=True)
    ]
    rewind = bookmark_randomness()

    def call() -> Tensor:
        rewind()
        return primitive(*copies, **node.options)

    trace = Trace(Subject(call, {x: x.name for x in copies if x.requires_grad}), rng)
    trace.check_repeatable()
    check_backward_runs(trace)
    comparison = Comparison(trace, lowest=FILLING)
    comparison.run(most_entries)
    if comparison.count("kink"):
        comparison.run_ties()
    if comparison.wrong:
        evidence = Evidence(comparison)
        error = evidence.error(f"The backward of `{node.primitive.name}` is wrong.")
        error.cause, error.advice = likely_cause(evidence)
        raise error
    return comparison
