"""The transformer's encoder as it was first published. B: batch, N: words, H: hidden size."""

from minirc import nn
from minirc.autograd import Mask, Tensor


class TransformerLayer(nn.Module):
    """Encoder blocks that fit where a biGRU would: (B, N, features) to (B, N, 2H)."""

    def __init__(self, features: int, dim: int, depth: int, heads: int, dropout: float) -> None:
        self.projection = nn.Linear(features, dim)
        self.positions = nn.SinusoidalPositions(dim)
        self.blocks = nn.TransformerEncoder(
            dim, heads, depth, feed_forward=2 * dim, dropout=dropout, norm_first=True
        )

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        return self.blocks(self.positions(self.projection(x)), mask)
