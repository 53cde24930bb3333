"""The twin of TransformerEncoderLayer in nn/transformer.py, for a CPU: it fuses self-attention.

B: batch, N: tokens, D: features, H: heads, W: a head's features.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Mask, Tensor, primitive
from minirc.autograd.support.matrices import sum_rows
from minirc.fused import attention
from minirc.fused.twins import twin
from minirc.nn.masks import as_padding, masked


def is_standard(block: Any, x: Tensor, mask: Mask | None = None, **sight: Any) -> bool:
    """Our own attention, which hides only the padding."""
    layer = block.attention
    return (
        not sight
        and type(x.data) is np.ndarray
        and type(layer) is nn.MultiheadAttention
        and getattr(block.feed_forward, "activation", "") != "relu"  # its kink would fail the check
        and (layer.kv_heads, layer.rotary_base) == (layer.heads, None)
        and all(type(f) is nn.Linear and f.bias is not None for f in _projections(layer))
        and bool(as_padding(mask, x).any(axis=1).all())
    )


@twin(nn.TransformerEncoderLayer, only=is_standard)
def forward(block: Any, x: Tensor, mask: Mask | None = None) -> Tensor:
    layer, (x, mask) = block.attention, masked(x, mask)
    weights = [p for f in _projections(layer) for p in (f.weight, f.bias)]

    def attend(x: Tensor) -> Tensor:
        return layer.output(self_attention(x, *weights, heads=layer.heads, mask=np.asarray(mask)))

    return block.residuals[1](block.residuals[0](x, attend), block.feed_forward)


def _projections(layer: Any) -> tuple[Any, ...]:
    return layer.query, layer.key, layer.value


@primitive
def self_attention(x: Array, *weights: Array, heads: int, mask: Mask) -> tuple[Array, Backward]:
    """The heads' outputs. `weights` are the weight and the bias of the queries, keys and values."""
    (B, N, D), scale = x.shape, (x.shape[2] // heads) ** -0.5
    rows, (wq, bq, wk, bk, wv, bv) = x.reshape(-1, D), weights
    joined = np.empty((B * N, 3 * D), np.result_type(x, *weights))
    for w, place in zip((wq, wk, wv), np.split(joined, 3, axis=1), strict=True):
        np.matmul(rows, w, out=place)
    joined += np.concatenate([bq, bk, bv])
    joined[:, :D] *= scale
    y, back = attention.attend(joined.reshape(B, N, 3 * heads, -1), heads, _tiles(mask, heads))

    def backward(grad: Array) -> tuple[Any, ...]:
        grad = back(grad.reshape(y.shape)).reshape(-1, 3 * D)
        grad[:, :D] *= scale
        (q, k, v), biases = np.split(grad, 3, axis=1), sum_rows(grad).reshape(3, D)
        return (
            lambda: (q @ wq.T + k @ wk.T + v @ wv.T).reshape(x.shape),
            *(lambda: rows.T @ q, biases[0]),
            *(lambda: rows.T @ k, biases[1]),
            *(lambda: rows.T @ v, biases[2]),
        )

    return y.reshape(x.shape), backward


def _tiles(mask: Any, H: int) -> Iterator[attention.Tile]:
    """Several short sequences, or some heads of a long one, without the padding at their end."""
    (B, N), fit = mask.shape, max(1, attention.SCORES // mask.shape[1] ** 2)
    items, heads = max(1, fit // H), min(fit, H)
    for first, head in product(range(0, B, items), range(0, H, heads)):
        own = np.s_[first : first + items, head : head + heads]
        real = mask[own[0], : N - mask[own[0]].any(axis=0)[::-1].argmax()]
        visible = None if real.all() else real[:, None, None, :, None].astype(np.float32)
        yield own, (*own, slice(None), slice(real.shape[1])), visible
