"""Holding a student's function to one case. What is wrong is raised, with its likely cause."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from minirc.autograd import Array, Primitive, Tensor
from minirc.autograd.graph import topological_order
from minirc.autograd.support.modes import switched
from minirc.checker import GradcheckError, gradcheck, search_seconds
from minirc.checker.trace import tensors_in
from minirc.course.attention_causes import cause_in_scale, cause_in_weights
from minirc.course.attention_check import AttentionError, check_attention
from minirc.course.crashes import NO_RETURN, Cause
from minirc.course.exercises.answer_key import agree, close
from minirc.course.exercises.cases import Answer, Behaviour, Case, Layer, Part
from minirc.course.exercises.isolation import isolated
from minirc.course.exercises.permissions import Watch
from minirc.course.exercises.running import Run
from minirc.course.exercises.steps import Chain, FollowingCase, StepCase

BY_HAND = 0.02  # how far a weight may be off, after rounding on the way


class Wrong(AssertionError):
    def __init__(self, lines: list[str], cause: Cause | None) -> None:
        super().__init__("\n  ".join([*lines, str(cause)] if cause else lines))
        self.cause = cause


def mark_case(case: Case, work: ModuleType, watch: Watch) -> None:
    answer = case.answer
    assert answer is not None
    for name in case.needs:
        if not hasattr(work, name):
            cause = Cause("renamed or removed", "Keep the names that the starter has.")
            raise Wrong([f"The file has to define `{name}`, as the starter did."], cause)
    if case.kind == "row":
        return _mark_row(getattr(work, case.name), case.inputs[0], answer)
    run = Run(case, work, watch.enter)
    if case.kind == "attention":
        return _mark_rules(run, answer)
    if answer.is_primitive and not isinstance(run.function, Primitive):
        cause = Cause("no primitive", "The backward is yours to write.")
        raise Wrong([f"Keep `@primitive` on `{case.name}`."], cause)
    outputs = run.forward()
    if not agree(outputs, answer.right.outputs):
        found = _known(answer, outputs) or _cause_in_values(run, outputs, answer.right.outputs)
        raise Wrong(_mismatch(case, answer, outputs), found or _fallback(case, answer))
    if isinstance(case, StepCase):
        _mark_step(case, run, answer, watch)
    elif case.kind == "call":
        _mark_gradients(run, answer, watch)


def _mark_step(case: StepCase, run: Run, answer: Answer, watch: Watch) -> None:
    """The last step, and any crash, are gradcheck's to explain."""
    _, crash = _backward(run, watch)
    chain = Chain(case.trial, run.work)
    if case.wrt:
        if not (chain.faults and case.wrt in chain.right_from(chain.grads[-1])):
            _mark_gradients(run, answer, watch)
    elif case.link in chain.faults:
        is_unfinished = isinstance(crash, NotImplementedError) and chain.is_begun(case.link)
        if crash and not (is_unfinished or chain.returned):
            _mark_gradients(run, answer, watch)
        raise Wrong(*chain.hint(case.link))


def _mark_row(rows: Any, i: int, answer: Answer) -> None:
    """A row of weights that was worked out by hand. No hint may show the right numbers."""
    [right], row = answer.right.outputs, np.empty(0)
    with suppress(TypeError, ValueError, LookupError):
        if rows[i] is None:
            raise NotImplementedError(f"row {i} is still None")
        row = np.array(rows[i], float)
    if row.shape != right.shape:
        cause = Cause("not a row", "Write 0 for a key that the query may not see.")
        raise Wrong([f"Row {i} has to be a list of {right.size} numbers."], cause)
    if np.allclose(row, right, rtol=0, atol=BY_HAND):
        return
    causes = [
        Cause(cause, advice)
        for cause, advice, wrong in answer.wrong
        if np.allclose(row, wrong.outputs[0], rtol=0, atol=BY_HAND)
    ]
    if not abs(row.sum() - 1) < 2 * BY_HAND:
        causes.append(Cause("weights that do not sum to 1", "Divide each exp by the row's sum."))
    if row[right == 0].any() or not row[right > BY_HAND].all():
        causes.append(Cause("zeros for the wrong keys", f"Which keys may query {i} see?"))
    advice = "The right keys are seen. Write down score, bias and exp for each, and check them."
    raise Wrong([f"Row {i} is wrong."], [*causes, Cause("arithmetic", advice)][0])


