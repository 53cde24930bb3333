"""Plots of what `minirc.squad.statistics` measures."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator

from minirc.squad.statistics import ALPHABET_SIZE, Distribution, Statistics
from minirc.viz.figures import literal, new_figure


def plot_distributions(distributions: Sequence[Distribution]) -> Figure:
    """A histogram of each distribution, with its limit marked."""
    rows = math.ceil(len(distributions) / 2)
    figure = new_figure(10, 2.8 * rows)
    for place, distribution in enumerate(distributions, 1):
        _histogram(figure.add_subplot(rows, 2, place), distribution)
    return figure


def _histogram(axes: Axes, distribution: Distribution) -> None:
    summary = distribution.summary()
    # A few outliers must not squash the rest, so the last bar takes in all that lie beyond it.
    reach = math.ceil(1.3 * max(distribution.limit, summary["p99"]))
    width = math.ceil(reach / 60)
    values = np.minimum(list(distribution.counts), reach)
    edges = np.arange(0.5, reach + width, width).tolist()
    axes.hist(values, bins=edges, weights=list(distribution.counts.values()))
    axes.axvline(distribution.limit + 0.5, color="tab:red", linestyle="--")
    beyond = f" (last bar: up to {summary['max']:,})" if summary["max"] > reach else ""
    axes.set(
        title=f"{distribution.name}: limit {distribution.limit} keeps {summary['kept']:.2f}%",
        xlabel=distribution.unit + beyond,
        ylabel="count",
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def plot_characters(statistics: Statistics) -> Figure:
    """A bar for each of the commonest characters."""
    total = sum(count for _, count in statistics.characters)
    alphabet = statistics.characters[:ALPHABET_SIZE]
    figure = new_figure(10, 3.2)
    axes = figure.add_subplot()
    axes.bar(range(len(alphabet)), [100 * count / total for _, count in alphabet])
    axes.set_xticks(range(len(alphabet)), [_label(character) for character, _ in alphabet])
    for label in axes.get_xticklabels():
        label.set_rotation(90 if label.get_text().startswith("U+") else 0)
    share = statistics.alphabet_share()
    axes.set(
        title=f"the {len(alphabet)} commonest characters keep {share:.2f}%",
        ylabel="% of characters",
        xlim=(-1, len(alphabet)),
    )
    return figure


def _label(character: str) -> str:
    """The character, or its code point where the font would draw an empty box."""
    font = get_font(findfont(FontProperties()))
    drawable = character.isprintable() and font.get_char_index(ord(character))
    return literal(character) if drawable else f"U+{ord(character):04X}"
