"""An attention map as a picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from minirc.autograd import Array, Tensor
from minirc.autograd.support.device import to_device
from minirc.nn.checks.arguments import check_shape
from minirc.viz.figures import literal, new_figure

MOST_LABELS = 120  # on one axis; beyond it, only some of the words are named


def heat_map(
    values: Tensor | ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    title: str = "",
    label: str = "weight",
) -> Figure:
    """A (rows, columns) matrix with a word at each row and column."""
    values = values.numpy() if isinstance(values, Tensor) else to_device(values, "cpu")
    check_shape("heat_map values", values, ("rows", len(rows)), ("columns", len(columns)))
    width, height = (0.2 * min(len(words), MOST_LABELS) for words in (columns, rows))
    figure = new_figure(max(5, 2.4 + width), max(2.6, 1.6 + height))
    axes = figure.subplots()
    image = shade(axes, values)
    for axis, words, rotation in ((axes.yaxis, rows, 0), (axes.xaxis, columns, 90)):
        places = range(0, len(words), -(-len(words) // MOST_LABELS))
        axis.set_ticks(places, [literal(words[i][:24]) for i in places], rotation=rotation, size=9)
    axes.set_title(literal(title), fontsize=11)
    figure.colorbar(image, label=literal(label), pad=0.01)
    return figure


def shade(axes: Axes, values: Array, least: float = 1e-12) -> AxesImage:
    """Red to blue if a value is negative. If none is, white to blue, for 0 to at `least`."""
    signed = bool((values < 0).any())
    limit = float(np.abs(values).max(initial=0 if signed else least))
    colours, lowest = ("RdBu", -limit) if signed else ("Blues", 0)
    return axes.imshow(values, colours, vmin=lowest, vmax=limit, aspect="auto")