def _mark_rules(run: Run, answer: Answer) -> None:
    outputs = []
    with suppress(Exception):  # this run is for the watch; check_attention explains a crash
        outputs = run.forward()
    features, cross = run.inputs[0].shape[-1], len(run.inputs) == 3
    try:
        check_attention(run.function, features, causal=run.case.causal, cross=cross)
    except AttentionError as error:
        raise AttentionError(error.failures, _known(answer, outputs) or error.cause) from None


def _backward(run: Run, watch: Watch) -> tuple[list[Array], Exception | None]:
    try:
        with watch.watching([x.data for x in run.inputs if isinstance(x, Tensor)]):
            return run.backward(), None
    except Exception as crash:
        return [], crash


def mistakes_in(part: Part, work: ModuleType, watch: Watch) -> set[tuple[str, str]]:
    """The mistakes of which each alone gives all of the wrong numbers in this part."""
    with suppress(Exception, SystemExit):
        each = (_mistakes_in(Run(case, work, watch.enter), watch) for case in part.cases)
        first, *others = (found for found in each if found is not None)
        return {(name, x) for name, x in first.items() if all(name in found for found in others)}
    return set()


def _mistakes_in(run: Run, watch: Watch) -> dict[str, str] | None:
    """Each mistake, with what tells two of its kind apart. None, if the numbers are right."""
    answer, outputs = run.case.answer, run.forward()
    assert answer is not None
    gradients = _gradients(run, answer, watch)[1] if run.case.kind == "call" else []
    counted = _counted(run, answer)

    def is_like(other: Behaviour) -> bool:
        return agree(outputs, other.outputs) and agree(gradients[counted], other.gradients[counted])

    if is_like(answer.right):
        return None
    known = {cause + advice: "" for cause, advice, wrong in answer.wrong if is_like(wrong)}
    if answer.is_primitive and agree(outputs, answer.right.outputs):
        got = np.hstack([*map(np.ravel, gradients[counted])])
        right = np.hstack([*map(np.ravel, answer.right.gradients[counted])])
        factor = got @ right / (right @ right)
        if abs(factor) > 1e-3 and agree([got / factor], [right]):
            # One factor can vary with the inputs' sizes, but not from one gradient to the next.
            known["a constant factor"] = f"{factor:.4g}" if run.case.wrt else ""
    return known


def _differentiated(run: Run, answer: Answer) -> list[str]:
    named = zip(answer.arguments, run.inputs, strict=True)
    return [name for name, x in named if isinstance(x, Tensor)]


def _counted(run: Run, answer: Answer) -> slice:
    """Which of the gradients the case is about."""
    wrt = run.case.wrt
    return slice(i := _differentiated(run, answer).index(wrt), i + 1) if wrt else slice(None)


def _gradients(run: Run, answer: Answer, watch: Watch) -> tuple[Run, list[Array], Exception | None]:
    """With a new run that leaves the other gradients out, if one of those may be what crashes."""
    case, (found, crash) = run.case, _backward(run, watch)
    if crash and case.wrt and isinstance(run.function, Primitive):
        alone = ModuleType("alone")
        place = answer.arguments.index(case.wrt)
        vars(alone).update(vars(run.work), **{case.name: isolated(run.function, place, run.work)})
        run = Run(case, alone, run.enter)
        run.forward()
        found, crash = _backward(run, watch)
    return run, found, crash


