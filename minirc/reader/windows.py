"""Reading a passage of any length with a model that takes only so many tokens at a time."""

from collections.abc import Sequence

import numpy as np

from minirc.autograd import Array


def split_windows(length: int, size: int) -> list[slice]:
    """Windows of `size` tokens that cover `length`, and overlap by a quarter or more."""
    if length <= size:
        return [slice(0, length)]
    starts = [*range(0, length - size, size - size // 4), length - size]
    return [slice(start, start + size) for start in starts]


def join_windows(windows: Sequence[slice], logits: Sequence[Array]) -> Array:
    """One (2, length) array from each window's own.

    Where two windows overlap, a token takes its logits from the one in which it is further from
    the edge, since that one has seen more of its surroundings.
    """
    seams = [(windows[i].stop + windows[i + 1].start) // 2 for i in range(len(windows) - 1)]
    edges = [0, *seams, windows[-1].stop]
    pieces = [
        logits[i][:, edges[i] - window.start : edges[i + 1] - window.start]
        for i, window in enumerate(windows)
    ]
    return np.concatenate(pieces, axis=1)
