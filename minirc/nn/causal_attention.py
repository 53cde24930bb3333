"""A language model's attention: each token attends to itself and to the tokens before it.

Three ideas make that cheaper: a sliding window, grouped-query attention (multi_head.py) and the KV
cache (cache.py).

B: batch, N: new tokens, M: those and the cached ones, D: features, H: heads, G: key-value heads.
"""

from typing import Any

import numpy as np

from minirc.autograd import Array, Mask, Tensor
from minirc.autograd.support.masks import QueryMask
from minirc.nn.cache import KVCache
from minirc.nn.checks.decoders import check_sizes, own_cache
from minirc.nn.checks.takes import takes
from minirc.nn.multi_head import (
    MultiheadAttention,
    merge_heads,
    scaled_dot_product_attention,
    share_among_heads,
)


def causal_mask(queries: int, keys: int, window: int | None = None) -> Mask:
    """A mask of N queries by M keys, in which position i attends to j if 0 ≤ i - j < window.

    The queries are the last N of the M tokens, so one new query sees all the keys in a cache.
    MultiheadAttention's `causal=True` takes them for the first N, and would show it only key 0.

    With a window of W, a token costs W scores however long the text is. Information still travels
    further, since each layer carries it W - 1 tokens on.
    """
    visible = within_window(np.arange(keys - queries, keys), np.arange(keys), window)
    return visible.view(QueryMask)  # so that it is never taken for a batch's padding


def within_window(i: Array, j: Array, window: int | None) -> Mask:
    """The same for queries at the positions `i` and keys at the positions `j`."""
    past = j <= i[:, None]
    return past if window is None else past & (j > i[:, None] - window)


class CausalSelfAttention(MultiheadAttention):
    """Causal multi-head self-attention: each token attends to itself and to those before it.

    `kv_heads` turns on grouped-query attention, `window` a sliding window, and `rotary_base` RoPE.
    For other scores or another mask, subclass it and write `attend`.
    """

    def __init__(self, dim: int, heads: int, *, window: int | None = None, **options: Any) -> None:
        check_sizes(window=window)
        super().__init__(dim, heads, **options)
        self.window = window

    @takes(x="B T dim", cache=own_cache)
    def forward(self, x: Tensor, cache: KVCache | None = None) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """The output (B, N, D) and the weights (B, H, N, M). `x` follows what `cache` has seen."""
        start = len(cache) if cache else 0
        queries, keys, values = self.project(x, x, start)  # (B, H, N, D/H), and twice with G heads
        if cache:
            keys, values = cache.extend(keys, values, self.window)  # (B, G, M, D/H)
        keys, values = (share_among_heads(y, self.heads) for y in (keys, values))  # (B, H, M, D/H)

        j = np.arange(-keys.shape[2], 0) + start + x.shape[1]  # (M,), the keys' positions
        i = j[-x.shape[1] :, None]  # (N, 1), the queries'
        mask = causal_mask(len(i), len(j), self.window)[None, None]  # (1, 1, N, M)
        attended, weights = self.attend(queries, keys, values, mask, i, j)
        return self.output(merge_heads(attended)), weights

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Mask, i: Array, j: Array
    ) -> tuple[Tensor, Tensor]:
        """Each head's output and weights. `i - j` is how far each key lies behind each query."""
        return scaled_dot_product_attention(queries, keys, values, mask)