def _mark_gradients(run: Run, answer: Answer, watch: Watch) -> None:
    """gradcheck decides, unless minirc's own operations give the solution's gradients."""
    whole, case, (run, found, crash) = run, run.case, _gradients(run, answer, watch)
    if isinstance(crash, NotImplementedError):
        raise crash
    is_right = not crash and agree(found, answer.right.gradients)
    if watch.offence or (is_right and not _has_own_primitive(run)):
        return
    if isinstance(case, FollowingCase) and case.follows_in(found):
        return
    with switched(search_seconds, search_seconds.get() * (run is whole)):
        error = _gradcheck(run, answer)
    if error:
        # Only the student's own primitive has lines to search, if it fails in the same way.
        if run is not whole and (theirs := _gradcheck(whole, answer)):
            error = theirs if theirs.summary == error.summary else error
        counted, right = _counted(run, answer), answer.right.gradients
        if (
            right
            and all(any(agree([g], [h]) for g in found) for h in right)
            and not agree(found, right)
        ):
            error.cause, error.advice = "gradients swapped", "Keep the order of the arguments."
        for cause, advice, wrong in answer.wrong:
            shows = not agree(wrong.gradients[counted], right[counted])
            if shows and agree(found[counted], wrong.gradients[counted]):
                error.cause, error.advice = cause, advice
        if error.cause is None and error.__cause__ is None and case.hint:
            error.cause, error.advice = case.hint
        raise error
    if case.summed:
        _check_summed(run, _differentiated(run, answer))


def _has_own_primitive(run: Run) -> bool:
    nodes = (x.node for y in tensors_in(run.returned) for x in topological_order(y))
    return any(not node.primitive.__module__.startswith("minirc.") for node in nodes if node)


def _gradcheck(run: Run, answer: Answer) -> GradcheckError | None:
    fresh = Run(run.case, run.work, run.enter)  # the first run may have written into its inputs
    try:
        if run.case.wrt:
            place = answer.arguments.index(run.case.wrt)
            gradcheck(_of_one(fresh, place), fresh.inputs[place])
        else:
            gradcheck(fresh.function, *fresh.inputs, **fresh.options)
    except GradcheckError as error:
        return error
    return None


def _of_one(run: Run, place: int) -> Callable[[Tensor], Any]:
    """The function, with all its other arguments fixed."""
    fixed = [x.detach() if isinstance(x, Tensor) else x for x in run.inputs]

    def of_one(x: Tensor) -> Any:
        return run.function(*fixed[:place], x, *fixed[place + 1 :], **run.options)

    only = inspect.Parameter(run.case.wrt, inspect.Parameter.POSITIONAL_ONLY)
    vars(of_one)["__signature__"] = inspect.Signature([only])  # so that the hints name it
    return of_one


def _check_summed(run: Run, names: list[str]) -> None:
    """The engine would add up a gradient that has a broadcast shape. Here that is the lesson."""
    node = run.returned.node
    returned = node.backward(np.ones(run.returned.shape))
    grads = returned if isinstance(returned, tuple | list) else (returned,)
    for name, x, grad in zip(names, node.inputs, grads, strict=False):
        if grad.size != x.size and run.case.wrt in ("", name):
            advice = f"Each entry of `{name}` is used many times, and gets the sum over its uses."
            problem = f"The gradient of `{name}` has shape {grad.shape}, expected {x.shape}."
            raise Wrong([problem], Cause("missing sum", advice))


def _known(answer: Answer, outputs: list[Array]) -> Cause | None:
    for cause, advice, wrong in answer.wrong:
        if agree(outputs, wrong.outputs) and not agree(outputs, answer.right.outputs):
            return Cause(cause, advice)
    return None


def _fallback(case: Case, answer: Answer) -> Cause | None:
    if case.hint:
        return Cause(*case.hint)
    advice = "If the starter gave the forward, put it back. Or is the file from another course?"
    return Cause("another forward", advice) if answer.is_primitive else None


