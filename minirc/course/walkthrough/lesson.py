"""What a lesson is made of, for the terminal and for the page alike, and sums written by hand."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from minirc import Array
from minirc.pages.markup import JOINERS

MOST_TERMS = 16  # of a sum that is written out
MOST_COLUMNS = 64  # of a matrix that is shown
LABEL_WIDTH = 20  # columns of a terminal
PRODUCT = re.compile(r"(\w+) = (\w+?)(ᵀ?)·(\w+?)(ᵀ?)( / √d)?$")


@dataclass(frozen=True)
class Matrix:
    """It has a row for each word, and a column for each word or else for each feature."""

    name: str
    values: Array
    word_columns: bool = False
    worked: tuple[int, int] | None = None  # the entry that is worked out by hand

    def columns(self, words: Sequence[str]) -> Sequence[str]:
        features = range(min(self.values.shape[1], MOST_COLUMNS))
        return words if self.word_columns else [str(feature) for feature in features]

    @property
    def caption(self) -> str:
        rows, columns = self.values.shape
        cut = f", the first {MOST_COLUMNS} shown" if columns > MOST_COLUMNS else ""
        kind = "words" if self.word_columns else "features"
        return f"{self.name} ({rows}×{columns}: words by {kind}{cut})"


@dataclass(frozen=True)
class Step:
    title: str
    why: str
    equation: str
    shapes: str
    matrices: list[Matrix]
    by_hand: list[str]  # the last line ends in the value of the worked entry
    one_scale: bool = False  # whether its matrices are heads, whose colours must be comparable


@dataclass(frozen=True)
class Chapter:
    title: str
    introduction: str
    steps: list[Step]


@dataclass(frozen=True)
class Lesson:
    title: str
    introduction: list[str]
    words: list[str]  # as labels
    chapters: list[Chapter]


def number(value: float) -> str:
    return f"{value:z.4f}"


def operand(value: float) -> str:
    """A number that follows a sign, so in brackets if it has one of its own."""
    text = number(value)
    return f"({text})" if text.startswith("-") else text


def added(terms: Sequence[str], values: Array) -> str:
    """The terms with + between them. A long tail is given as its sum."""
    if len(terms) > MOST_TERMS:
        rest = values[MOST_TERMS - 1 :]
        terms = [*terms[: MOST_TERMS - 1], f"{operand(rest.sum())} from {len(rest)} more terms"]
    return " + ".join(terms)


def dot(name: str, left: Array, right: Array, root: int | None = None) -> list[str]:
    """A dot product term by term, perhaps divided by √root."""
    terms = [f"{operand(a)}×{operand(b)}" for a, b in zip(left, right, strict=True)]
    written, total = added(terms, left * right), float(left @ right)
    if root is None:
        return [name, f"= {written}", f"= {number(total)}"]
    divided = f"= {number(total)} / {number(root**0.5)} = {number(total / root**0.5)}"
    return [name, f"= ({written}) / √{root}", divided]


def product(
    equation: str, named: Mapping[str, Array], i: int, j: int
) -> tuple[str, str, list[Matrix], list[str]]:
    """The rest of a Step, from an equation such as "S = Q·Kᵀ / √d" and the entry to work out."""
    [(result, left, left_t, right, right_t, scale)] = PRODUCT.findall(equation)
    a, b = named[left].T if left_t else named[left], named[right].T if right_t else named[right]
    first = f"{'column' if left_t else 'row'} {i} of {left}"
    second = f"{'row' if right_t else 'column'} {j} of {right}"
    root = named["Q"].shape[1] if scale else None
    by_hand = dot(f"{result}[{i},{j}] = {first} · {second}{scale}", a[i], b[:, j], root)
    shapes = "({}×{})·({}×{}) → ({}×{})".format(*a.shape, *b.shape, *named[result].shape)
    return equation, shapes, [Matrix(result, named[result], bool(right_t), (i, j))], by_hand


def softmax(name: str, scores: Array, column: int) -> list[str]:
    """One weight from its row of scores."""
    powers = np.exp(scores)
    terms = [f"exp({number(score)})" for score in scores]
    share = f"= {powers[column]:.5g} / {powers.sum():.5g} = {number(powers[column] / powers.sum())}"
    return [name, f"= {terms[column]} / ({added(terms, powers)})", share]


def width(text: str) -> int:
    """Terminal columns: an accent takes none, and a Chinese character two."""
    spacing = [c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf")]
    return len(spacing) + sum(unicodedata.east_asian_width(c) in "WF" for c in spacing)


def label(word: str) -> str:
    """The word, short enough to head a column, and with nothing that a terminal would obey."""
    start = word[: 2 * LABEL_WIDTH]
    text = "".join(c if c.isprintable() or c in JOINERS else "\ufffd" for c in start)
    if width(text) <= LABEL_WIDTH and len(text) == len(word):
        return text
    while width(text) >= LABEL_WIDTH:
        text = text[:-1]
    return text + "…"
