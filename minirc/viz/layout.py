"""Where to put the boxes of a graph so that its arrows run downwards and miss them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from statistics import mean

Point = tuple[float, int]  # across, and the row counted upwards
BEND_WIDTH = 0.2  # of a box


def lay_out(
    inputs: Mapping[Hashable, Sequence[Hashable]],
) -> tuple[dict[Hashable, Point], list[list[Point]]]:
    """A place for each box, and each arrow's path. `inputs` lists every box before its inputs."""
    row_of = dict.fromkeys(inputs, 0)
    for box, sources in inputs.items():
        for source in sources:
            row_of[source] = max(row_of[source], row_of[box] + 1)

    # A long arrow gets a narrow, unseen box in each row that it passes, which keeps its way clear.
    paths: list[list[Hashable]] = []
    below: dict[Hashable, list[Hashable]] = defaultdict(list)
    for box, sources in inputs.items():
        for source in dict.fromkeys(sources):
            bends = {(source, row): row for row in range(row_of[box] + 1, row_of[source])}
            row_of.update(bends.items())
            paths.append([box, *bends, source])
            for lower, upper in pairwise(paths[-1]):
                below[upper].append(lower)

    across: dict[Hashable, float] = {}
    for row in range(max(row_of.values()) + 1):
        wishes = {
            box: mean(across[lower] for lower in lowers)
            for box, lowers in below.items()
            if row_of[box] == row
        } or {next(iter(inputs)): 0.0}
        across |= _spread(wishes, {box: 1 if box in inputs else BEND_WIDTH for box in wishes})
    places = {box: (across[box], row) for box, row in row_of.items()}
    return {box: places[box] for box in inputs}, [[places[box] for box in p] for p in paths]


def _spread(wishes: dict[Hashable, float], widths: dict[Hashable, float]) -> dict[Hashable, float]:
    """Put one row's boxes as near their wishes as they can be without touching."""
    across, edge = {}, -float("inf")
    for box in sorted(wishes, key=wishes.__getitem__):
        across[box] = max(wishes[box], edge + widths[box] / 2)
        edge = across[box] + widths[box] / 2
    drift = mean(across[box] - wishes[box] for box in wishes)
    return {box: x - drift for box, x in across.items()}