def _cause_in_values(run: Run, outputs: list[Array], right: list[Array]) -> Cause | None:
    if run.returned is None and run.case.kind != "engine":
        return NO_RETURN
    if len(outputs) != len(right):
        results = run.returned if isinstance(run.returned, tuple) else [run.returned]
        if run.case.kind == "call" and any(isinstance(y, np.ndarray) for y in results):
            return Cause("cut graph", "A result is a NumPy array. Compute it from the Tensors.")
        return Cause("wrong number of results", "The docstring says what to return.")
    for got, wanted in zip(outputs, right, strict=True):
        if got.shape != wanted.shape:
            return _cause_in_shape(got, wanted)
        if _are_weights(wanted) and not agree([got], [wanted]):
            features = np.shape(run.case.inputs[0])[-1:] if run.case.inputs else ()
            cause = cause_in_weights(got, wanted > 0) or cause_in_scale(
                got, wanted, *features or [1]
            )
            if cause:
                return cause
    if any(y.dtype.kind == "f" and np.isnan(y).any() for y in outputs):
        return Cause("NaN", "Look for an overflow in exp, for 0/0, or for inf - inf.")
    return None


def _cause_in_shape(got: Array, wanted: Array) -> Cause | None:
    if got.size != wanted.size:
        return None
    if got.ndim != wanted.ndim and got.squeeze().shape == wanted.squeeze().shape:
        return Cause("an axis of size 1", "[:, 0] takes one out, and [:, None] puts one in.")
    advice = "Check each concatenate, reshape and transpose, and take each size from the inputs."
    return Cause("wrong axis", advice)


def _are_weights(y: Array) -> bool:
    return y.dtype.kind == "f" and y.ndim > 1 and np.allclose(y.sum(-1), 1) and not np.any(y < 0)


def _mismatch(case: Case, answer: Answer, outputs: list[Array]) -> list[str]:
    if case.kind == "engine":
        triples = zip(("L", "dL/dx", "dL/dy"), outputs, answer.right.outputs, strict=True)
        what, got, wanted = next(t for t in triples if not agree([t[1]], [t[2]]))
        steps = "; ".join(["x = 2", "y = 3", *case.inputs])
        return [f"For {steps}: {what} is {_shown(got)}, expected {_shown(wanted)}."]
    given = dict(zip(answer.arguments, case.inputs, strict=True)) | case.options
    problem = _difference(outputs, answer.right.outputs, case.kind)
    what = "result" if case.kind == "values" else "forward"
    return [
        f"The {what} of `{case.name}` is wrong: {problem}.",
        *(_described(name, value) for name, value in given.items()),
    ]


def _difference(outputs: list[Array], right: list[Array], kind: str) -> str:
    if len(outputs) != len(right):
        things = "results" if kind == "values" else "Tensors"
        return f"it returns {len(outputs)} {things}, expected {len(right)}"
    i = next(i for i in range(len(right)) if not agree([outputs[i]], [right[i]]))
    got, wanted, what = outputs[i], right[i], f"result {i}" if len(right) > 1 else "the result"
    if got.shape != wanted.shape:
        return f"{what} has shape {got.shape}, expected {wanted.shape}"
    wrong = errors = ~close(got, wanted)
    if got.dtype.kind == wanted.dtype.kind == "f":  # the worst entry does not look like rounding
        errors = np.where(wrong, np.nan_to_num(abs(got - wanted), nan=np.inf), 0)
    index = tuple(int(i) for i in np.unravel_index(errors.argmax(), errors.shape))
    found = f"is {_shown(got[index])}, expected {_shown(wanted[index])}"
    count = f"({wrong.sum()} of {wrong.size} entries differ)"
    return f"{what} at {index} {found} {count}" if index else f"{what} {found}"


def _shown(entry: Any) -> str:
    value = entry.item() if isinstance(entry, np.ndarray | np.generic) else entry
    return f"{value:.7g}" if isinstance(value, float) else repr(value)


def _described(name: str, value: Any) -> str:
    if isinstance(value, Layer):
        return f"{name} = {value.name}({', '.join(map(repr, value.arguments))})"
    if not isinstance(value, np.ndarray):
        return f"{name} = {value!r}"
    return f"{name} = {value.tolist()}" if value.size <= 16 else f"{name} has shape {value.shape}"
