"""A student's variant of attention: a score, a position bias, a mask and a grouping of heads.

Every piece is here as an equation for one query and one key, which is all that marking needs. Its
form on whole Tensors and its derivative are the student's to find.

What an ID and a key give must never change, so these lists stay as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minirc.course.exercises.personal import Dice, plain


class Piece(NamedTuple):
    name: str
    equation: str
    code: str = "{equation}"  # a rule about positions or heads is Python as it stands


# {c} stands for a constant between 1.1 and 2, and {w} for 2 or 3.
SCORES = (
    Piece("soft-capped", "{c}·tanh(q·k / ({c}·√D))", "{c} * np.tanh(q @ k / ({c} * np.sqrt(D)))"),
    Piece(
        "normalised queries and keys",
        "{c}·q·k / √((1 + |q|²)·(1 + |k|²))",
        "{c} * (q @ k) / np.sqrt((1 + q @ q) * (1 + k @ k))",
    ),
    Piece("normalised keys", "{c}·q·k / √(1 + |k|²)", "{c} * (q @ k) / np.sqrt(1 + k @ k)"),
    Piece("Gaussian kernel", "-|q - k|² / ({c}·√D)", "-((q - k) @ (q - k)) / ({c} * np.sqrt(D))"),
    Piece("Cauchy kernel", "-{c}·ln(1 + |q - k|²)", "-{c} * np.log(1 + (q - k) @ (q - k))"),
    Piece("quadratic kernel", "{c}·ln(1 + (q·k)² / D)", "{c} * np.log(1 + (q @ k) ** 2 / D)"),
    Piece("additive", "{c}·Σ_d tanh(q_d + k_d) / √D", "{c} * np.tanh(q + k).sum() / np.sqrt(D)"),
)
BIASES = (
    Piece("linear, as in ALiBi", "-m·|i - j| / {c}", "-m * abs(i - j) / {c}"),
    Piece("logarithmic", "-m·ln(1 + {c}·|i - j|)", "-m * np.log(1 + {c} * abs(i - j))"),
    Piece("clipped", "-m·min(|i - j|, {w}) / {c}", "-m * min(abs(i - j), {w}) / {c}"),
    Piece("periodic", "{c}·cos(m·(i - j))", "{c} * np.cos(m * (i - j))"),
    Piece("a learned width", "-{c}·ln(1 + m²·|i - j|)", "-{c} * np.log(1 + m**2 * abs(i - j))"),
    Piece("the previous token", "-m·(i - j - 1)² / {c}", "-m * (i - j - 1) ** 2 / {c}"),
)
MASKS = (
    Piece("sliding window", "0 <= i - j < {w}"),
    Piece("window with a sink", "0 <= i - j < {w} or j == 0"),
    Piece("two-sided window with a global token", "abs(i - j) < {w} or i == 0 or j == 0"),
    Piece("strided", "j <= i and (i - j < 2 or (i - j) % {w} == 0)"),
    Piece("prefix", "j <= i or j <= {w}"),
    Piece("causal by blocks", "j // {w} <= i // {w}"),
)
# For a map that is worked out by hand. Each lets the queries 2, 3 and 4 see three of five keys.
EVEN_MASKS = (
    Piece("sliding window", "0 <= i - j < 3"),
    Piece("window with a sink", "0 <= i - j < 2 or j == 0"),
    Piece("two global tokens", "j == i or j < 2"),
    Piece("neighbours on a ring", "(i - j + 1) % 5 < 3"),
)
GROUPINGS = (
    Piece("neighbours share", "h // (H // G)"),
    Piece("dealt out in turn", "h % G"),
    Piece("neighbours share, from the last", "(H - 1 - h) // (H // G)"),
    Piece("dealt out in turn, from the second", "(h + 1) % G"),
)

EQUATIONS = """\
There are H query heads, and G heads of keys and values. Positions and heads count from 0. In query
head h, q is the query at position i and k the key at position j, each with D features, and m is the
head's slope. The weights of query i are the softmax of score + bias over the keys that it may see.

    head h reads key head:  {grouping.equation}  ({grouping.name})
    score:                  {score.equation}  ({score.name})
    bias:                   {bias.equation}  ({bias.name})
    query i may see key j:  {mask.equation}  ({mask.name})

This variant is your own, and the grader knows it by the next line: keep that."""


@dataclass(frozen=True)
class Variant:
    score: Piece
    bias: Piece
    mask: Piece
    grouping: Piece

    def __str__(self) -> str:
        return EQUATIONS.format(**vars(self))


def drawn(key: str, student: str) -> Variant:
    return _drawn(Dice("variant", key, plain(student)), SCORES, BIASES, MASKS, GROUPINGS)


def second(key: str, student: str) -> Variant:
    """One with another score and another bias, so that the first one's code cannot compute it."""
    first = drawn(key, student)
    scores = [piece for piece in SCORES if piece.name != first.score.name]
    biases = [piece for piece in BIASES if piece.name != first.bias.name]
    dice = Dice("second variant", key, plain(student))
    return _drawn(dice, scores, biases, EVEN_MASKS, GROUPINGS)


def _drawn(dice: Dice, *pools: Sequence[Piece]) -> Variant:
    def one_of(pieces: Sequence[Piece]) -> Piece:
        piece, c, w = dice.pick(pieces), dice.pick(range(110, 200)) / 100, dice.pick([2, 3])
        equation = piece.equation.format(c=c, w=w)
        return Piece(piece.name, equation, piece.code.format(c=c, w=w, equation=equation))

    return Variant(*map(one_of, pools))
