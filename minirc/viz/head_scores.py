"""A number for every head of a model, as a grid with a row for each layer."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from minirc.autograd import Array
from minirc.nn.checks.arguments import check_shape
from minirc.viz.figures import literal, new_figure
from minirc.viz.heat_map import shade

LABELLED = 0.15  # a cell shows its number if that is at least this share of the scale


def score_grids(grids: Mapping[str, Array], title: str = "") -> Figure:
    """Each (layers, heads) array under its name. Weights get a scale from 0 to 1."""
    for name, grid in grids.items():
        check_shape(f"the grid {name!r}", grid, ("layers", None), ("heads", None))
    layers, heads = np.max([grid.shape for grid in grids.values()], axis=0)
    figure = new_figure(len(grids) * max(3.6, 1.5 + 0.36 * heads), max(2.8, 1.4 + 0.3 * layers))
    panels = figure.subplots(1, len(grids), squeeze=False)[0]
    for axes, (name, grid) in zip(panels, grids.items(), strict=True):
        image = shade(axes, grid, least=1)
        _, limit = image.get_clim()
        for layer, head in np.argwhere(np.abs(grid) >= LABELLED * limit):
            value = grid[layer, head]
            ink = "white" if abs(value) > 0.6 * limit else "black"
            axes.text(head, layer, f"{value:.2f}", color=ink, size=7.5, ha="center", va="center")
        axes.set(
            xticks=range(grid.shape[1]), yticks=range(len(grid)), xlabel="head", ylabel="layer"
        )
        axes.set_title(literal(name.replace("_", " ")), fontsize=11)
        figure.colorbar(image, pad=0.02)
    figure.suptitle(literal(title))
    return figure
