"""Write the layer: the online softmax.

Attention can read its keys a block at a time, and never hold all of its scores. For each query it
keeps three things about the scores s and values v so far:

    largest = max s      total = Σ exp(s - largest)      weighted = Σ exp(s - largest)·v

When a block raises the largest, the old sums have to shrink to match. You will want
`minirc.maximum`. N: queries, M: keys in a block, E: features of a value.
"""

from minirc import Tensor


def absorb(
    largest: Tensor, total: Tensor, weighted: Tensor, scores: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """largest (N, 1), total (N, 1) and weighted (N, E) after one more block.

    The block has scores (N, M), which may be too large for exp, and values (M, E).
    """
    raise NotImplementedError  # your code here


def finish(total: Tensor, weighted: Tensor) -> Tensor:
    """softmax(s)·v over all the blocks, (N, E)."""
    raise NotImplementedError  # your code here
