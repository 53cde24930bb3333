"""The tables that `minirc compare` prints: one on the choice of passages, and one on the seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minirc.models.fields import flag
from minirc.squad.comparison import FEWEST, METRICS, Comparison, Estimate
from minirc.training import seeds
from minirc.training.history import History

VERDICTS = {True: "yes", False: "no", None: "too few passages"}


@dataclass
class Entry:
    """One RUN argument. `model` is None for a file of predictions."""

    name: str
    model: Any
    design: seeds.Design
    history: History
    score: float = 0.0


Group = list[Entry]


def label(group: Group, first: Group) -> str:
    """The flags in which a group differs from the first."""
    own, other = group[0].design, first[0].design
    if not (own and other):
        return ""
    names = [name for name in other | own if own.get(name) != other.get(name) and name != "seed"]
    words = [f"{flag(name)} {own.get(name, 'left out')}" for name in names if name != "others"]
    if not words and "others" in names:
        words = [f"other {k}" for k, value in own["others"].items() if value != other["others"][k]]
    return " ".join(words)


def print_passages(comparison: Comparison, unit: str) -> None:
    systems, others = comparison.systems, comparison.systems[1:]
    rows = [["", "questions", *(f"{unit} {number + 1}" for number in range(len(systems)))]]
    for metric, title in METRICS.items():
        gains = [system.gains[metric] for system in others]
        rows += [
            [title, f"{comparison.questions:,}", *(_cell(s.overall[metric]) for s in systems)],
            [f"  gain over {unit} 1", "", "", *(_cell(gain, "+") for gain in gains)],
            ["  beyond chance?", "", "", *(VERDICTS[gain.beyond_chance] for gain in gains)],
        ]
    for word, count in comparison.kinds.items():
        rows.append([f"F1, {word}", f"{count:,}", *(_cell(s.f1_by_kind[word]) for s in systems)])
    _print_table(rows)
    print(
        "In brackets are 95% confidence intervals, from resampling passages.\n"
        f"A row needs {FEWEST} passages to get one, and the file has {comparison.passages:,}.\n"
        "A gain is beyond chance if its interval leaves out 0. That covers only the chance in the\n"
        "choice of passages. The next table covers the seeds."
    )


def _cell(estimate: Estimate, sign: str = "") -> str:
    ends = ", ".join(f"{end:{sign}.1f}" for end in estimate.interval or ())
    return f"{estimate.value:{sign}.1f}" + (f" ({ends})" if ends else "")


def print_seeds(groups: Sequence[Group], unit: str, score: str, sign: int, digits: int) -> None:
    """`sign` is 1 if more of the `score` is better, and -1 if less is."""
    rows = [["", "seeds", "parameters", "minutes", score, "spread", f"gap to {unit} 1", "verdict"]]
    first = [entry.score for entry in groups[0]]
    for number, group in enumerate(groups, 1):
        scores, model = [entry.score for entry in group], group[0].model
        size = f"{sum(p.size for p in model.model.parameters()):,}" if model else ""
        times = [entry.history[-1]["seconds"] / 60 for entry in group if entry.history]
        row = [f"{unit} {number}", str(len(group)), size, f"{np.mean(times):.1f}" if times else ""]
        row.append(f"{np.mean(scores):.{digits}f}")
        row.append(f"{np.std(scores, ddof=1):.{digits}f}" if len(group) > 1 else "")
        rows.append(
            row + (_judged(seeds.gap(scores, first), sign, digits) if number > 1 else ["", ""])
        )
    _print_table(rows)
    print(
        f"{'More' if sign > 0 else 'Less'} is better. The spread is the standard deviation among "
        "the seeds. After ± is the gap's\n95% confidence interval: a smaller gap may be the seeds' "
        "doing, which does not show that the two\nare equal. Train each design with --seed 0, 1 "
        "and 2, or more for a narrower interval."
    )


def _judged(gap: seeds.Gap, sign: int, digits: int) -> list[str]:
    if gap.margin is None:
        return [f"{gap.value:+.{digits}f}", "too few seeds to tell"]
    verdict = "better" if sign * gap.value > 0 else "worse"
    return [
        f"{gap.value:+.{digits}f} ± {gap.margin:.{digits}f}",
        verdict if abs(gap.value) > gap.margin else "seeds could explain it",
    ]


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        print("   ".join([name.ljust(widths[0]), *padded]).rstrip())
    print()
