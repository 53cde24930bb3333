"""Marking derive_personal's backward step by step, from the arrays that it computes on its way.

A step is right if the backward computes that step's gradient from its own gradient before it,
whether that one is right or not. So one mistake costs one step. Names and layout play no part.
"""

import linecache
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from minirc.autograd import Array
from minirc.course.crashes import Cause
from minirc.course.exercises.cases import Case
from minirc.course.exercises.isolation import returned_by

MOST_ARRAYS = 120  # that are kept of one backward
Faults = dict[int, tuple[Array | None, Array]]  # by link: what it gave, if known, and should give


@dataclass(frozen=True)
class Link:
    """One application of the chain rule: from h{y} to the h{u} in its `formula`."""

    formula: str
    y: int
    u: int
    adds: bool = False  # h{u} is used twice, and this share joins the gradient that it has


@dataclass(frozen=True, eq=False)
class Trial:
    """The function `mine` on one set of inputs. All the steps are marked from one run of it."""

    links: tuple[Link, ...]
    inputs: tuple[Array, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class StepCase(Case):
    """Marks one `link`, or with `wrt` the last step, from h0 to that argument."""

    trial: Trial
    link: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowingCase(Case):
    """The second gradient is Σᵢⱼ first·factor, which counts with the backward's own first one."""

    factors: tuple[Array, ...]  # each is as good as the others, when the first gradient is right

    def follows_in(self, gradients: list[Array]) -> bool:
        sums = ((gradients[0] * x).sum(axis=(1, 2)) for x in self.factors if gradients)
        return any(_same(gradients[1], wanted) for wanted in sums)


@lru_cache(maxsize=2)
class Chain:
    """Follows a backward from link to link, and finds its `faults`."""

    def __init__(self, trial: Trial, work: ModuleType) -> None:
        self.links, self.work = trial.links, work
        self.x, self.w, b = trial.inputs
        values = {"np": np, "h0": self.x @ self.w + b}
        for link in reversed(self.links):
            if not link.adds:
                values[f"h{link.y}"] = eval(link.formula, values)
        self.jacobians = [_jacobian(link, values) for link in self.links]
        self.grad = np.cos(np.arange(1, values["h0"].size + 1)).reshape(values["h0"].shape)
        seen = _watched(trial, work, self.grad)
        self.returned = _returned(trial, work, self.grad)
        given = [value for name, value in values.items() if name[0] == "h"]
        seen = [(a, line) for a, line in seen if not any(_same(a, h) for h in given)]
        self.seen = np.reshape([a for a, _ in seen], (-1, *self.grad.shape))
        self.lines = [0, *(line for _, line in seen)]  # by `_when`
        self.second_use = next(i for i, link in enumerate(self.links) if link.adds)
        # It may take several steps in one expression. We assume so only if that excuses more.
        self.grads, self.faults = min(map(self._followed, (False, True)), key=lambda x: len(x[1]))

    def _followed(self, may_skip: bool) -> tuple[list[Array], Faults]:
        """The backward's gradients, of which grads[i] goes into link i, and the wrong links."""
        grads, faults = self._confirmed([self.grad], may_skip), Faults()
        while (lost := len(grads)) <= len(self.links) + 1:
            full = self._continued(grads)
            i, resumed = self._resumed(full, lost, may_skip)
            faults |= {k: (None, full[k + 1]) for k in range(lost - 1, i)}
            if not resumed:
                break
            faults[i - 1], grads = (resumed[i], full[i]), resumed
        return grads, faults

    def _continued(self, grads: Sequence[Array]) -> list[Array]:
        """With those that the chain rule gives from there on. The last, h0's, comes twice."""
        grads = list(grads)
        for i in range(len(grads) - 1, len(self.links)):
            source = grads[1] if self.links[i].adds else grads[i]  # only h4 has two inputs
            share = np.tensordot(self.jacobians[i], source)
            grads.append(grads[i] + share if self.links[i].adds else share)
        return [*grads, grads[-1]]

    def _confirmed(self, grads: Sequence[Array], may_skip: bool) -> list[Array]:
        """Continued as far as the backward is seen to go along."""
        full, start, reached = self._continued(grads), self._when(grads[-1]), len(grads)
        for i in range(len(grads), len(full) - 1):
            is_added = i == self.second_use == reached and self._is_added(full[i])
            if is_added or self._when(full[i]) > start:
                reached = i + 1
            elif not may_skip:
                break
        is_whole = (may_skip or reached == len(full) - 1) and self.right_from(full[-1])
        return full if is_whole else full[:reached]

    def _is_added(self, grad: Array) -> bool:
        """A gradient that another joins may exist only as the difference of two arrays."""
        for sign in (1, -1):
            errors = abs(self.seen[:, None] + sign * self.seen - grad).max(axis=(2, 3))
            if np.tril(errors < 1e-6 * abs(grad).max(), -1).any():  # the sum is the later one
                return True
        return False

    def _resumed(self, full: list[Array], lost: int, may_skip: bool) -> tuple[int, list[Array]]:
        """The first link from which the backward goes on rightly, with a gradient of its own."""
        line = self.line_of(full[lost - 1]) if lost > 1 else 0
        for i in range(lost - 1, len(self.links) + 1):
            # The last right gradient may be only a part of its line, as in 2 * (the right one).
            pairs = zip(self.seen[::-1], self.lines[::-1], strict=False)
            starts = [a for a, where in pairs if i >= lost or where == line]
            if i == self.second_use >= lost and self._when(share := full[i + 1] - full[i]):
                starts += list(self.seen[::-1] - share)
            runs = (self._confirmed([*full[:i], a], may_skip) for a in starts)
            if len(best := max(runs, key=len, default=[])) > i + 1:
                return i, best
        return len(self.links), []

    def right_from(self, g0: Array) -> set[str]:
        """The arguments whose returned gradient follows from this one of h0."""
        wanted = {"x": g0 @ self.w.T, "w": self.x.T @ g0, "b": g0.sum(axis=0)}
        pairs = zip(wanted, self.returned, strict=False)
        return {name for name, got in pairs if _same(got, wanted[name])}

    def _when(self, array: Array) -> int:
        """This array's place among the backward's, from 1, or 0 if it is none of them."""
        [found] = np.nonzero(abs(self.seen - array).max(axis=(1, 2)) < 1e-6 * abs(array).max())
        return int(found[0]) + 1 if found.size else 0

    def line_of(self, array: Array) -> int:
        return self.lines[self._when(array)]

    def is_begun(self, link: int) -> bool:
        """Whether the backward has any line for this link, as far as can be told."""
        if link < len(self.grads) - 1:
            return True
        last = self.line_of(self.grads[-1]) if link else 0
        return link == len(self.grads) - 1 and any(line > last for line in self.lines)

    def hint(self, index: int) -> tuple[list[str], Cause]:
        link, (got, wanted) = self.links[index], self.faults[index]
        lines = [f"The step from h{link.y} back to h{link.u} is wrong: h{link.y} = {link.formula}"]
        if got is not None and not link.adds and (line := self.line_of(got)):
            text = linecache.getline(str(self.work.__file__), line)
            lines.append(f"In line {line}: {text.strip()}")
        if link.adds:
            advice = f"h{link.u} gets two gradients. Check the one from h{link.y}, and add both."
            return lines, Cause("a value that is used twice", advice)
        if got is not None:
            factor = (got * wanted).sum() / (wanted * wanted).sum()
            if _same(got, -wanted):
                return lines, Cause("flipped sign", "Look at each minus in the derivative.")
            if _same(got, factor * wanted):
                advice = f"The result is {factor:.4g} times the right one. Follow the constant."
                return lines, Cause("constant factor", advice)
            if _same(got * self.grads[index], wanted):
                advice = f"Multiply by the gradient of h{link.y}."
                return lines, Cause("upstream gradient left out", advice)
        if "axis" in link.formula:
            advice = f"An entry of h{link.u} reaches other entries of its row. Sum over them."
            return lines, Cause("wrong derivative of a row", advice)
        advice = f"Differentiate by h{link.u} alone, and multiply by the gradient of h{link.y}."
        return lines, Cause("wrong derivative", advice)


def _jacobian(link: Link, values: dict[str, Any]) -> Array:
    """By the complex step, f'(u) = Im f(u + ih) / h, which has no rounding error to speak of."""
    u = values[f"h{link.u}"]
    nudges = 1e-20j * np.eye(u.size).reshape(-1, *u.shape)
    slopes = [eval(link.formula, values | {f"h{link.u}": u + nudge}).imag for nudge in nudges]
    return np.reshape(slopes, u.shape * 2) / 1e-20


def _same(got: Any, wanted: Array) -> bool:
    if not (isinstance(got, np.ndarray) and got.dtype.kind == "f" and got.size == wanted.size):
        return False
    return bool(abs(got.ravel() - wanted.ravel()).max() < 1e-6 * abs(wanted).max())


def _watched(trial: Trial, work: ModuleType, grad: Array) -> list[tuple[Array, int]]:
    """Each array of grad's shape that the backward uses, with its line."""
    seen: dict[bytes, tuple[Array, int]] = {}

    def note(x: Any) -> Any:
        is_like_grad = isinstance(x, np.ndarray) and (x.shape, x.dtype) == (grad.shape, grad.dtype)
        if is_like_grad and len(seen) < MOST_ARRAYS:
            stack = traceback.walk_stack(sys._getframe())
            line = next((line for frame, line in stack if frame.f_globals is vars(work)), 1)
            seen.setdefault(x.tobytes(), (np.array(x), line))
        return np.asarray(x) if isinstance(x, Noting) else x

    class Noting(np.ndarray):
        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
            if "out" in options:
                options["out"] = tuple(map(np.asarray, options["out"]))
            result = note(getattr(ufunc, method)(*map(note, inputs), **options))
            return result.view(Noting) if isinstance(result, np.ndarray) else result

    with suppress(Exception):  # the steps before a crash count; gradcheck explains the crash
        _, backward = work.mine.forward(*(x.copy().view(Noting) for x in trial.inputs))
        seen.clear()
        returned_by(backward, grad.copy().view(Noting), work)
    return list(seen.values())


def _returned(trial: Trial, work: ModuleType, grad: Array) -> list[Any]:
    """From plain arrays, so that watching cannot make a right answer wrong."""
    with suppress(Exception):
        _, backward = work.mine.forward(*(x.copy() for x in trial.inputs))
        return returned_by(backward, grad.copy(), work)
    return []
