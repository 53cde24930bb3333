"""A quick test for copies of one primitive: a single slope, with all inputs moving at once."""

from collections.abc import Callable
from copy import deepcopy
from time import monotonic
from typing import Any

import numpy as np

from minirc.autograd import Array, Primitive, Tensor
from minirc.checker.differences import length
from minirc.checker.source import Source
from minirc.checker.subject import bookmark_randomness

STEP = 1e-5


class OutOfTime(BaseException):
    """Not an Exception, which would count as the failure of just one copy."""


class Trial:
    """The loss Σ upstream·forward(inputs), and its true `slope` along one random direction."""

    def __init__(self, source: Source, inputs: list[Tensor], options: Any, deadline: float) -> None:
        self.source, self.inputs, self.options, self.deadline = source, inputs, options, deadline
        self.rng, self.rewind = np.random.default_rng(0), bookmark_randomness()
        self.direction = [self.like(x.data) * x.requires_grad for x in inputs]
        y = self.run(source.copy({}))
        self.upstream = self.rng.normal(size=y.shape) * (y.data != -np.inf)
        self.centre = self.loss(y)
        self.noise = 1e-14 / STEP * length(np.where(self.upstream, y.data, 0))
        self.slope = self.slope_of(lambda step: self.run(source.copy({}), step))

    def like(self, x: Array) -> Array:
        """Random numbers of the size of those in `x`, and 0 where it holds a mask's filling."""
        sizes = abs(x[real := abs(x) < 1e15])
        return np.asarray(
            self.rng.normal(size=x.shape) * real * (sizes.mean() if sizes.any() else 1)
        )

    def run(self, forward: Callable[..., Any], step: float = 0) -> Tensor:
        if monotonic() > self.deadline:
            raise OutOfTime
        self.rewind()
        pairs = zip(self.inputs, self.direction, strict=True)
        moved = [Tensor(x.data + step * way, x.requires_grad) for x, way in pairs]
        return Primitive(forward)(*moved, **deepcopy(self.options))

    def loss(self, y: Tensor) -> float:
        return float((self.upstream * y.data).sum(where=self.upstream != 0))

    def slope_of(self, run: Callable[[float], Tensor]) -> float:
        return (self.loss(run(STEP)) - self.loss(run(-STEP))) / (2 * STEP)

    def claimed(self, y: Any) -> float:
        """The slope according to the backward of `y`. NaN if that raises, with `crash` set."""
        try:
            pairs = zip(y.node.gradients(self.upstream.copy()), self.direction, strict=True)
            return sum(float(np.vdot(grad, way)) for grad, way in pairs if grad is not None)
        except Exception as crash:
            self.crash = crash
            return np.nan

    def close(self, a: float, b: float) -> bool:
        return abs(a - b) <= 1e-7 * abs(b) + self.noise

    def shows(self, slope: float) -> bool:
        return abs(slope) > 1e3 * self.noise

    def allows(self, forward: Callable[..., Any], must_run: bool) -> bool:
        """Whether this copy has the same forward and a right backward, if that runs here at all."""
        claimed = self.claimed(y := self.run(forward))
        is_right = self.close(claimed, self.slope) or (np.isnan(claimed) and not must_run)
        return is_right and self.loss(y) == self.centre
