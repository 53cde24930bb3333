"""Solution: splitting and merging heads."""

from minirc import Tensor


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, N, D) to (B, H, N, D/H). Head 0 gets each word's first D/H features, and so on."""
    batch, length, _ = x.shape
    return x.reshape(batch, length, heads, -1).transpose(0, 2, 1, 3)


def merge_heads(x: Tensor) -> Tensor:
    """(B, H, N, D/H) back to (B, N, D)."""
    batch, _, length, _ = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, -1)
