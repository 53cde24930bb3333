"""What the lab does to attention, besides `nn.knock_out`. Its saved programs hold this code.

`weights` is a whole map: (batch, heads, rows, columns), or with fewer axes if the
layer has no heads (`head` is then None) or the map has only one row. A row need not be positive,
nor sum to 1.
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
    """Square each weight, and keep its sign. After a softmax, that is doubling the scores."""
    return where(in_head(weights, head), as_large_as(weights, weights * abs(weights)), weights)


def cut(weights: Tensor, head: int | None, row: int, column: int) -> Tensor:
    """Set one weight to 0. In a distribution, the other weights share it, as after a mask."""
    in_row = in_head(weights, head) & (np.arange(weights.shape[-2]) == row)[:, None]
    others, w = where(np.arange(weights.shape[-1]) == column, 0, weights), weights.numpy()
    is_distribution = (abs(w.sum(axis=-1) - 1) < 1e-4) & (w.min(axis=-1) >= 0)
    others = where(is_distribution[..., None], as_large_as(weights, others), others)
    return where(in_row, others, weights)


def in_head(weights: Tensor, head: int | None) -> Array:
    """A mask of one head's weights or, with None, of all."""
    return np.array(True) if head is None else (np.arange(weights.shape[1]) == head)[:, None, None]


def as_large_as(old: Tensor, new: Tensor) -> Tensor:
    """`new`, with each row scaled to the old row's sum of sizes. A row of zeros stays as it is."""
    was, now = (abs(x).sum(axis=-1, keepdims=True) for x in (old, new))
    return new * was / where(now > 1e-30, now, 1)
