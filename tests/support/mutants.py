"""Faults to plant in minirc's own primitives, and what gradcheck makes of them."""

import ast
import copy
import functools
import inspect
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from unittest import mock

import numpy as np

import minirc
from minirc.autograd.support.modes import switched
from minirc.checker import search_seconds
from minirc.checker.subject import prepared
from minirc.checker.trace import Trace
from minirc.course.gradient_checks import layer_checks, primitive_checks
from minirc.fused.twins import Twin
from minirc.nn.module import stand_ins


@contextmanager
def unchecked_twins():
    """Or a twin with a planted fault would stand aside, and gradcheck would never see it."""
    with mock.patch.object(Twin, "difference", return_value=""), minirc.fast():
        yield


def recorded(check):
    """The primitives that a row of the table runs, and all its gradients as one vector."""
    minirc.seed(0)
    with prepared(check.fn, check.inputs, check.options) as subject:
        trace = Trace(subject, np.random.default_rng(1))
        grads = trace.gradients(trace.upstream).values()
    used = {tensor.node.primitive for tensor in trace.graph if tensor.node}
    return used, np.concatenate([grad.ravel() for grad in grads])


@functools.cache
def hosts(models=100):
    """For each primitive, the last of the table's last `models` that uses it, or its own row."""
    found = {}
    for mode, checks in (
        (nullcontext, primitive_checks()),
        (minirc.plain, layer_checks()[-models:]),
        (unchecked_twins, layer_checks()[-models:]),
    ):
        for check in checks:
            with mode():
                used, grads = recorded(check)
            found |= dict.fromkeys(used, (check, mode, grads))
    return found


@dataclass
class Outcome:
    primitive: str
    fault: str
    error: object  # None if gradcheck passed


def plant(primitive, host, fault, forward):
    """The Outcome of checking the host with `forward` in place. None if no gradient changes."""
    check, mode, expected = host
    with mock.patch.object(primitive, "forward", forward), mode(), switched(search_seconds, 0):
        with suppress(Exception):  # a backward that crashes is a fault too
            if np.allclose(recorded(check)[1], expected, rtol=1e-9, atol=1e-13):
                return None
        try:
            check.run()
        except minirc.GradcheckError as error:
            return Outcome(primitive.name, fault, error)
    return Outcome(primitive.name, fault, None)


# Faults of a known kind. Each changes one argument's gradient, given (gradient, backward, grad).


def _one_entry(gradient, *_):
    gradient = np.array(gradient)
    if len(places := np.flatnonzero(gradient)):
        gradient.flat[places[len(places) // 2]] *= 1.01
    return gradient


def _transposed(gradient, *_):
    return gradient.mT.reshape(gradient.shape) if gradient.ndim > 1 else gradient


KNOWN_FAULTS = {  # with the cause that should be given
    "sign flipped": (lambda g, *_: -g, "flipped sign"),
    "1% too large": (lambda g, *_: 1.01 * g, "constant factor"),
    "times sqrt(d)": (lambda g, *_: g * np.shape(g)[-1] ** 0.5 if g.ndim else g, "constant factor"),
    "last axes mixed up": (_transposed, "transpose"),
    "upstream left out": (lambda _, f, grad: f(np.ones_like(grad)), "upstream gradient left out"),
    "zeros": (lambda g, *_: 0 * g, "zero gradient"),
    "NaN": (lambda g, *_: np.nan * g, "NaN"),
    "one entry 1% too large": (_one_entry, None),
}


def with_known_fault(primitive, change, argument):
    original = primitive.forward

    @functools.wraps(original)
    def forward(*arrays, **options):
        result, backward = original(*arrays, **options)

        def all_of(grad):
            grads = backward(grad)
            grads = grads if isinstance(grads, tuple) else [grads]
            return [g() if callable(g) else g for g in grads]

        def faulty(grad):
            grads = all_of(grad)
            grads[argument] = change(grads[argument], lambda g: all_of(g)[argument], grad)
            return tuple(grads)

        return result, faulty

    return forward


# Slips in the source: every place in a backward where one of these edits can be made.

SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


def _edits(node):
    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in SWAPS:
        swapped = copy.copy(node)
        swapped.op = SWAPS[type(node.op)]()
        yield "operator swapped", swapped
        kind = "term dropped" if isinstance(node.op, ast.Add | ast.Sub) else "factor dropped"
        yield kind, node.left if isinstance(node, ast.BinOp) else ast.Pass()
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        if not isinstance(node.operand, ast.Constant):
            yield "minus dropped", node.operand
    elif isinstance(node, ast.Attribute) and node.attr == "T":
        yield "transpose dropped", node.value
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "swapaxes":
        yield "transpose dropped", node.func.value
    elif isinstance(node, ast.Expr) and ".add.at(" in ast.unparse(node):
        target, key, values = map(ast.unparse, node.value.args)
        yield "add.at becomes +=", ast.parse(f"{target}[{key}] += {values}").body[0]


def source_mutants(primitive):
    """(kind of edit, forward) for each edit of the primitive's backward."""
    module = inspect.getmodule(primitive.forward)
    tree = ast.parse(inspect.getsource(module))
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    backwards = [
        node
        for node in ast.walk(functions[primitive.__name__])
        if isinstance(node, ast.Lambda) or getattr(node, "name", "").startswith("backward")
    ] + [functions[name] for name in functions if name.endswith("_backwards")]
    bodies = [x for b in backwards for x in (b.body if isinstance(b.body, list) else [b.body])]
    for node in dict.fromkeys(node for body in bodies for node in ast.walk(body)):
        for kind, replacement in _edits(node):
            edited = copy.deepcopy(tree, {id(node): replacement})  # the memo makes the swap
            namespace = {"__name__": module.__name__}
            with mock.patch.dict(stand_ins):  # or the copy's twins would replace the real ones
                exec(compile(ast.fix_missing_locations(edited), module.__file__, "exec"), namespace)
            yield kind, namespace[primitive.__name__].forward
