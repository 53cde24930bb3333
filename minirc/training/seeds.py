"""Is the gap between two designs more than their seeds explain?

The same flags with another seed give another score. So runs that differ only in their seed are
one *group*, and the gap between two groups' means is set against the spread within them.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minirc.errors import InputError
from minirc.models.checkpoints import BEST, LATEST, Checkpoint
from minirc.training.history import run_folder

Design = dict[str, Any]


def design_of(source: str) -> Design:
    """All that decides a run's result, by the names of its flags. Empty if it is not a run's."""
    with suppress(InputError, KeyError):
        latest = Checkpoint.load(run_folder(source) / LATEST, arrays=False)
        record, settings = latest.training["record"], latest.training["settings"]
        design = latest.description["config"] | record.get("origin", {}) | settings
        design |= {role: Path(file).name for role, file in record["files"].items() if file}
        design["others"] = {
            "data": record["fingerprint"],
            "code": latest.description.get("changed_code", []),
            "steps": None if settings["minutes"] else latest.training["steps"],
            "checkpoint": LATEST if Path(source).name == LATEST else BEST,
        }
        return {k: value for k, value in design.items() if value is not None and k != "workers"}
    return {}


def grouped(designs: Sequence[Design]) -> list[list[int]]:
    """The runs' numbers, in groups. A seed counts only once in a group: a repeat is no evidence."""
    groups: list[list[int]] = []
    for number, design in enumerate(designs):
        for group in groups:
            is_alike = design and design | {"seed": 0} == designs[group[0]] | {"seed": 0}
            if is_alike and all(design["seed"] != designs[other]["seed"] for other in group):
                group.append(number)
                break
        else:
            groups.append([number])
    return groups


@dataclass(frozen=True)
class Gap:
    """One group's mean score minus another's, ± `margin`. That needs two seeds in each."""

    value: float
    margin: float | None


def gap(scores: Sequence[float], others: Sequence[float]) -> Gap:
    """Welch's 95% confidence interval, which lets the two groups have different spreads."""
    value = float(np.mean(scores) - np.mean(others))
    if min(len(scores), len(others)) < 2:
        return Gap(value, None)
    a, b = (np.var(group, ddof=1) / len(group) for group in (scores, others))  # of the two means
    if a + b == 0:
        return Gap(value, 0.0)
    freedom = (a + b) ** 2 / (a**2 / (len(scores) - 1) + b**2 / (len(others) - 1))
    return Gap(value, critical_t(freedom) * math.sqrt(a + b))


def critical_t(freedom: float) -> float:
    """Student's t is within ± this 95% of the time.

    With n degrees of freedom and t = √n·tan θ, the density of θ is proportional to cosⁿ⁻¹ θ.
    """
    edges = np.linspace(0, math.pi / 2, 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
