"""Reading a passage of any length with a model that takes only so many tokens at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from minirc.autograd import Array
from minirc.squad import Tokens


@dataclass(frozen=True)
class Window:
    """One input of a model. The logits at `inside` are those of the passage's tokens `part`."""

    input: Any
    part: slice
    inside: slice


@dataclass(frozen=True)
class Passage:
    """A context made ready for one question: its tokens, and the windows that cover them."""

    context: str
    tokens: Tokens
    windows: list[Window]

    @property
    def parts(self) -> list[slice]:
        return [window.part for window in self.windows]


def split_windows(length: int, size: int) -> list[slice]:
    """Windows of `size` tokens that cover `length`, and overlap by a quarter or more."""
    if length <= size:
        return [slice(0, length)]
    starts = [*range(0, length - size, size - size // 4), length - size]
    return [slice(start, start + size) for start in starts]


def shares(windows: Sequence[slice]) -> list[slice]:
    """The tokens that take their logits from each window.

    Where two windows overlap, a token goes to the one in which it is further from the edge, since
    that one has seen more of its surroundings.
    """
    seams = [(left.stop + right.start) // 2 for left, right in pairwise(windows)]
    return [slice(*edges) for edges in pairwise([0, *seams, windows[-1].stop])]


def join_windows(windows: Sequence[slice], logits: Sequence[Array]) -> Array:
    """One (2, length) array from each window's own."""
    pieces = [
        own[:, share.start - window.start : share.stop - window.start]
        for window, share, own in zip(windows, shares(windows), logits, strict=True)
    ]
    return np.concatenate(pieces, axis=1)
