"""A sheet on which to work attention out by hand, and its key: the same page, filled in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from minirc import Array
from minirc.course.walkthrough.lesson import label
from minirc.course.walkthrough.small_numbers import ASKED, SCORES, WORDS, Head, draw_heads
from minirc.pages.document import source
from minirc.pages.markup import literal

TOLERANCE = 0.05  # how far rounding to two decimals at each step can move an answer


@dataclass(frozen=True)
class Worksheet:
    words: Sequence[str]
    seed: int
    heads: int = 1
    causal: bool = False
    backward: bool = False
    is_key: bool = False

    def as_page(self) -> str:
        heads = draw_heads(self.seed, self.heads, self.causal)
        title = f"{'Key to attention' if self.is_key else 'Attention'} by hand, version {self.seed}"
        note = f"Accept a decimal within {TOLERANCE}." if self.is_key else "Name: " + "_" * 28
        pages = [self._forward(head, n) for n, head in enumerate(heads, start=1)]
        if self.heads > 1:
            joined = np.hstack([head.forward.output for head in heads])
            text = "Put head 1's output beside head 2's."
            pages[-1] += _step("Concatenate", text, self._blank("[O₁ O₂]", joined, ASKED))
        pages += [self._backward(heads[0])] if self.backward else []
        header = f"<header><h1>{title}</h1><p>{note}</p></header>"
        return (
            f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{title}</title>\n'
            f"<style>{source('course/walkthrough/worksheet.css')}</style>\n"
            + "\n".join(f"<article>{header}{page}</article>" for page in pages)
        )

    def _forward(self, head: Head, number: int) -> str:
        stage, blank, everyone = head.forward, self._blank, range(WORDS)
        matrices = [
            _table(name, range(len(w)), range(w.shape[1]), _written(w))
            for name, w in zip(("W_Q", "W_K", "W_V"), head.matrices, strict=True)
        ]
        visible = stage.weights > 0
        sums = (np.exp(stage.scores).round(2) * visible).sum(axis=1, keepdims=True)
        mask = " The mask is causal: write ✕ where the key's word comes after the query's."
        steps = [
            _step(
                "Given" if self.heads == 1 else f"Head {number} of {self.heads}",
                "Row i of X is the embedding of word i. Queries and keys have d = 4 features.",
                _table("X", self._labels(everyone), range(4), _written(stage.x)),
                *matrices,
            ),
            _step(
                "1. Project",
                "Q = X·W_Q, K = X·W_K and V = X·W_V. Three of the queries will do.",
                blank("Q", stage.queries, ASKED),
                blank("K", stage.keys, everyone),
                blank("V", stage.values, everyone),
            ),
            _step(
                "2. Score",
                "S[i,j] = (row i of Q · row j of K) / √d." + mask * self.causal,
                blank("S", np.where(visible, stage.scores, np.nan), ASKED),
                blank("Σ exp(S)", sums, ASKED),
            ),
            _step(
                "3. Softmax",
                "A[i,j] = exp(S[i,j]) / Σₘ exp(S[i,m]). Add up each row's exp(S) with the table's "
                "first line, and write the sum above. That sum's line then gives the weights."
                + " A masked score has weight 0."
                * self.causal,
                _softmax_table(stage.scores[ASKED], visible[ASKED]),
                blank("A", stage.weights, ASKED),
            ),
            _step("4. Mix", "O = A·V, to two decimals.", blank("O", stage.output, ASKED)),
        ]
        return "".join(steps)

    def _backward(self, head: Head) -> str:
        grad, blank, i, everyone = head.gradients, self._blank, ASKED[-1], range(WORDS)
        mean = (head.forward.weights * grad.weights).sum(axis=1, keepdims=True)
        steps = [
            _step(
                "Backwards" + ", through head 1" * (self.heads > 1),
                f"The loss is L = O[{i},0] − O[{i},1]. We write dO for ∂L/∂O. Only row {i} of dO, "
                "dA, dS and dQ is not 0. Round to two decimals.",
                blank("dO", grad.output, [i]),
            ),
            _step(
                "5. Through the mixing",
                "dA = dO·Vᵀ and dV = Aᵀ·dO.",
                blank("dA", grad.weights, [i]),
                blank("dV", grad.values, everyone),
            ),
            _step(
                "6. Through the softmax",
                "dS[i,j] = A[i,j]·(dA[i,j] − c), where c = Σₘ A[i,m]·dA[i,m].",
                blank("c", mean, [i]),
                blank("dS", grad.scores, [i]),
            ),
            _step(
                "7. Through the scores",
                "dQ = dS·K / √d and dK = dSᵀ·Q / √d.",
                blank("dQ", grad.queries, [i]),
                blank("dK", grad.keys, everyone),
            ),
        ]
        return "".join(steps)

    def _blank(self, name: str, values: Array, rows: Sequence[int]) -> str:
        """These words' rows of a matrix, to be filled in."""
        width, cells = values.shape[1], _written(values[list(rows)])
        columns = self._labels(range(WORDS)) if width == WORDS else range(width)
        cells = cells if self.is_key else [[""] * width] * len(rows)
        return _table(name, self._labels(rows), [""] if width == 1 else columns, cells, "blank")

    def _labels(self, places: Iterable[int]) -> list[str]:
        return [f"{i} {label(self.words[i])}" for i in places]


def _softmax_table(scores: Array, visible: Array) -> str:
    """exp(s), and exp(s) / sum for each sum that the sheet's rows have."""
    powers = np.exp(scores) * visible
    sums = dict(zip(powers.round(2).sum(axis=1).round(2), powers.sum(axis=1), strict=True))
    lines = {"exp(s)": np.exp(SCORES)}
    lines |= {f"÷ {written:.2f}": np.exp(SCORES) / sums[written] for written in sorted(sums)}
    return _table("s =", lines, SCORES, _written(np.array([*lines.values()])))


def _written(values: Array) -> list[list[str]]:
    decimals = 0 if np.allclose(values, values.round(), equal_nan=True) else 2
    return [["✕" if np.isnan(x) else f"{x:z.{decimals}f}" for x in row] for row in values]


def _step(title: str, text: str, *tables: str) -> str:
    return f"<section><p><b>{title}.</b> {text}</p><div>{''.join(tables)}</div></section>"


def _table(
    name: str,
    rows: Iterable[object],
    columns: Iterable[object],
    cells: list[list[str]],
    kind: str = "given",
) -> str:
    def heading(text: object) -> str:
        return f"<th><bdi>{literal(str(text))}</bdi></th>"

    lines = ["".join(map(heading, [name, *columns]))]
    for row, texts in zip(rows, cells, strict=True):
        lines.append(heading(row) + "".join(f"<td>{text}</td>" for text in texts))
    return f'<table class="{kind}">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'
