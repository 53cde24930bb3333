"""Multi-head attention: several narrow attentions in parallel, each with its own weights.

B: batch, N: queries, M: keys, D: features, H: heads, G: key-value heads.
"""

import math

import numpy as np

from minirc.autograd import Mask, Tensor, softmax
from minirc.autograd.support.indexing import as_mask
from minirc.nn.checks.arguments import check_attention_inputs
from minirc.nn.checks.decoders import check_attention
from minirc.nn.checks.masks import query_mask
from minirc.nn.checks.takes import takes
from minirc.nn.linear import Linear
from minirc.nn.masks import finite_where_unseen, masked
from minirc.nn.module import Module
from minirc.nn.positional import rotate
from minirc.nn.probes.taps import tap


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Mask | None = None
) -> tuple[Tensor, Tensor]:
    """softmax(Q·Kᵀ/√D)·V, and the weights. `mask` broadcasts to (..., N, M); True keeps a key.

    A dot product of D random terms has a size of about √D. Undivided, such scores would push the
    softmax to weights of 0 and 1, where its gradient vanishes.
    """
    check_attention_inputs(queries, keys, values, mask)
    keys, values = finite_where_unseen(mask, keys, values)
    scores = queries / math.sqrt(queries.shape[-1]) @ keys.mT  # (..., N, M)
    weights = tap(softmax(scores, mask=mask))  # (..., N, M), each row sums to 1
    return weights @ values, weights


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, N, D) to (B, H, N, D/H). Head k gets the features from k·D/H onward."""
    batch, length, dim = x.shape
    return x.reshape(batch, length, heads, dim // heads).transpose(0, 2, 1, 3)


def merge_heads(x: Tensor) -> Tensor:
    """(B, H, N, D/H) to (B, N, D): each word's heads, concatenated."""
    batch, heads, length, width = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, heads * width)


def share_among_heads(x: Tensor, heads: int) -> Tensor:
    """Keys or values (B, G, M, D) to (B, H, M, D). Head h gets those of group ⌊h·G/H⌋.

    This is grouped-query attention (Ainslie et al., 2023). Each head keeps queries of its own, so
    the heads still attend to different words, but a cache holds G heads and not H. With G = H it
    is multi-head attention, and with G = 1 multi-query attention.
    """
    batch, groups, length, width = x.shape
    if groups == heads:
        return x
    copies = x[:, :, None] * np.ones((heads // groups, 1, 1))  # (B, G, H/G, M, D)
    return copies.reshape(batch, heads, length, width)


class MultiheadAttention(Module):
    """Multi-head attention, like `torch.nn.MultiheadAttention`, except that True in a mask keeps.

    headₖ = attention(x·W_Qₖ, memory·W_Kₖ, memory·W_Vₖ);  output = [head₁; …; head_H]·W_O.

    `kv_heads` turns on grouped-query attention, and `rotary_base` RoPE.
    """

    attention_maps = ("weights",)

    def __init__(
        self,
        dim: int,
        heads: int,
        *,
        kv_heads: int | None = None,
        rotary_base: float | None = None,
        bias: bool = True,
    ) -> None:
        check_attention(dim, heads, kv_heads)
        self.dim, self.heads, self.kv_heads = dim, heads, kv_heads or heads
        self.rotary_base = rotary_base
        self.query = Linear(dim, dim, bias)  # all the heads' matrices, side by side
        self.key = Linear(dim, dim // heads * self.kv_heads, bias)
        self.value = Linear(dim, dim // heads * self.kv_heads, bias)
        self.output = Linear(dim, dim, bias)

    @takes(x="B N dim", memory="B M dim", mask="B M", attn_mask=query_mask)
    def forward(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        mask: Mask | None = None,
        *,
        causal: bool = False,
        attn_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The output (B, N, D) and the weights (B, H, N, M) of `x` attending to `memory`.

        Without a memory, this is self-attention. `mask` (B, M) keeps the keys that are not padding,
        and `attn_mask` (N, M) those that each query may attend to. With `causal`, position i
        attends to positions 0 to i.
        """
        if memory is None:
            x, mask = masked(x, mask)
            memory = x
        else:
            memory, mask = masked(memory, mask)
        visible = mask[:, None, None, :]  # broadcasts to (B, H, N, M)
        if attn_mask is not None:
            allowed = as_mask(attn_mask)
            visible = visible & (allowed[:, None] if allowed.ndim == 3 else allowed)
        if causal:
            visible = visible & np.tri(x.shape[1], memory.shape[1], dtype=bool)

        queries, keys, values = self.project(x, memory)
        keys, values = share_among_heads(keys, self.heads), share_among_heads(values, self.heads)
        attended, weights = scaled_dot_product_attention(queries, keys, values, visible)
        return self.output(merge_heads(attended)), weights

    def project(self, x: Tensor, memory: Tensor, start: int = 0) -> tuple[Tensor, Tensor, Tensor]:
        """Each head's queries, keys and values. For RoPE, the first word is at position `start`."""
        queries = split_heads(self.query(x), self.heads)  # (B, H, N, D/H)
        keys = split_heads(self.key(memory), self.kv_heads)  # (B, G, M, D/H)
        values = split_heads(self.value(memory), self.kv_heads)  # (B, G, M, D/H)
        if self.rotary_base is not None:
            queries, keys = (rotate(y, self.rotary_base, start) for y in (queries, keys))
        return queries, keys, values
