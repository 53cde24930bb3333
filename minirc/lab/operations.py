"""What the lab does to attention, besides `nn.knock_out`. Its saved programs hold this code.

`weights` is a whole map after its softmax: (batch, heads, rows, columns), or with fewer axes if the
layer has no heads (`head` is then None) or the map has only one row.
"""

import numpy as np

from minirc import Array, Tensor, where


def make_uniform(weights: Tensor, head: int | None, sight: int | None = None) -> Tensor:
    """Each word gets the same weight. In a language model, only the last `sight` tokens do."""
    seen = np.ones(weights.shape[-2:])
    if sight is not None:
        seen = np.triu(np.tril(seen), 1 - sight)
    return where(in_head(weights, head), seen / seen.sum(axis=-1, keepdims=True), weights)


def sharpen(weights: Tensor, head: int | None) -> Tensor:
    """Square the weights, which is the same as doubling the scores before the softmax."""
    return where(in_head(weights, head), normalised(weights * weights), weights)


def cut(weights: Tensor, head: int | None, row: int, column: int) -> Tensor:
    """Hide one word from another, as a mask would: the rest of the row shares out its weight."""
    in_row = in_head(weights, head) & (np.arange(weights.shape[-2]) == row)[:, None]
    others = where(np.arange(weights.shape[-1]) == column, 0, weights)
    return where(in_row, normalised(others), weights)


def in_head(weights: Tensor, head: int | None) -> Array:
    """A mask of one head's weights or, with None, of all."""
    return np.array(True) if head is None else (np.arange(weights.shape[1]) == head)[:, None, None]


def normalised(weights: Tensor) -> Tensor:
    """Each row divided by its sum. A row with no weight left stays as it is."""
    total = weights.sum(axis=-1, keepdims=True)
    return weights / where(total > 1e-30, total, 1)
