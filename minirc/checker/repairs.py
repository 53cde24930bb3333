"""Try small edits to a backward, and keep one only if it is then right, on other inputs too."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from minirc.autograd import Primitive, Tensor
from minirc.checker.source import FORMULAS, Place
from minirc.checker.trial import Trial

MOST_ENTRIES = 5000  # of an input. An edit can broadcast it to the square of that
Edit = tuple[str, str | None]  # a line as it might read, and the cause that this would show

AXIS = r"(\b(?:sum|mean)\(|axis ?= ?)"
REPLACEMENTS = [  # a pattern in a line, what to try in its place, and the cause
    (AXIS + r"-?\d", [rf"\g<1>{axis}" for axis in (-1, 0, -2, 1)], "wrong axis"),
    (AXIS + r"-?\d(?=\))", [r"\g<0>, keepdims=True"], "wrong axis"),
    (AXIS + r"(?=\))", [r"\1axis=0", r"\1axis=-1, keepdims=True"], "wrong axis"),
    (r"\.m?T\b", ["", ".mT"], "transpose"),
    (r"\b(\w+)\[([^,]*?)\] *\+?= *([^#\n]*[^#\s])", [r"np.add.at(\1, \2, \3)"], "overwriting"),
    (r"\b(\w+)\[(.*?)\] *\+?= *([^#\n]*[^#\s])", [r"np.add.at(\1, (\2), \3)"], "overwriting"),
    (r" = ", [" += "], "overwriting"),
    (r"\b(\w+) (.)= ([^#\n]*[^#\s])", [r"\1 = \3", r"\1 = \1 \2 \3", r"\1 = \1 \2 (\3)"], None),
    (r"\b(sum|mean)\b", ["sum", "mean"], None),
    (r"(?<![\w.])-?\d\b", ["-1", "0", "1", "2", "3"], None),
    (r"-(?=[\w(])", [""], None),
    (r"[-+*/@]", list("-+*/@"), None),
    (r"in (range\(.*\)):", [r"in reversed(\1):"], None),
    (r"\b(\w+), (\w+)", [r"\2, \1"], None),
]
STEPS = ["{}**2", "(1 - {})", "{} + 1", "{}[..., None]", "{}.sum(-1, keepdims=True)", "{}.copy()"]


def repair(
    trial: Trial, suspects: list[Place], check: Callable[[Primitive], Any]
) -> tuple[Place, Edit] | None:
    """A place, and its line as it should read. `check` raises for a wrong primitive."""
    if any(x.size > MOST_ENTRIES for x in trial.inputs) or not (others := [*_other_trials(trial)]):
        return None
    tried, copy = set(), trial.source.copy
    suspects = [place for place in suspects if place.node.lineno == place.node.end_lineno]
    for edits, place in product((_corrections, _additions), suspects):
        for line, cause in (x for x in edits(place, trial) if (place.line, x[0]) not in tried):
            tried.add((place.line, line))
            with suppress(Exception):
                code = {place.function: place.function.edited(place.node.lineno, line)}
                if all(other.allows(copy(code), other is others[0]) for other in others):
                    check(Primitive(copy(code)))
                    return place, (line.strip(), cause)
    return None


def _other_trials(trial: Trial) -> Iterator[Trial]:
    """Values near the inputs, new ones, and each size doubled: at d = 4, a 2 could pass for √d."""

    def doubled(x: Any, size: int, axes: list[int]) -> Any:
        for axis in axes if isinstance(x, np.ndarray) else ():
            x = np.concatenate([x, x], axis) if x.shape[axis:][:1] == (size,) else x
        return x

    sizes = sorted({n for x in trial.inputs for n in x.shape if n > 1})
    resizings = [(0, []), (0, []), *product(sizes, [[0, 1, 2, 3], [0], [-1]])]
    for i, (size, axes) in enumerate(resizings):
        inputs = [Tensor(doubled(x.data, size, axes), x.requires_grad) for x in trial.inputs]
        for x in (x for x in inputs if x.requires_grad):
            x.data = trial.like(x.data) if i == 1 else x.data * trial.rng.uniform(0.5, 1.5, x.shape)
        options = {name: doubled(x, size, axes) for name, x in trial.options.items()}
        with suppress(Exception):  # the forward may refuse these
            if np.isfinite((other := Trial(trial.source, inputs, options, trial.deadline)).slope):
                yield other


def _corrections(place: Place, trial: Trial) -> Iterator[Edit]:
    """Edits for something that is written wrongly."""
    f, parent, text = place.function, place.parent, place.function.typed(place.node)
    line, (before, after) = f.lines[place.node.lineno - 1], _around(place, place.node)
    for pattern, texts, cause in REPLACEMENTS:
        for found, new in product(re.finditer(f"(?={pattern})", line.partition("#")[0]), texts):
            yield line[: found.end()] + re.sub(pattern, new, line[found.end() :], count=1), cause
    if isinstance(parent, FORMULAS) and parent.lineno == parent.end_lineno:
        yield text.join(_around(place, parent)), None  # drop a factor, a term or a function
    result = re.findall(r"return (\w+),.*$", f.typed(f.tree))
    for new in f.variables if text in f.variables else ():
        is_confused = any({text, new} == {x.arg, *result} for x in f.tree.args.args)
        for rest in (after, re.sub(rf"(?<![\w.]){text}\b", new, after)):  # or each use from here on
            yield before + new + rest, "input and result confused" if is_confused else None
    yield from _wrapped(place, {"{}.T": "transpose", "{}.mT": "transpose", "-{}": None})


def _additions(place: Place, trial: Trial) -> Iterator[Edit]:
    """Edits for something that is left out. What they add is taken from the forward."""
    if place in trial.source.counts:  # a multiple of one could take any amount of memory or time
        return _wrapped(place, {"{} + 1": None})
    f, forms = place.function, dict.fromkeys(STEPS)
    code, x = f.typed(f.tree), f.variables[0]
    forms |= {f"{{}} + {e}": "epsilon" for e in re.findall(r"\+ ?(eps\w*|[\d.]+e-\d+)", code)}
    if not isinstance(getattr(place.parent, "op", None), ast.Mult | ast.Div):  # the product will
        roots = re.findall(r"(?:np|math)\.sqrt\([^()]*\)|\S+ \*\* -?0\.5", code)
        factors = [*f.variables, *roots, f"{x}.shape[-1]", f"len({x})", f"{x}.size", "2"]
        masks = [name for name, a in trial.options.items() if getattr(a, "dtype", 0) == np.bool_]
        masks += [f"({a} > 0)" for a in re.findall(r"maximum\((?:0, )?(.+?)(?:, 0)?\)", code)]
        forms |= {f"{{}} {sign} {a}": "missing factor" for a in factors for sign in "*/"}
        forms |= {f"{{}} * {mask}": "mask left out" for mask in masks}
    return _wrapped(place, forms)


def _wrapped(place: Place, forms: dict[str, Any]) -> Iterator[Edit]:
    """The place's text inside each form, with parentheses where they matter."""
    text, sign = place.function.typed(place.node), getattr(place.node, "op", None)
    for form, cause in forms.items() if not place.is_write else ():
        is_infix = form.startswith("{} ")
        is_bare = sign is None or (is_infix and not isinstance(sign, ast.Add | ast.Sub))
        new = form.replace("{}", text if is_bare else f"({text})")
        new = f"({new})" if is_infix and isinstance(place.parent, ast.Attribute) else new
        yield new.join(_around(place, place.node)), cause


def _around(place: Place, node: Any) -> tuple[str, str]:
    """What the place's line has before `node`, and after it."""
    line = place.function.lines[place.node.lineno - 1].encode()
    return line[: node.col_offset].decode(), line[node.end_col_offset :].decode()
