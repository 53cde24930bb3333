"""Solution: the online softmax."""

from minirc import Tensor, maximum


def absorb(
    largest: Tensor, total: Tensor, weighted: Tensor, scores: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """largest (N, 1), total (N, 1) and weighted (N, E) after one more block.

    The block has scores (N, M), which may be too large for exp, and values (M, E).
    """
    raised = maximum(largest, scores.max(axis=1, keepdims=True))  # (N, 1)
    shrink = (largest - raised).exp()  # (N, 1)
    shares = (scores - raised).exp()  # (N, M)
    total = shrink * total + shares.sum(axis=1, keepdims=True)
    return raised, total, shrink * weighted + shares @ values


def finish(total: Tensor, weighted: Tensor) -> Tensor:
    """softmax(s)·v over all the blocks, (N, E)."""
    return weighted / total
