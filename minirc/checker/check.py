"""gradcheck itself: check each operation alone, then the whole, and then beside any kink."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from minirc.checker import cuts, not_finite
from minirc.checker.calling import differentiated, understood
from minirc.checker.compare import Comparison
from minirc.checker.replay import replay
from minirc.checker.results import GradcheckError, GradcheckReport
from minirc.checker.subject import holding, prepared
from minirc.checker.trace import Trace

NUDGE = 1e-3  # how far from a kink we check again, relative to each entry


def gradcheck(fn: Callable[..., Any], /, *inputs: Any, **options: Any) -> GradcheckReport:
    """Check the gradients of `fn(*inputs, **options)` against finite differences.

    Tensors and float arrays are checked, on float64 copies; masks, ids and all else are passed on
    unchanged. A Module's parameters are checked too, if it is `fn`, the owner of the method `fn`,
    or an input. Raises a GradcheckError that names the primitive at fault, and its faulty line.

    `order=2` checks the second derivative as well, unless `order` is an argument of `fn`.
    """
    inputs, options, order = understood(fn, inputs, options)
    try:
        return _check(fn, inputs, options, order)
    except (GradcheckError, TypeError) as error:
        # A plain float is checked if `fn` can take a Tensor for it. If not, it is a setting.
        settings = [isinstance(x, float) for x in inputs]
        if (
            getattr(error, "cause", "cut graph") != "cut graph"
            or all(settings)
            or not any(settings)
        ):
            raise
    return _check(fn, inputs, options, order, floats=False)


def _check(
    fn: Callable[..., Any],
    inputs: tuple[Any, ...],
    options: dict[str, Any],
    order: int,
    floats: bool = True,
) -> GradcheckReport:
    with prepared(fn, inputs, options, floats) as subject:
        for derivative in range(1, order + 1):
            trace = Trace(subject, np.random.default_rng(0))
            try:
                cuts.check_connected(trace)
                not_finite.check_outputs(trace)
                comparison, kinked = _check_at(trace)
                if comparison.wrong or comparison.count("kink"):
                    _check_beside_kink(comparison)
                report = _report(comparison, kinked)
            except GradcheckError as error:
                if derivative > 1:
                    error.notes += (f"This is derivative {derivative}; the lower ones are right.",)
                raise
            subject = differentiated(trace)
    return report


def _check_at(trace: Trace) -> tuple[Comparison, tuple[str, ...]]:
    """Raises, unless all is right or some primitives, whose names it returns, are at a kink."""
    kinked = replay(trace, thorough=False)
    trace.check_repeatable()
    comparison = Comparison(trace)
    not_finite.check_gradients(trace, comparison.grads)
    comparison.run()
    if comparison.wrong:
        kinked = replay(trace, thorough=True)
        if not kinked:
            raise cuts.whole_is_wrong(comparison)
    return comparison, kinked


def _check_beside_kink(at_kink: Comparison) -> None:
    """A kink excuses one point. A little way off it, on both sides, the gradient must be right.

    At the point itself even correct operations can add up to a wrong whole: relu(x) - relu(-x)
    is x, yet autograd gives it slope 0 at 0.
    """
    trace, confirmed = at_kink.trace, False
    nudges = {leaf: NUDGE * trace.nudge(leaf) for leaf in trace.values}
    for side in (1, -1):
        with ExitStack() as moves:
            for leaf, nudge in nudges.items():
                moves.enter_context(holding(leaf, trace.values[leaf] + side * nudge))
            nearby = Trace(trace.subject, trace.rng)
            if not np.array_equal(nearby.live, trace.live):  # this side is outside f's domain
                continue
            try:
                comparison, _ = _check_at(nearby)
                if comparison.wrong:
                    raise cuts.whole_is_wrong(comparison)
            except GradcheckError as error:
                error.notes += ("The input is at a kink, so this was measured just beside it.",)
                raise
            confirmed = True
    if at_kink.wrong and not confirmed:
        raise cuts.whole_is_wrong(at_kink)


def _report(comparison: Comparison, kinked: tuple[str, ...]) -> GradcheckReport:
    slopes, leaves = comparison.slopes, comparison.trace.subject.leaves
    errors = [
        abs(slope.analytic / slope.numeric - 1)
        for slope in slopes
        if slope.verdict == "confirmed" and slope.numeric
    ]
    # A slope of 0, as for the sum of a softmax, is always lost in rounding. Others should not be.
    lost = [slope for slope in slopes if slope.verdict == "unresolved"]
    if not errors and any(abs(slope.analytic) > 1e-9 or slope.margin > 1e-3 for slope in lost):
        raise GradcheckError(
            "The gradient cannot be checked here: no slope is large enough to measure.",
            "rounding",
            "Remove any large constant from the output, or try inputs at which it is steeper.",
        )
    kinks = comparison.count("kink") + comparison.count("wrong")
    return GradcheckReport(
        tuple(leaves.values()),
        len(slopes),
        max(errors, default=0.0),
        kinks,
        len(lost),
        kinked if kinks else (),
        tuple(name for leaf, name in leaves.items() if leaf in comparison.flat),
    )
