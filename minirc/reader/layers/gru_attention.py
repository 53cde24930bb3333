"""A modeling layer that also looks across the passage (after Clark and Gardner, 2018)."""

from minirc import nn
from minirc.autograd import Mask, Tensor


class GRUWithAttention(nn.Module):
    """x = biGRU(input), and then `depth` times x ← x + biGRU(x + attention(norm(x))).

    A GRU knows a word's neighbours best. Self-attention brings in what stands far away, such as
    the name behind a "he", and lets two candidates for the answer be compared.
    """

    def __init__(self, features: int, hidden: int, depth: int, heads: int, dropout: float) -> None:
        self.first = nn.ModelingLayer(features, hidden)
        self.norms = [nn.LayerNorm(2 * hidden) for _ in range(depth)]
        self.attentions = [nn.MultiheadAttention(2 * hidden, heads) for _ in range(depth)]
        self.grus = [nn.ModelingLayer(2 * hidden, hidden) for _ in range(depth)]
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        x = self.first(x, mask)  # (B, N, 2H)
        for norm, attention, gru in zip(self.norms, self.attentions, self.grus, strict=True):
            attended, _ = attention(norm(x), mask=mask)  # (B, N, 2H)
            x = x + gru(self.dropout(x + attended), mask)
        return x
