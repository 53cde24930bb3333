"""Telling attention where each word stands: by itself, it sees a bag of words.

`start` is the position of the first word given, for a text that arrives in pieces.

B: batch, N: words, D: features.
"""

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.nn import arguments
from minirc.nn.decoder_arguments import first_position
from minirc.nn.embedding import Embedding
from minirc.nn.module import Module
from minirc.nn.takes import takes


def sinusoids(length: int, dim: int) -> Array:
    """P[p, 2i] = sin(p / 10000^(2i/D)) and P[p, 2i+1] = cos(p / 10000^(2i/D)): (N, D)."""
    positions, columns = np.arange(length)[:, None], np.arange(dim)
    angles = positions / 10000 ** (2 * (columns // 2) / dim)  # (N, D)
    return np.where(columns % 2 == 0, np.sin(angles), np.cos(angles))


class SinusoidalPositions(Module):
    """Add a fixed pattern of waves, fast in the first features and slow in the last."""

    def __init__(self, dim: int) -> None:
        self.dim = dim

    @takes(x="B N dim", start=first_position)
    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        return x + sinusoids(start + x.shape[1], self.dim)[start:]  # (B, N, D)


class LearnedPositions(Module):
    """Add a trained vector for each position, of which there are `max_length`."""

    def __init__(self, dim: int, max_length: int) -> None:
        self.table = Embedding(max_length, dim)

    @takes(x=arguments.within_table, start=first_position)
    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        return x + self.table(start + np.arange(x.shape[1]))  # (B, N, D)
