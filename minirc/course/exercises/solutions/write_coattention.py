"""Solution: coattention."""

from minirc import Mask, Tensor, concatenate, softmax


def summaries(c: Tensor, q: Tensor, c_mask: Mask) -> Tensor:
    """sⱼ = Σᵢ softmaxᵢ(cᵢ·qⱼ) cᵢ, (B, M, D), for the context c (B, N, D), question q (B, M, D)."""
    return softmax(q @ c.mT, mask=c_mask[:, None, :]) @ c


def coattention(c: Tensor, q: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """outputᵢ = Σⱼ softmaxⱼ(cᵢ·qⱼ) [qⱼ; sⱼ], (B, N, 2D)."""
    weights = softmax(c @ q.mT, mask=q_mask[:, None, :])  # (B, N, M)
    return weights @ concatenate([q, summaries(c, q, c_mask)], axis=-1)
