"""What finite differences say of the slope that autograd claims along one line."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

from minirc.checker.differences import STEPS, TOLERANCE, USUAL, Difference, Line

SHARP = 3e-3  # a measurement confirms a slope only if it is this sure: it would show a 1% error

Verdict = Literal["confirmed", "kink", "unresolved", "wrong"]


@dataclass(frozen=True)
class Slope:
    verdict: Verdict
    analytic: float
    numeric: float
    margin: float  # how far the truth may be from `numeric`
    at_kink: bool = False


@dataclass(frozen=True)
class Rung:
    """One difference, seen beside those from the next smaller and the next larger step."""

    own: Difference
    scatter: float  # how far they are from it, which shows both bending and rounding
    gap_stays: bool  # a curve's two slopes close in as the step shrinks; a kink's do not

    @property
    def margin(self) -> float:
        """If f is smooth, the slope is this close to the central difference."""
        return self.scatter + self.own.noise

    @property
    def reach(self) -> float:
        """Even if it is not, the slope is this close."""
        return self.scatter + self.own.hidden_noise + self.own.gap / 2

    @property
    def sharp(self) -> bool:
        smooth = self.own.straight or not self.gap_stays
        return smooth and self.margin < SHARP * abs(self.own.central)


def judge(line: Line) -> Slope:
    """Try the likeliest steps first. If none of them agrees, weigh the whole ladder."""
    at = cache(line.difference)
    usual = at(STEPS[USUAL])
    if max(abs(line.analytic), abs(usual.central)) <= usual.noise:  # is it 0, or merely small?
        largest = at(STEPS[0])
        if line.analytic == usual.size == largest.size == 0 and largest.noise < 1e-4:
            return Slope("confirmed", 0, 0, 0)  # nothing moves, as under a mask
        if abs(line.analytic) + abs(largest.central) + largest.gap <= 10 * largest.noise:
            return Slope("unresolved", line.analytic, largest.central, 10 * largest.noise)
    for d in (at(STEPS[rung]) for rung in (USUAL, 4, 3, 8)):
        allowed = line.tolerance + min(d.noise, TOLERANCE * line.norm)
        if abs(line.analytic - d.central) <= allowed and d.straight and d.noise < SHARP * line.norm:
            return Slope("confirmed", line.analytic, d.central, allowed)
    return _weigh(line, _ladder([at(step) for step in line.steps()]))


def _weigh(line: Line, ladder: list[Rung]) -> Slope:
    if not ladder:
        return Slope("unresolved", line.analytic, math.nan, math.inf)

    def allows(rung: Rung, margin: float) -> bool:
        return abs(line.analytic - rung.own.central) <= margin + line.tolerance

    def slope(verdict: Verdict, rung: Rung, margin: float) -> Slope:
        return Slope(verdict, line.analytic, rung.own.central, margin)

    # A rung counts if it is sharp, and no blunter than its neighbours.
    sharpest = [
        rung
        for i, rung in enumerate(ladder)
        if rung.sharp
        and all(rung.margin <= r.margin for r in ladder[max(i - 1, 0) : i + 2] if r.sharp)
    ]
    for rung in sharpest:
        if allows(rung, rung.margin):
            return slope("confirmed", rung, rung.margin)

    bounds = _tightest(ladder)
    if bounds.gap_stays and bounds.own.gap > 4 * bounds.own.hidden_noise:
        # There is no one derivative. Anything between the two slopes will do, and nothing else.
        verdict: Verdict = "kink" if allows(bounds, bounds.reach) else "wrong"
        return Slope(verdict, line.analytic, bounds.own.central, bounds.reach, at_kink=True)
    absorbed = bounds.own.size == 0 and not allows(bounds, bounds.reach)  # f rounds small steps off
    for rung in sharpest:
        if absorbed or abs(rung.own.central - bounds.own.central) <= bounds.reach + rung.margin:
            return slope("wrong", rung, rung.margin)
    return slope("unresolved" if allows(bounds, bounds.reach) else "wrong", bounds, bounds.reach)


def _ladder(differences: list[Difference]) -> list[Rung]:
    """The usable differences, from the smallest step up."""
    usable = sorted((d for d in differences if math.isfinite(d.size)), key=lambda d: d.step)
    ladder = []
    for i, own in enumerate(usable if len(usable) > 1 else []):
        near = usable[max(i - 1, 0) : i + 2]
        scatter = 2 * max(abs(own.central - other.central) for other in near)
        ladder.append(Rung(own, scatter, gap_stays=near[0].gap > own.gap / 2))
    return ladder


def _tightest(ladder: list[Rung]) -> Rung:
    """Climb while larger steps agree with smaller ones. Beyond that they see another landscape."""
    best = ladder[0]
    for rung in ladder[1:]:
        if abs(rung.own.central - best.own.central) > rung.reach + best.reach:
            break
        if rung.reach < best.reach:
            best = rung
    return best
