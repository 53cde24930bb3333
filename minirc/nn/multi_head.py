"""Multi-head attention: several narrow attentions side by side, each free to look elsewhere.

B: batch, N: queries, M: keys, D: features, H: heads.
"""

import math

from minirc import fused
from minirc.autograd import Mask, Tensor, array_module
from minirc.autograd.checks import check_shape, sequence_mask
from minirc.nn.attention import dot_product_attention
from minirc.nn.linear import Linear
from minirc.nn.module import Module


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Mask | None = None
) -> tuple[Tensor, Tensor]:
    """softmax(Q·Kᵀ/√D)·V, and the weights. `mask` broadcasts to (..., N, M); True may be seen.

    A dot product of D random terms has a size of about √D. Undivided, such scores would push the
    softmax to weights of 0 and 1, where its gradient vanishes.
    """
    return dot_product_attention(queries / math.sqrt(queries.shape[-1]), keys, values, mask)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, N, D) to (B, H, N, D/H). Head k gets the features from k·D/H onward."""
    batch, length, dim = x.shape
    return x.reshape(batch, length, heads, dim // heads).transpose(0, 2, 1, 3)


def merge_heads(x: Tensor) -> Tensor:
    """(B, H, N, D/H) to (B, N, D): each word's heads, concatenated."""
    batch, heads, length, width = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, heads * width)


class MultiheadAttention(Module):
    """headₖ = attention(x·W_Qₖ, memory·W_Kₖ, memory·W_Vₖ);  output = [head₁; …; head_H]·W_O."""

    attention_maps = ("weights",)

    def __init__(self, dim: int, heads: int) -> None:
        if heads < 1 or dim < 1 or dim % heads:
            raise ValueError(
                f"MultiheadAttention: {heads} heads cannot share {dim} features evenly"
            )
        self.dim, self.heads = dim, heads
        self.query = Linear(dim, dim)  # all the heads' matrices, side by side
        self.key = Linear(dim, dim)
        self.value = Linear(dim, dim)
        self.output = Linear(dim, dim)

    def forward(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        mask: Mask | None = None,
        *,
        causal: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """The output (B, N, D) and the weights (B, H, N, M) of `x` looking at `memory`.

        Without a memory, `x` looks at itself. `mask` (B, M) keeps the words that may be seen.
        With `causal`, word i sees only the words up to i.
        """
        memory = x if memory is None else memory
        check_shape("MultiheadAttention input", x, batch=None, length=None, features=self.dim)
        check_shape(
            "MultiheadAttention memory", memory, batch=len(x), length=None, features=self.dim
        )
        visible = None
        if mask is not None:
            visible = sequence_mask("MultiheadAttention mask", mask, memory.data)[:, None, None, :]
        if causal:
            past = array_module(x.data).tri(x.shape[1], memory.shape[1], dtype=bool)  # (N, M)
            visible = past if visible is None else visible & past

        queries = split_heads(self.query(x), self.heads)  # (B, H, N, D/H)
        keys = split_heads(self.key(memory), self.heads)  # (B, H, M, D/H)
        values = split_heads(self.value(memory), self.heads)  # (B, H, M, D/H)
        attend = fused.attention if fused.enabled() else scaled_dot_product_attention
        attended, weights = attend(queries, keys, values, visible)  # (B, H, N, D/H), (B, H, N, M)
        return self.output(merge_heads(attended)), weights
