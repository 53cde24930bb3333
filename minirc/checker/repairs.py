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
CORRECTIONS = [  # a pattern, what to try in its place, and the cause
    (AXIS + r"-?\d", [rf"\g<1>{axis}" for axis in (-1, 0, -2, 1)], "wrong axis"),
    (AXIS + r"-?\d(?=\))", [r"\g<0>, keepdims=True"], "wrong axis"),
    (AXIS + r"(?=\))", [r"\1axis=0", r"\1axis=-1, keepdims=True"], "wrong axis"),
    (r"\.m?T\b", ["", ".mT"], "transpose"),
    (
        r"(\w+)\[(.*?)\] *\+?= *(.*)",
        [r"np.add.at(\1, \2, \3)", r"np.add.at(\1, (\2), \3)"],
        "overwriting",
    ),
    (r" = ", [" += "], "overwriting"),
    (r"(\w+) (.)= (.*?)(?=;|$)", [r"\1 = \3", r"\1 = \1 \2 (\3)"], None),
    (r"\b(sum|mean)\b", ["sum", "mean"], None),
    (r"(?<![\w.])-?\d\b", ["-1", "0", "1", "2", "3"], None),
    (r"[-+*/@]", list("-+*/@"), None),
    (r"in (range\(.*\)):", [r"in reversed(\1):"], None),
    (r"\b(\w+), (\w+)", [r"\2, \1"], None),
]


def repair(
    trial: Trial, suspects: list[Place], check: Callable[..., Any]
) -> tuple[Place, Edit] | None:
    """A place, and its line as it should read. `check` raises unless a primitive passes gradcheck."""
    if any(x.size > MOST_ENTRIES for x in trial.inputs) or not (others := [*_other_trials(trial)]):
        return None
    tried = set()
    for edits, place in product((_corrections, _additions), suspects):
        for line, cause in (
            edits(place, trial) if place.node.lineno == place.node.end_lineno else ()
        ):
            if (place.line, line) not in tried:
                tried.add((place.line, line))
                with suppress(Exception):
                    code = {place.function: place.function.edited(place.node.lineno, line)}
                    if all(
                        other.allows(trial.source.copy(code), other is others[0])
                        for other in others
                    ):
                        check(Primitive(trial.source.copy(code)))
                        return place, (line.strip(), cause)
    return None


def _other_trials(trial: Trial) -> Iterator[Trial]:
    """Values near the inputs, new ones, and each size doubled: at d = 4, a 2 could pass for √d."""

    def doubled(x: Any, size: int, axes: list[int]) -> Any:
        for axis in axes if isinstance(x, np.ndarray) else ():
            x = np.concatenate([x, x], axis) if x.shape[axis:][:1] == (size,) else x
        return x

    sizes = sorted({n for x in trial.inputs for n in x.shape if n > 1})
    for i, (size, axes) in enumerate(
        [(0, []), (0, []), *product(sizes, [[0, 1, 2, 3], [0], [-1]])]
    ):
        inputs = [Tensor(doubled(x.data, size, axes), x.requires_grad) for x in trial.inputs]
        for x in (x for x in inputs if x.requires_grad):
            x.data = trial.like(x.data) if i == 1 else x.data * trial.rng.uniform(0.5, 1.5, x.shape)
        options = {name: doubled(x, size, axes) for name, x in trial.options.items()}
        with suppress(Exception):  # the forward may refuse these
            if np.isfinite((other := Trial(trial.source, inputs, options, trial.deadline)).slope):
                yield other


def _corrections(place: Place, trial: Trial) -> Iterator[Edit]:
    """Edits for something that is written wrongly."""
    f, node = place.function, place.node
    line, text = f.lines[node.lineno - 1], f.typed(node)
    for pattern, texts, cause in CORRECTIONS:
        for start, new in product(re.finditer(f"(?={pattern})", line.partition("#")[0]), texts):
            yield line[: start.end()] + re.sub(pattern, new, line[start.end() :], count=1), cause
    if isinstance(place.parent, FORMULAS) and place.parent.lineno == place.parent.end_lineno:
        yield _with(place, text, place.parent), None  # drop a factor, a term or a function
    result = re.findall(r"return (\w+),.*$", f.typed(f.tree))
    inputs = [x.arg for x in f.tree.args.args]
    for new in f.variables if isinstance(node, ast.Name) and text in f.variables else ():
        confused = any({text, new} == {x, *result} for x in inputs)
        before, after = _with(place, "\0").split("\0")
        for rest in (after, re.sub(rf"(?<![\w.]){text}\b", new, after)):  # or each use from here on
            yield before + new + rest, "input and result confused" if confused else None
    yield from _wrapped(place, {"{}.T": "transpose", "{}.mT": "transpose", "-{}": None})


def _additions(place: Place, trial: Trial) -> Iterator[Edit]:
    """Edits for something that is left out."""
    code = place.function.typed(place.function.tree)
    forms = [
        "{}**2",
        "(1 - {})",
        "{} + 1",
        "{}[..., None]",
        "{}.sum(axis=-1, keepdims=True)",
        "{}.copy()",
    ]
    yield from _wrapped(place, dict.fromkeys(forms))
    yield from _wrapped(
        place, {f"{{}} + {x}": "epsilon" for x in re.findall(r"\+ ?(eps\w*|[\d.]+e-\d+)", code)}
    )
    if isinstance(getattr(place.parent, "op", place.parent), ast.Mult | ast.Div | ast.Subscript):
        return  # the whole product gets each factor
    masks = [name for name, x in trial.options.items() if getattr(x, "dtype", None) == np.bool_]
    masks += [f"({x} > 0)" for x in re.findall(r"maximum\((?:0, )?(.+?)(?:, 0)?\)", code)]
    yield from _wrapped(place, {f"{{}} * {mask}": "mask left out" for mask in masks})
    factors = [
        *place.function.variables,
        *re.findall(r"(?:np|math)\.sqrt\([^()]*\)|\S+ \*\* -?0\.5", code),
        "2",
    ]
    factors += [
        x.format(place.function.variables[0]) for x in ("{}.shape[-1]", "len({})", "{}.size")
    ]
    yield from _wrapped(
        place, {f"{{}} {sign} {x}": "missing factor" for x in factors for sign in "*/"}
    )


def _wrapped(place: Place, forms: dict[str, Any]) -> Iterator[Edit]:
    """The place's text inside each form, with parentheses where they matter."""
    text, sign = place.function.typed(place.node), getattr(place.node, "op", None)
    for form, cause in forms.items() if not place.is_write else ():
        is_bare = sign is None or ("{} " in form and not isinstance(sign, ast.Add | ast.Sub))
        new = form.replace("{}", text if is_bare else f"({text})")
        yield (
            _with(
                place,
                f"({new})" if "{} " in form and isinstance(place.parent, ast.Attribute) else new,
            ),
            cause,
        )


def _with(place: Place, text: str, node: Any = None) -> str:
    """The place's line, with `text` in the place, or in a `node` around it."""
    node, line = node or place.node, place.function.lines[place.node.lineno - 1].encode()
    return line[: node.col_offset].decode() + text + line[node.end_col_offset :].decode()
