"""What an exercise is made of. It is all data, so it can be stored without the solution."""

import ast
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from minirc.autograd import Array, Mask

_numbers = np.random.RandomState(0)  # NumPy keeps this generator's stream the same for good


@dataclass(frozen=True)
class Layer:
    """A Module, to be made afresh for each run: one of the file's, or as "nn.GRUCell" minirc's."""

    name: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Behaviour:
    """What a function returns, and the gradients that it gives, by input or parameter."""

    outputs: list[Array]
    gradients: list[Array] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Answer:
    """All that marking knows of the solution."""

    arguments: list[str]  # their names
    is_primitive: bool
    right: Behaviour
    wrong: list[tuple[str, str, Behaviour]]  # each known mistake's cause, advice and behaviour


@dataclass(frozen=True, eq=False)
class Case:
    kind: Literal["call", "values", "attention", "engine", "step", "row"]
    function: str | Layer
    inputs: tuple[Any, ...]
    options: dict[str, Any] = field(default_factory=dict)
    wrt: str = ""  # the one argument whose gradient counts; all, if empty
    summed: bool = False  # the backward may not leave its sums to the engine
    causal: bool = False
    hint: tuple[str, str] | None = None  # a cause and advice, if no better one is found
    answer: Answer | None = None

    @property
    def name(self) -> str:
        return self.function if isinstance(self.function, str) else self.function.name

    @property
    def needs(self) -> tuple[str, ...]:
        """The names that the file has to define."""
        return (self.name, "Value") if self.kind == "engine" else (self.name,)


@dataclass(frozen=True)
class Part:
    """Its points are earned when all of its cases pass."""

    name: str
    points: float
    cases: tuple[Case, ...]
    hidden: bool = False

    @property
    def needs(self) -> set[str]:
        return {name for case in self.cases for name in case.needs}


@dataclass(frozen=True)
class Mistake:
    """A typical wrong answer: the solution with any one of `news` in place of `old`."""

    cause: str
    advice: str
    old: str
    news: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Exercise:
    """answer_key.py turns `solution` and `mistakes` into each case's answer, and drops them."""

    name: str
    level: str
    starter: str
    may_use: tuple[str, ...]
    parts: tuple[Part, ...]
    solution: str = ""
    mistakes: tuple[Mistake, ...] = ()
    charges_once: bool = False  # a part counts if it is wrong only by an earlier part's mistake
    earlier: "Exercise | None" = None  # its first edition, if no course says which was set

    @property
    def file_name(self) -> str:
        return f"{self.name}.py"

    @cached_property
    def title(self) -> str:
        return (ast.get_docstring(ast.parse(self.starter)) or "").partition("\n")[0].rstrip(".")

    @property
    def needs(self) -> set[str]:
        return {name for part in self.parts for name in part.needs}

    @property
    def points(self) -> float:
        return sum(part.points for part in self.parts)

    def wrong_answers(self) -> list[tuple[Mistake, str]]:
        return [(m, self.solution.replace(m.old, new)) for m in self.mistakes for new in m.news]

    def as_begun(self, text: str) -> "Exercise":
        """The edition whose starter this answer was made from."""
        lines = set(text.split("\n"))
        return max(self, self.earlier or self, key=lambda x: len(lines & {*x.starter.split("\n")}))

    def worth(self, points: float) -> "Exercise":
        factor = points / self.points
        return replace(self, parts=tuple(replace(p, points=p.points * factor) for p in self.parts))


def normal(*shape: int) -> Array:
    """Random numbers, the same at every run and short enough to print."""
    return np.asarray(_numbers.normal(size=shape).round(2))


def lengths(*kept: int) -> Mask:
    """The mask of a batch whose texts have these lengths."""
    return np.arange(max(kept)) < np.array(kept)[:, None]


def reseed(text: str) -> None:
    _numbers.seed(zlib.crc32(text.encode()))


def call(
    function: str | Layer,
    /,
    *inputs: Any,
    wrt: str = "",
    summed: bool = False,
    hint: tuple[str, str] | None = None,
    **options: Any,
) -> Case:
    """Float arrays arrive as Tensors. The values must be the solution's, the gradients right."""
    return Case("call", function, inputs, options, wrt, summed, hint=hint)


def calls(function: str, *shapes: list[tuple[int, ...]], **how: Any) -> list[Case]:
    """A call on random inputs for each list of shapes."""
    return [call(function, *(normal(*shape) for shape in each), **how) for each in shapes]


def values(
    function: str, /, *inputs: Any, hint: tuple[str, str] | None = None, **options: Any
) -> Case:
    """The inputs arrive as they are, and only the values are compared with the solution's."""
    return Case("values", function, inputs, options, hint=hint)


def attention_rules(
    function: str | Layer, features: int = 2, *, causal: bool = False, cross: bool = False
) -> Case:
    """`function(x, mask)`, or with `cross` `function(x, memory, mask)`, passes check_attention."""
    queries = [normal(2, 5, features)] if cross else []
    mask = np.array([[True, True, True, False], [True, False, True, True]])
    return Case("attention", function, (*queries, normal(2, 4, features), mask), causal=causal)


def attention_values(function: str, *, cross: bool = False) -> list[Case]:
    """Calls of the same function. All sizes differ, so √D cannot be mistaken for another root."""
    masks = np.array([[1, 1, 1, 0], [1, 0, 1, 1]]), np.array([[1, 1, 0], [1, 1, 1], [1, 0, 1]])
    return [
        call(function, *[normal(len(mask), 5, d)] * cross, normal(*mask.shape, d), mask == 1)
        for mask, d in zip(masks, (3, 7), strict=True)
    ]


def layer(name: str, /, *arguments: Any, **options: Any) -> Layer:
    return Layer(name, arguments, options)


def part(name: str, points: float, *cases: Case, hidden: bool = False) -> Part:
    if not (isinstance(name, str) and isinstance(points, int | float) and 0 < points < np.inf):
        raise ValueError("a part begins with its name and its points, which are above 0")
    if not cases or not all(isinstance(case, Case) for case in cases):
        raise ValueError("a part has one or more of call(...), values(...), attention_rules(...)")
    return Part(name, points, cases, hidden)


def by_argument(
    function: str, points: dict[str, float], *shapes: list[tuple[int, ...]], **how: Any
) -> list[Part]:
    """A part for the gradient of each argument that `points` names."""
    return [
        part(f"the gradient of {name}", worth, *calls(function, *shapes, wrt=name, **how))
        for name, worth in points.items()
    ]


def mistake(cause: str, advice: str, old: str, new: str, *others: str) -> Mistake:
    return Mistake(cause, advice, old, (new, *others))
