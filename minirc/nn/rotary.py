"""Rotary positions (Su et al., 2021): a score depends on how far apart two words stand.

B: batch, H: heads, N: words, D: features of a head.
"""

import numpy as np

from minirc.autograd import Tensor


def rotate(x: Tensor, base: float = 10_000.0, start: int = 0) -> Tensor:
    """Turn each pair of features (i, i + D/2) of the word at position p by p / base^(2i/D).

    A query turned by pθ and a key turned by qθ have a dot product that knows only (p - q)θ.
    The first word of `x` stands at position `start`.
    """
    length, dim = x.shape[-2:]
    pairs = np.arange(dim // 2)
    angles = np.zeros((length, dim))  # an odd feature out is not turned
    angles[:, pairs] = angles[:, pairs + len(pairs)] = np.outer(
        range(start, start + length), base ** (-2 * pairs / dim)
    )
    quarter_turn = np.zeros((dim, dim))  # takes each pair (a, b) to (-b, a)
    quarter_turn[pairs, pairs + len(pairs)], quarter_turn[pairs + len(pairs), pairs] = 1, -1
    return x * np.cos(angles) + x @ quarter_turn * np.sin(angles)  # (..., N, D)
