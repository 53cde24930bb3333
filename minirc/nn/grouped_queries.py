"""Grouped-query attention (Ainslie et al., 2023): several heads share their keys and values.

Each head keeps queries of its own, so the heads still look at different words. But a key-value
cache holds G heads and not H. With G = H this is multi-head attention, and with G = 1 multi-query.

B: batch, H: heads, G: groups of heads, M: keys, D: features of a head.
"""

from minirc.autograd import Tensor


def share_among_heads(x: Tensor, heads: int) -> Tensor:
    """Keys or values (B, G, M, D) to (B, H, M, D). Head h gets those of group ⌊h·G/H⌋."""
    groups = x.shape[1]
    return x if groups == heads else x.repeat(heads // groups, axis=1)
