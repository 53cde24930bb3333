"""Write the layer: splitting and merging heads.

Use `x.reshape(...)` and `x.transpose(...)`. A reshape alone gives the right shape with the wrong
numbers in it. B: batch, N: words, D: features, H: heads.
"""

from minirc import Tensor


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, N, D) to (B, H, N, D/H). Head 0 gets each word's first D/H features, and so on."""
    raise NotImplementedError  # your code here


def merge_heads(x: Tensor) -> Tensor:
    """(B, H, N, D/H) back to (B, N, D)."""
    raise NotImplementedError  # your code here
