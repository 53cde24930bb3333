"""Tests each sentence of a diagnosis. It reads only the message, and runs none of minirc's code.

It has what gradcheck has not: the layer's right backward. It draws its own upstream gradient.
"""

import ast
import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from benchmarks.faults.planting import Call, Program, loaded

PLACE = r"(`[^`]+`(?: in `[^`]+`)? \(line \d+\))"
FACTS = (  # these repeat the call, or the numbers by which the check failed, or they only advise
    r"`\w+` (at index|along a direction).*|Wrong at \d+ of.*|`layer` was called on.*"
    r"|The gradient goes on to.*|Check that line, and the values that it uses\."
)
OTHER_SIZES = [(2, 5, 6, 3), (3, 4, 10, 7)]
Array = np.ndarray[Any, Any]
Probe = Callable[..., Any]


def gradients(layer: Any, call: Call, scale: float = 1) -> list[Array] | None:
    """None if the backward raises, or returns what does not fit."""
    y, backward = layer(*(x.copy() for x in call[0]), **call[1])
    try:
        found = backward(scale * _upstream(y))
        pairs = zip(found if isinstance(found, tuple) else [found], call[0], strict=True)
        return [_summed(np.asarray(grad), x.shape) for grad, x in pairs]
    except Exception:
        return None


def is_right(lines: list[str], program: Program, call: Call) -> bool:
    got, wanted = (gradients(loaded(x, "judged.py"), call) for x in (lines, list(program.right)))
    return bool(got and wanted and all(map(_same, got, wanted)))


def false_statements(program: Program, seed: int, message: str) -> list[str]:
    """A sentence that the judge does not know counts as false."""
    call, lines = program.inputs(seed), program.lines
    quoted = re.search(r'File "layer.py", line (\d+)(?:\n    (.*))?', message)
    assert quoted is not None
    number, repair = int(quoted[1]), ""
    false = [quoted[0]] if quoted[2] and quoted[2] != lines[number - 1].strip() else []
    if edit := re.search(r"The check passes, .*:\n    (.*)", message):
        old, repair = lines[number - 1], edit[1]
        mended = [*lines[: number - 1], old.replace(old.strip(), repair), *lines[number:]]
        calls = [call, *(program.inputs(1000 + seed, sizes) for sizes in OTHER_SIZES)]
        false += [] if all(is_right(mended, program, x) for x in calls) else [edit[0]]
        message = message.replace(edit[0], "")

    for sentence in filter(None, map(str.strip, message.replace(quoted[0], "").split("\n"))):
        if match := re.fullmatch(f"{PLACE} is the gradient of {PLACE}\\.", sentence):
            true = any(holds for holds, _ in _relations(lines, call, *match.groups()))
        elif match := re.fullmatch(
            f"{PLACE} is used as the gradient of {PLACE}, but it is not\\.", sentence
        ):
            true = (False, True) in _relations(lines, call, *match.groups())
        elif sentence.startswith("No gradient comes back through"):
            true = _lacks(lines, call, re.findall(PLACE, sentence))
        elif sentence.startswith("Likely cause: missing term"):
            true = "No gradient comes back" in message
        elif sentence.endswith("An edit of this kind makes the check pass."):
            true = _is_of_kind(
                sentence[14:].split(".")[0], lines[number - 1].strip(), repair, lines
            )
        elif sentence.startswith("Likely cause"):
            true = _shows(sentence, message, program, call)
        elif sentence.startswith("The backward of `layer`"):
            crashes = gradients(loaded(lines, "judged.py"), call) is None
            true = crashes == ("fails with" in sentence) and not is_right(lines, program, call)
        else:
            true = bool(re.fullmatch(FACTS, sentence))
        false += [] if true else [sentence]
    return false


