"""The figure of `minirc compare`: scores, gains, learning curves and kinds of question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from minirc.squad.comparison import METRICS, Comparison, Estimate
from minirc.training.history import History
from minirc.viz.figures import literal, new_figure

LONGEST_NAME = 54  # characters; of a longer one, the middle is left out
MARKERS = "osD^vPX"

Runs = Sequence[tuple[float, History]]  # of one group: the score and the history of each seed


def plot_comparison(
    comparison: Comparison | None, names: Sequence[str], groups: Sequence[Runs]
) -> Figure:
    """One colour and marker for each group. Language models have no `comparison` of questions."""
    rows: list[Any] = [["scores", "gains"], ["kinds", "kinds"]] if comparison else []
    if any(history for runs in groups for _, history in runs):
        rows.insert(len(rows) // 2, ["loss", "held out"])
    if not comparison or max(map(len, groups)) > 1:
        rows.insert(0, ["seeds", "seeds"])
    figure = new_figure(10, 2.9 * len(rows) + 0.4 + 0.13 * len(names))
    panels = figure.subplot_mosaic(rows)

    if comparison:
        _questions(panels, comparison)
        note = "The intervals come from resampling passages. They do not cover training's seed."
        figure.supxlabel(note, fontsize=9, color="0.35")
    if "seeds" in panels:
        _seeds(panels["seeds"], groups)
        panels["seeds"].set(ylabel="F1" if comparison else "bits per byte (less is better)")
    if "loss" in panels:
        _curves(panels["loss"], groups, "loss")
        panels["loss"].set(title="Training loss")
        _curves(panels["held out"], groups, "f1" if comparison else "held_out_loss")
        title, unit = (
            ("F1 on each run's own held-out questions", "%")
            if comparison
            else ("Held-out loss, on each run's own tokens", "nats per token")
        )
        panels["held out"].set(title=title, ylabel=unit, xlim=panels["loss"].get_xlim())

    for axes in panels.values():
        axes.grid(axis="y", alpha=0.3)
    handles = [Line2D([], [], **_style(run)) for run in range(len(names))]
    labels = [literal(_shortened(name)) for name in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    return figure


def _questions(panels: dict[Any, Axes], comparison: Comparison) -> None:
    metrics, systems = list(METRICS.values()), comparison.systems
    _dots(panels["scores"], metrics, [system.overall for system in systems])
    panels["scores"].set(title="Scores, with 95% intervals", ylabel="%")
    _dots(panels["gains"], metrics, [system.gains for system in systems])
    panels["gains"].axhline(0, color="C0", linewidth=1)
    panels["gains"].set(title="Gain over the first, with paired 95% intervals", ylabel="points")
    kinds = [f"{word}\n{count:,}" for word, count in comparison.kinds.items()]
    _dots(panels["kinds"], kinds, [system.f1_by_kind for system in systems])
    panels["kinds"].set(title="F1 by question word, with the number of questions", ylabel="%")


def _seeds(axes: Axes, groups: Sequence[Runs]) -> None:
    for number, runs in enumerate(groups):
        scores, style = [score for score, _ in runs], _style(number)
        axes.plot(number + np.linspace(-0.2, 0.2, len(runs) + 2)[1:-1], scores, ls="", **style)
        axes.hlines(np.mean(scores), number - 0.25, number + 0.25, color=style["color"])
    axes.set_xticks(range(len(groups)), [str(number + 1) for number in range(len(groups))])
    axes.set(title="Each seed's score, and their mean", xlim=(-0.5, len(groups) - 0.5))


def _dots(axes: Axes, groups: Sequence[str], runs: Sequence[dict[str, Estimate]]) -> None:
    """In each group, the runs' estimates side by side."""
    shifts = np.linspace(-0.45, 0.45, len(runs) + 2)[1:-1]
    for run, (estimates, shift) in enumerate(zip(runs, shifts, strict=True)):
        for place, estimate in enumerate(estimates.values()):
            axes.plot(place + shift, estimate.value, markersize=5, **_style(run))
            if estimate.interval:
                axes.vlines(place + shift, *estimate.interval, color=_style(run)["color"])
    for place in range(1, len(groups)):
        axes.axvline(place - 0.5, color="0.8", linewidth=0.8)
    axes.set_xticks(range(len(groups)), groups)
    axes.tick_params(axis="x", length=0)
    axes.set_xlim(-0.5, len(groups) - 0.5)


def _curves(axes: Axes, groups: Sequence[Runs], key: str) -> None:
    """Against time and not steps, as one run's step may be far more work than another's."""
    for number, runs in enumerate(groups):
        for _, history in runs:
            rows, style = [row for row in history if key in row], _style(number)
            minutes, values = [row["seconds"] / 60 for row in rows], [row[key] for row in rows]
            marked = [-1] * bool(rows) if key == "loss" else None
            axes.plot(minutes, values, markersize=4, markevery=marked, linewidth=1.2, **style)
    axes.set(xlabel="minutes of training", xlim=(0, None))


def _style(run: int) -> dict[str, Any]:
    return {"color": f"C{run % 10}", "marker": MARKERS[run % len(MARKERS)]}


def _shortened(name: str) -> str:
    name = name.replace("\n", " ")
    return name if len(name) <= LONGEST_NAME else name[:10] + "…" + name[11 - LONGEST_NAME :]
