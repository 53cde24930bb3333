"""The numbers behind a wrong slope: the true gradient of some entries, the worst among them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minirc.autograd.support.device import Array
from minirc.autograd.tensor import Tensor
from minirc.checker.compare import MOST_ENTRIES, Comparison, measure, only
from minirc.checker.differences import STEPS, TOLERANCE, USUAL, Line
from minirc.checker.results import GradcheckError
from minirc.checker.subject import holding
from minirc.checker.trace import Trace


class Evidence:
    """`numeric` and `margin` have the shape of the input, with NaN where we did not measure."""

    def __init__(self, comparison: Comparison) -> None:
        assert comparison.wrong is not None
        line, self.slope = comparison.wrong
        self.comparison, self.trace, self.leaf = comparison, comparison.trace, line.leaf
        self.analytic, self.scale = comparison.grads[self.leaf], comparison.scale(self.leaf)
        self.numeric, self.margin = (np.full(self.leaf.shape, np.nan) for _ in range(2))
        for index in self._sample(line.direction):
            if self.scale[index]:
                numeric, margin = measured(self.entry(index))
                self.numeric[index] = numeric / self.scale[index]
                self.margin[index] = margin / self.scale[index]
        self.known = np.isfinite(self.numeric)
        self.wrong = self.misses(self.analytic)

    def entry(self, index: tuple[int, ...]) -> Line:
        return self.comparison.line(self.leaf, only(self.scale, index))

    def misses(self, gradient: Array) -> Array:
        """The measured entries at which `gradient` is not the true one."""
        allowed = self.margin + TOLERANCE * abs(self.numeric)
        return np.asarray(self.known & ~(abs(gradient - self.numeric) <= allowed))

    def fits(self, gradient: Array) -> bool:
        return gradient.shape == self.leaf.shape and not self.misses(gradient).any()

    def worst(self) -> tuple[int, ...]:
        errors = np.where(self.wrong, abs(self.analytic - self.numeric), -1)
        return unravel(errors.argmax(), errors.shape)

    @contextmanager
    def elsewhere(self, x: Tensor, value: Array) -> Iterator[Comparison]:
        """The same function, with `value` for its input `x`. Nothing has been measured yet."""
        with holding(x, value):
            yield Comparison(Trace(self.trace.subject, self.trace.rng))

    def error(self, summary: str) -> GradcheckError:
        error = GradcheckError(summary, input=self.trace.subject.leaves[self.leaf])
        if self.wrong.any():
            error.index = index = self.worst()
            error.analytic, error.numeric = float(self.analytic[index]), float(self.numeric[index])
            error.notes = (f"Wrong at {self.wrong.sum()} of {self.known.sum()} entries measured.",)
        else:
            error.analytic, error.numeric = self.slope.analytic, self.slope.numeric
        return error

    def _sample(self, direction: Array) -> list[tuple[int, ...]]:
        """All entries, or of many: a wrong one, some of its row, the largest, and a few more."""
        shape, size = self.leaf.shape, self.leaf.size
        if size <= MOST_ENTRIES:
            return list(np.ndindex(shape))
        culprit = self._bisect(direction)
        row = culprit - culprit % shape[-1] + np.arange(min(shape[-1], 6))
        largest = np.argpartition(-abs(self.analytic).ravel(), 6)[:6]
        chosen = {culprit, *row, *largest, *self.trace.rng.integers(size, size=8)}
        return [unravel(i, shape) for i in sorted(chosen)]

    def _bisect(self, direction: Array) -> int:
        """Find a wrong entry among a million in twenty steps, by following the worse half."""

        def error(entries: Array) -> float:
            part = np.zeros(direction.shape)
            part.flat[entries] = direction.flat[entries]
            line = self.comparison.line(self.leaf, part)
            numeric, margin = measured(line)
            return abs(line.analytic - numeric) - margin

        entries = np.flatnonzero(direction)
        while len(entries) > 1:
            entries = max(np.array_split(entries, 2), key=error)
        return int(entries[0])


def measured(line: Line) -> tuple[float, float]:
    """The true slope along `line`, and its margin. Two steps that agree spare us the ladder."""
    first, second = line.difference(STEPS[USUAL]), line.difference(STEPS[USUAL - 1])
    margin = 2 * abs(first.central - second.central) + first.noise
    if first.straight and margin < TOLERANCE * abs(first.central):
        return first.central, margin
    slope = measure(line)
    return slope.numeric, slope.margin + abs(line.analytic - slope.analytic)


def unravel(position: int | np.integer, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(position, shape))