def _shows(sentence: str, message: str, program: Program, call: Call) -> bool:
    """A cause that is read from the numbers."""
    cause, layer = sentence[14:].split(".")[0], loaded(program.lines, "judged.py")
    if cause == "write in place":
        y, backward = layer(*call[0], **call[1])
        backward(grad := _upstream(y))
        return not _same(grad, _upstream(y))
    names = list(layer.__code__.co_varnames)
    i = names.index(re.findall(r"`(\w+)` (?:at index|along)", message)[0])
    got, doubled = gradients(layer, call), gradients(layer, call, 2)
    wanted = gradients(loaded(list(program.right), "judged.py"), call)
    if not (got and doubled and wanted):
        return False
    match cause:
        case "zero gradient":
            return not got[i].any()
        case "upstream gradient left out":
            return _same(got[i], doubled[i])
        case "flipped sign":
            return _same(-got[i], wanted[i])
        case "swapped gradients":
            return _same(got[names.index(sentence.split("`")[1])], wanted[i])
        case "constant factor":
            return _same(got[i], float(sentence.split()[7]) * wanted[i], 1e-4)
        case "transpose":
            return _same(got[i].reshape(wanted[i].mT.shape).mT, wanted[i])
        case "derivative left out":
            return _same(got[i].ravel(), _upstream(layer(*call[0], **call[1])[0]).ravel())
    return False


def _is_of_kind(cause: str, old: str, new: str, lines: list[str]) -> bool:
    """Whether the repair is what the cause says."""

    def differ_only_in(pattern: str) -> bool:
        return re.sub(f"{pattern}|[(), ]", "", old) == re.sub(f"{pattern}|[(), ]", "", new)

    def gains(pattern: str) -> bool:
        return len(re.findall(pattern, new)) > len(re.findall(pattern, old))

    words = {
        x
        for pair in zip(*(re.split(r"\W+", x) for x in (old, new)), strict=False)
        if len(set(pair)) > 1
        for x in pair
    }
    inputs = next(line for line in lines if line.startswith("def layer"))
    result = re.findall(r"return (\w+),", lines[-1])
    return {
        "transpose": differ_only_in(r"\.m?T"),
        "wrong axis": differ_only_in(r"axis=|keepdims=True|-?\d"),
        "overwriting": gains(r"\+=") or gains(r"add\.at"),
        "missing factor": gains(r" [*/] "),
        "mask left out": gains(r"\* (mask|keep|\(.* > 0\))"),
        "epsilon": gains(r"\+ (eps|1e-)"),
        "input and result confused": len(words) == 2
        and words - {*re.split(r"\W+", inputs)} == {*result},
    }.get(cause, False)


def _relations(lines: list[str], call: Call, b: str, s: str) -> Iterator[tuple[bool, bool]]:
    """For each pair of values at these places: is b the gradient of s, and is it used as that?"""
    rng = np.random.default_rng(1)
    ways = [rng.normal(size=x.shape) for x in call[0]]
    for back, fore in product(_probes(lines, b), _probes(lines, s)):
        _, claimed, values = _run(back, call, ways)
        centre, above, below = (_run(fore, call, ways, step, False)[2] for step in (0, 1e-6, -1e-6))
        for (i, x), (k, y) in product(enumerate(values), enumerate(centre)):
            if x.shape == y.shape and x.dtype.kind == y.dtype.kind == "f":
                w = rng.normal(size=x.shape) * np.isfinite(y)
                losses = [
                    _run(fore, call, ways, 0, False, {k: y + h * w})[0] for h in (1e-6, -1e-6)
                ]
                tangent = np.nan_to_num(above[k] - below[k]) / 2e-6
                gain = _run(back, call, ways, 0, True, {i: x + w})[1] - claimed
                holds = _near((losses[0] - losses[1]) / 2e-6, x * w, 3e-7)
                yield holds, bool(tangent.any()) and _near(gain, w * tangent, 1e-6)


