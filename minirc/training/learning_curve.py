"""The learning curve of a run."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from minirc.files.pictures import literal, new_figure, save_figure
from minirc.files.writing import PathLike
from minirc.training.trainer import Goal


def learning_curve(history: Sequence[Mapping[str, float]], goal: Goal, title: str = "") -> Figure:
    """The training loss and the held-out scores, from the rows of a run's metrics.jsonl."""
    figure = new_figure(8, 3) if goal.axis else new_figure(6, 3.4)
    panels = figure.subplots(1, 2 if goal.axis else 1, sharex=True, squeeze=False)[0]
    for key, label in {"loss": "training", **goal.curves}.items():
        steps, values = ([row[k] for row in history if key in row] for k in ("step", key))
        axes, size = (panels[0], 2) if key == "loss" else (panels[-1], 4)
        axes.plot(steps, values, "o-", label=label, markersize=size)
    panels[0].set(ylabel="loss (nats)", xlim=(0, None))
    if goal.axis:
        panels[0].set(ylabel="training loss", ylim=(0, None))
        panels[1].set(ylabel=goal.axis, ylim=(0, 102))
    panels[-1].legend()
    for axes in panels:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel="step")
        axes.grid(alpha=0.3)
    figure.suptitle(literal(title))
    return figure


def save_curve(
    history: Sequence[Mapping[str, float]], goal: Goal, title: str, path: PathLike
) -> None:
    save_figure(learning_curve(history, goal, title), path)
