"""Autograd against finite differences, entry by entry or along a few random directions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from minirc.autograd.support.device import Array
from minirc.autograd.tensor import Tensor
from minirc.checker.differences import Line, length
from minirc.checker.slopes import Slope, judge
from minirc.checker.trace import Trace

MOST_ENTRIES = 100  # up to here we move each entry alone, which takes two runs of f for each


class Comparison:
    """Measures slopes until one is wrong. Then `wrong` holds it, and the line that it is on.

    Entries at or below `lowest` are taken for the filling of a mask, and stay where they are.
    """

    def __init__(self, trace: Trace, lowest: float = -np.inf) -> None:
        self.trace, self.lowest = trace, lowest
        self.grads = trace.gradients(trace.upstream)
        self.slopes: list[Slope] = []
        self.flat = set(self.grads)  # the leaves whose slopes are all 0 so far
        self.wrong: tuple[Line, Slope] | None = None

    def run(self, most_entries: int = MOST_ENTRIES) -> None:
        one_by_one = sum(leaf.size for leaf in self.grads) <= most_entries
        for leaf in self.grads:
            for direction in self._entries(leaf) if one_by_one else self._directions(leaf):
                if direction.any() and not self.wrong:
                    self.record(self.line(leaf, direction))

    def run_ties(self) -> None:
        """Move all entries alike. Tied ones then show their total, and kinks cannot cancel."""
        upstream = abs(self.trace.upstream)
        for leaf, grad in self.trace.gradients(upstream).items():
            self.record(Line(self.trace, leaf, np.sign(self.scale(leaf)), upstream, grad))

    def record(self, line: Line) -> None:
        self.slopes.append(slope := measure(line))
        if slope.verdict != "unresolved" and (slope.numeric or slope.at_kink):
            self.flat.discard(line.leaf)
        if slope.verdict == "wrong" and not self.wrong:
            self.wrong = line, slope

    def count(self, verdict: str) -> int:
        return sum(slope.verdict == verdict for slope in self.slopes)

    def line(self, leaf: Tensor, direction: Array) -> Line:
        return Line(self.trace, leaf, direction, self.trace.upstream, self.grads[leaf])

    def scale(self, leaf: Tensor) -> Array:
        """How far a step of 1 takes each entry: further for large ones, nowhere for -inf."""
        x = self.trace.values[leaf]
        movable = (x > self.lowest) & np.isfinite(x) & np.isfinite(self.grads[leaf])
        return np.where(movable, np.maximum(abs(x), 1), 0)

    def _entries(self, leaf: Tensor) -> Iterator[Array]:
        scale = self.scale(leaf)
        for index in np.ndindex(leaf.shape):
            yield only(scale, index)

    def _directions(self, leaf: Tensor) -> Iterator[Array]:
        """An error in any one entry shows in the slope along a direction that moves them all."""
        scale, size = self.scale(leaf), abs(self.grads[leaf])
        yield self.trace.draw(leaf.shape) * scale
        # Except that large gradients can drown small ones, so those get a direction of their own.
        small = size < 3e-4 * length(size)
        yield self.trace.draw(leaf.shape) * scale * small


def measure(line: Line) -> Slope:
    slope, trace = judge(line), line.trace
    if slope.verdict == "unresolved" and 0 < line.moved.sum() < trace.live.sum():
        # Outputs that this line never moves bring only noise. Look again without them.
        upstream = line.upstream * line.moved
        grad = trace.gradients(upstream)[line.leaf]
        line = Line(trace, line.leaf, line.direction, upstream, grad)
        slope = judge(line)
    if slope.verdict == "wrong" and _backward_has_rounded(line, slope):
        return replace(slope, verdict="unresolved", margin=np.inf)
    if slope.verdict == "wrong" and slope.at_kink and _several_kinks_meet(line):
        return replace(slope, verdict="kink")
    return slope


def _backward_has_rounded(line: Line, slope: Slope) -> bool:
    """A backward that takes ½ - (½ - tiny) is off by a last digit of ½, and moves in stairs."""
    size = abs(line.upstream[line.moved]).sum() * abs(line.direction).max()
    return (
        abs(slope.analytic - slope.numeric) <= 4 * line.trace.epsilon * size
        and line.analytic_at(1e-9 * line.direction) == line.analytic
    )


def _several_kinks_meet(line: Line) -> bool:
    """As in relu(xW)v at x = 0. The slopes to the left and right then bound nothing.

    It shows in three or more different slopes all round the point. We settle for one near those.
    """
    shifts = (1e-9 * line.trace.nudge(line.leaf) for _ in range(12))
    around = np.sort([line.analytic_at(shift) for shift in shifts])
    jumps = np.diff(around) > 1e-3 * abs(around).max()
    return bool(jumps.sum() >= 2 and abs(line.analytic - around.mean()) < 5 * np.ptp(around))


def only(array: Array, index: tuple[int, ...]) -> Array:
    """`array` with zeros everywhere but at `index`."""
    result = np.zeros(array.shape)
    result[index] = array[index]
    return result