def _lacks(lines: list[str], call: Call, places: list[str]) -> bool:
    """Whether the backward is right for a forward in which the places are constant."""
    rng = np.random.default_rng(1)
    ways = [rng.normal(size=x.shape) for x in call[0]]
    for probe in _probes(lines, *places):
        held, claimed = (
            dict(enumerate(_run(probe, call, ways, 0, False)[2])),
            _run(probe, call, ways)[1],
        )
        above, below = (_run(probe, call, ways, h, False, held)[0] for h in (1e-6, -1e-6))
        if np.isclose((above - below) / 2e-6, claimed, rtol=1e-6, atol=1e-7):
            return True
    return False


def _run(
    probe: Probe, call: Call, ways: list[Array], step: float = 0, back: bool = True, put: Any = None
) -> tuple[float, float, list[Array]]:
    """The loss, its slope by the backward, and the probed values. `put` changes some of those."""
    seen: list[Array] = []

    def watch(x: Any) -> Any:
        x = np.array(put[len(seen)]) if put and len(seen) in put else x
        seen.append(np.array(x))
        return x

    layer, moved = probe(watch), [x + step * w for x, w in zip(call[0], ways, strict=True)]
    if back:
        grads = gradients(layer, (moved, call[1])) or []
        return 0, sum(float((g * w).sum()) for g, w in zip(grads, ways, strict=False)), seen
    y = layer(*moved, **call[1])[0]
    return float((y * _upstream(y)).sum()), 0, seen


def _probes(lines: list[str], *places: str) -> Iterator[Probe]:
    """For each way to read the places, the layer with `watch(...)` written around them."""
    for insertions in product(*(list(_insertions(lines, place)) for place in places)):
        new = list(lines)
        for number, column, text in sorted((x for pair in insertions for x in pair), reverse=True):
            new[number - 1] = new[number - 1][:column] + text + new[number - 1][column:]
        layer = loaded(new, "probed.py")
        yield lambda watch, layer=layer: layer.__globals__.update(watch=watch) or layer


def _insertions(lines: list[str], place: str) -> Iterator[list[tuple[int, int, str]]]:
    (name, *context), n = re.findall("`([^`]+)`", place), int(place.split()[-1][:-1])
    line = lines[n - 1]
    if line.startswith("def "):
        yield [(n + 1, 0, f"    {name} = watch({name})\n")]
    elif re.match(rf" *(np.add.at\()?{re.escape(name)}(\[.*\] .?=| .=|,)", line):  # after a write
        yield [(n, len(line), f"; {name}[...] = watch({name})")]
    for parent in ast.walk(ast.parse("\n".join(lines))):
        for x in ast.iter_child_nodes(parent):
            if (
                isinstance(x, ast.expr)
                and x.lineno == n
                and type(getattr(x, "ctx", 0)) is not ast.Store
            ):
                named = parent.targets[0] if isinstance(parent, ast.Assign) else x
                texts = [
                    ast.get_source_segment("\n".join(lines), y)
                    for y in (named, parent)[: 1 + len(context)]
                ]
                if texts == [name, *context]:
                    yield [(n, x.col_offset, "watch("), (n, x.end_col_offset or 0, ")")]


def _upstream(y: Array) -> Array:
    return np.asarray(np.random.default_rng(2).normal(size=np.shape(y)))


def _summed(grad: Array, shape: tuple[int, ...]) -> Array:
    """The engine adds up a gradient that has a broadcast shape."""
    np.broadcast_to(np.empty(shape), grad.shape)
    grad = grad.sum(tuple(range(grad.ndim - len(shape))))
    return np.asarray(grad.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True))


def _same(a: Array, b: Array, tolerance: float = 1e-9) -> bool:
    return a.shape == b.shape and bool(abs(a - b).max() <= tolerance * abs(b).max())


def _near(number: float, terms: Array, tolerance: float) -> bool:
    return bool(abs(number - terms.sum()) <= tolerance * np.linalg.norm(terms) + 1e-8)
