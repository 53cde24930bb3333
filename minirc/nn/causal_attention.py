"""A language model's attention: each token looks at itself and at the tokens before it.

B: batch, N: new tokens, M: those and the cached ones, D: features, H: heads, G: key-value heads.
"""

from minirc.autograd import Tensor
from minirc.nn.decoder_arguments import check_attention
from minirc.nn.grouped_queries import share_among_heads
from minirc.nn.kv_cache import KVCache
from minirc.nn.linear import Linear
from minirc.nn.module import Module
from minirc.nn.multi_head import merge_heads, scaled_dot_product_attention, split_heads
from minirc.nn.rotary import rotate
from minirc.nn.sliding_window import causal_mask
from minirc.nn.takes import takes


class CausalSelfAttention(Module):
    """Multi-head attention, with grouped queries, a window and rotary positions if you ask."""

    attention_maps = ("weights",)

    def __init__(
        self,
        dim: int,
        heads: int,
        *,
        kv_heads: int | None = None,
        window: int | None = None,
        rotary_base: float | None = None,
        bias: bool = True,
    ) -> None:
        check_attention(dim, heads, kv_heads, window)
        self.dim, self.heads, self.kv_heads = dim, heads, kv_heads or heads
        self.window, self.rotary_base = window, rotary_base
        self.query = Linear(dim, dim, bias)
        self.key = Linear(dim, dim // heads * self.kv_heads, bias)
        self.value = Linear(dim, dim // heads * self.kv_heads, bias)
        self.output = Linear(dim, dim, bias)

    @takes(x="B T dim")
    def forward(self, x: Tensor, cache: KVCache | None = None) -> tuple[Tensor, Tensor]:
        """The output (B, N, D) and the weights (B, H, N, M). `x` follows what `cache` has seen."""
        queries = split_heads(self.query(x), self.heads)  # (B, H, N, D/H)
        keys = split_heads(self.key(x), self.kv_heads)  # (B, G, N, D/H)
        values = split_heads(self.value(x), self.kv_heads)  # (B, G, N, D/H)
        if self.rotary_base is not None:
            start = 0 if cache is None else len(cache)
            queries, keys = (rotate(y, self.rotary_base, start) for y in (queries, keys))
        if cache is not None:
            keys, values = cache.extend(keys, values)  # (B, G, M, D/H)

        keys, values = (share_among_heads(y, self.heads) for y in (keys, values))  # (B, H, M, D/H)
        visible = causal_mask(queries.shape[2], keys.shape[2], self.window)  # (N, M)
        attended, weights = scaled_dot_product_attention(queries, keys, values, visible)
        return self.output(merge_heads(attended)), weights
