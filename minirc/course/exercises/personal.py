"""Two exercises that are generated for each student, and marked by finite differences.

Students keep these files for weeks, and grading generates them again. So what an ID and a key give
must never change: a new kind of exercise needs a new name.
"""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from minirc.autograd import Array
from minirc.course.exercises.cases import Exercise, Part, call, part
from minirc.course.exercises.permissions import stating
from minirc.course.exercises.steps import Link, StepCase, Trial

NAMES = ("derive_personal", "debug_personal")
Item = TypeVar("Item")

# In a step, U and V stand for its inputs, Y for its result, G for the gradient at Y, and K for a
# constant. The function to differentiate is made of these steps, whose derivatives are not here.
BENDS = (
    "np.tanh(K * U)",
    "np.sin(K * U)",
    "np.cos(K * U)",
    "np.arctan(K * U)",
    "np.log(K + U**2)",
    "np.sqrt(K + U**2)",
    "U / (K + U**2)",
)
ROWS = (
    "U - K * U.mean(axis=1, keepdims=True)",
    "U * U.mean(axis=1, keepdims=True) / K",
    "U / (K + (U**2).sum(axis=1, keepdims=True))",
    "np.cumsum(U, axis=1) / K",
    "K * U - np.log(np.exp(U).sum(axis=1, keepdims=True))",
)
JOINS = ("K * U * V", "U + K * U * V", "U / (K + V**2)", "U * np.tanh(K * V)")

# The layer to debug is made of these, each with its backward.
LAYERS = {
    "np.tanh(K * U)": "K * G * (1 - Y**2)",
    "U + np.sin(K * U)": "G + K * G * np.cos(K * U)",
    "U / (1 + np.exp(-K * U))": "G * (1 + K * (U - Y)) / (1 + np.exp(-K * U))",
    "np.log(1 + np.exp(K * U))": "K * G * (1 - np.exp(-Y))",
    "U - K * U.mean(axis=0)": "G - K * G.mean(axis=0)",
    "U + np.roll(U, 1, axis=0) / K": "G + np.roll(G, -1, axis=0) / K",
    "np.cumsum(U, axis=0) / K": "np.cumsum(G[::-1], axis=0)[::-1] / K",
    "U * np.cos(U / K)": "G * np.cos(U / K) - G * U * np.sin(U / K) / K",
    "U / np.sqrt(K + (U**2).mean(axis=0))": (
        "(G - Y * (G * Y).mean(axis=0)) / np.sqrt(K + (U**2).mean(axis=0))"
    ),
}
BUGS = (
    ("K * G", "G"),
    (" / K", " * K"),
    (" - ", " + "),
    (" + ", " - "),
    ("Y", "U"),
    ("mean", "sum"),
    ("np.cos", "np.sin"),
    ("-1, ", "1, "),
    ("[::-1]", ""),
    ("**2", ""),
)

FILE = '''"""{task}

x is (words, features), w is (features, hidden) and b is (hidden,). Each gradient has the shape of
its argument. Nobody else has this function, and the grader knows it by the next line: keep that.

Made for student: {student}
"""

import numpy as np

from minirc import primitive


@primitive
def {function}(x, w, b):
    h0 = x @ w + b
{forward}

    def backward(grad):
{backward}

    return h5, backward
'''
DERIVE = """Derive the backward: a function of your own.

Go backwards a line at a time. A value that is used twice gets the sum of two gradients. Each step
earns its own points, so you can check the first before you write the second."""
DEBUG = """Find the bug: a layer of your own.

The forward is right. One line of the backward is wrong; g3 is d loss / d h3, and so on."""


@dataclass(frozen=True)
class Step:
    formula: str
    u: int  # the number of the h that U stands for
    v: int
    y: int
    k: float

    def written(self, formula: str) -> str:
        names = {"U": f"h{self.u}", "V": f"h{self.v}", "Y": f"h{self.y}", "G": f"g{self.y}"}
        return re.sub("[UVYGK]", lambda letter: names.get(letter[0], str(self.k)), formula)


class Dice:
    """Draws from a hash, which no version of Python or NumPy will change."""

    def __init__(self, *seeds: str) -> None:
        self.state = "\n".join(seeds).encode()

    def below(self, limit: int = 2**32) -> int:
        self.state = hashlib.sha256(self.state).digest()
        return int.from_bytes(self.state) % limit

    def pick(self, options: Sequence[Item]) -> Item:
        return options[self.below(len(options))]

    def step(self, formulas: Sequence[str], earlier: list[Step], v: int = 0) -> Step:
        """The next step, with a formula that no earlier one has."""
        unused = [f for f in formulas if f not in (step.formula for step in earlier)]
        u = len(earlier)
        return Step(self.pick(unused), u, v, u + 1, self.pick(range(110, 200)) / 100)

    def numbers(self, *shape: int) -> Array:
        return np.random.RandomState(self.below()).uniform(-1.5, 1.5, shape).round(2)

    def inputs(self, words: int, features: int, hidden: int) -> list[Array]:
        numbers = np.random.RandomState(self.below())
        shapes = (words, features), (features, hidden), (hidden,)
        return [numbers.uniform(-1, 1, shape).round(2) for shape in shapes]


