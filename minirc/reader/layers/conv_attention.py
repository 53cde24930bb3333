"""Transformer blocks that learn from little text (after Yu et al., 2018: QANet).

A plain block has to find out from the data that neighbours matter. These are told so twice: by a
convolution, and by rotary positions. B: batch, N: words, D: features.
"""

from minirc import nn
from minirc.autograd import Mask, Tensor, where

WIDTH = 7  # words that the convolution sees
BASE = 300.0  # of the rotary positions; a passage is a few hundred words at most


class ConvAttentionBlock(nn.Module):
    """x ← x + f(norm(x)), for f a convolution, then self-attention, then a feed-forward network."""

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        self.convolution = nn.Conv1d(dim, dim, WIDTH, padding="same", groups=dim)
        self.mix = nn.Linear(dim, dim)  # the convolution takes each feature alone
        self.attention = nn.MultiheadAttention(dim, heads, rotary_base=BASE)
        self.feed_forward = nn.FeedForward(dim, 2 * dim)
        self.norms = [nn.LayerNorm(dim) for _ in range(3)]
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        neighbours = self.convolution(where(mask[:, :, None], self.norms[0](x), 0))  # (B, N, D)
        x = x + self.dropout(self.mix(neighbours).relu())
        x = x + self.dropout(self.attention(self.norms[1](x), mask=mask)[0])
        return x + self.dropout(self.feed_forward(self.norms[2](x)))


class ConvAttention(nn.Module):
    """A stack of those that fits where a biGRU would: (B, N, features) to (B, N, dim)."""

    def __init__(self, features: int, dim: int, depth: int, heads: int, dropout: float) -> None:
        self.projection = nn.Linear(features, dim)
        self.blocks = nn.TransformerEncoder(dim, heads, num_layers=0, norm_first=True)
        self.blocks.layers = [ConvAttentionBlock(dim, heads, dropout) for _ in range(depth)]  # type: ignore[misc]

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        return self.blocks(self.projection(x), mask)
