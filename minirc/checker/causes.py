"""Causes that show in a gradient's numbers alone, so that they need no source.

Every function here takes the evidence against one primitive, and returns advice or None.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from minirc.checker.compare import measure
from minirc.checker.evidence import Evidence, measured, unravel


def likely_cause(e: Evidence) -> tuple[str, str] | tuple[None, None]:
    tests = CAUSES if e.wrong.any() else {"tie": _tie}
    for cause, test in tests.items():
        # Some tests try other inputs, which the primitive may refuse.
        with suppress(ArithmeticError, AssertionError, ValueError):
            if advice := test(e):
                return cause, advice
    return None, None


def _tie(e: Evidence) -> str | None:
    """No entry is wrong alone, but some are at a kink, and together they are."""
    vaguest = unravel(np.where(e.known, e.margin, 0).argmax(), e.leaf.shape)
    if measure(e.entry(vaguest)).verdict == "kink":
        return "Entries that tie have to share one gradient, so that their shares add up to it."
    return None


def _zeros(e: Evidence) -> str | None:
    return None if e.analytic.any() else "The backward gives this argument nothing but zeros."


def _upstream_left_out(e: Evidence) -> str | None:
    if np.array_equal(e.trace.gradients(-2 * e.trace.upstream)[e.leaf], e.analytic):
        return "The result does not depend on `grad`."
    return None


def _flipped_sign(e: Evidence) -> str | None:
    return "The gradient is the negative of the true one." if e.fits(-e.analytic) else None


def _swapped(e: Evidence) -> str | None:
    for other, grad in e.comparison.grads.items():
        if not e.fits(grad):
            continue
        direction = e.trace.draw(other.shape) * e.comparison.scale(other)
        if measure(e.comparison.line(other, direction)).verdict == "wrong":
            name = e.trace.subject.leaves[other]
            return (
                f"The gradient given to `{name}` belongs here. Return the gradients in the order "
                "of the arguments."
            )
    return None


def _constant_factor(e: Evidence) -> str | None:
    index = e.worst()
    factor = float(e.analytic[index] / e.numeric[index])
    if not (factor and math.isfinite(factor) and e.fits(e.analytic / factor)):
        return None
    # One entry, or many that are equal, would fit some factor by chance. Try other values.
    with e.elsewhere(e.leaf, e.trace.values[e.leaf] + 0.05 * e.trace.nudge(e.leaf)) as elsewhere:
        line = elsewhere.line(e.leaf, e.trace.draw(e.leaf.shape) * e.scale)
        if not math.isclose(line.analytic, factor * measured(line)[0], rel_tol=1e-4):
            return None
    return f"The gradient is {factor:.5g} times the true one."


def _transpose(e: Evidence) -> str | None:
    shape = e.leaf.shape
    if len(shape) >= 2 and e.fits(e.analytic.reshape(*shape[:-2], shape[-1], shape[-2]).mT):
        return "It comes out right if the result is transposed."
    return None


def _derivative_left_out(e: Evidence) -> str | None:
    if np.array_equal(e.analytic.ravel(), e.trace.upstream):
        return "The backward returns `grad` unchanged, as if the forward did nothing."
    return None


CAUSES: dict[str, Callable[[Evidence], str | None]] = {  # the more specific come first
    "zero gradient": _zeros,
    "upstream gradient left out": _upstream_left_out,
    "flipped sign": _flipped_sign,
    "swapped gradients": _swapped,
    "constant factor": _constant_factor,
    "transpose": _transpose,
    "derivative left out": _derivative_left_out,
}