def plain(student: str) -> str:
    """Case, accents, spaces and punctuation do not make another student."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", student).casefold()))


def quotable(student: str) -> str:
    """The ID as a docstring can hold it."""
    return re.sub(r'["\\]', " ", student)


def made_for(text: str) -> str:
    found = re.search(r"Made for student: (.{1,200})", text)
    return found[1].strip() if found else ""


def checked_as(text: str) -> str:
    """The ID in a notebook's call of `check`."""
    found = re.search(r"""check\(.*\bstudent ?= ?(["'])(.{1,200}?)\1""", text)
    return found[2].strip() if found else ""


@lru_cache(maxsize=100)
def generated(name: str, key: str, student: str) -> Exercise:
    dice = Dice(name, key, plain(student))
    inputs = [dice.inputs(3, 2, 4), dice.inputs(5, 4, 3)]
    blanks = {"student": quotable(student)}
    if name == "derive_personal":
        backward = "        raise NotImplementedError  # your code here"
        steps = derive_steps(key, student)
        text = _file(steps, backward, task=DERIVE, function="mine", **blanks)
        parts = _step_by_step(steps, inputs)
    else:
        text = ""
        while not (text and _is_wrong(text, inputs[0])):  # a later step can cancel a bug
            steps, backward = _faulty_layer(dice)
            text = _file(steps, backward, task=DEBUG, function="layer", **blanks)
        parts = [part("the gradients", 10, *(call("layer", *xs) for xs in inputs))]
    starter = stating((), text)
    # Only its forward is taken from the "solution": a primitive's backward always gets gradcheck.
    return Exercise(name, "medium", starter, (), tuple(parts), solution=starter)


def derive_steps(key: str, student: str) -> list[Step]:
    dice, steps = Dice("steps", key, plain(student)), list[Step]()
    for formulas in (*dice.pick([(BENDS, ROWS, BENDS), (ROWS, BENDS, ROWS)]), JOINS, BENDS):
        steps.append(dice.step(formulas, steps, v=dice.pick([0, 1, 2]) if formulas is JOINS else 0))
    return steps


def _step_by_step(steps: list[Step], inputs: list[list[Array]]) -> list[Part]:
    join, links = steps[3], []
    for step in reversed(steps):
        links.append(Link(step.written(step.formula), step.y, step.u))
        if step.u == join.v:
            links.append(Link(join.written(join.formula), join.y, join.v, adds=True))
    trials = [Trial(tuple(links), tuple(xs)) for xs in inputs]

    def marking(name: str, points: float, **what: Any) -> Part:
        cases = (StepCase("step", "mine", each.inputs, trial=each, **what) for each in trials)
        return part(name, points, *cases)

    return [
        *(
            marking(f"from h{link.y} to h{link.u}", 1 if link.adds else 1.5, link=i)
            for i, link in enumerate(links)
        ),
        *(marking(f"from h0 to {name}", 0.5, wrt=name, summed=True) for name in "bwx"),
    ]


def _faulty_layer(dice: Dice) -> tuple[list[Step], str]:
    steps: list[Step] = []
    for _ in range(5):
        steps.append(dice.step([*LAYERS], steps))
    rules = {step: LAYERS[step.formula] for step in reversed(steps)}
    culprit = dice.pick(steps)
    old, new = dice.pick([bug for bug in BUGS if bug[0] in rules[culprit]])
    rules[culprit] = rules[culprit].replace(old, new, 1)
    lines = [f"g{step.u} = {step.written(rule)}" for step, rule in rules.items()]
    lines = ["g5 = grad", *lines, "return g0 @ w.T, x.T @ g0, g0.sum(axis=0)"]
    return steps, "\n".join(f"        {line}" for line in lines)


def _file(steps: list[Step], backward: str, **blanks: str) -> str:
    forward = "\n".join(f"    h{step.y} = {step.written(step.formula)}" for step in steps)
    return FILE.format(forward=forward, backward=backward, **blanks)


@np.errstate(all="ignore")  # a bug may give NaN, and then another is drawn
def _is_wrong(text: str, inputs: list[Array]) -> bool:
    """Whether the slope along x that the backward claims is far from the measured one."""
    names: dict[str, Any] = {}
    exec(text, names)
    (x, w, b), forward = inputs, names["layer"].forward
    y, backward = forward(x, w, b)
    upstream = np.cos(np.arange(y.size)).reshape(y.shape)
    change = forward(x * (1 + 1e-6), w, b)[0] - forward(x * (1 - 1e-6), w, b)[0]
    claimed, measured = (backward(upstream)[0] * x).sum(), (change * upstream).sum() / 2e-6
    return bool(abs(claimed - measured) > 0.01 + 0.05 * abs(measured))
