"""Solution: bidirectional attention flow."""

import numpy as np

from minirc import Mask, Tensor, concatenate, softmax, where


def bidaf(c: Tensor, q: Tensor, w: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """The context c (B, N, D), question q (B, M, D) and weights w (3, D) give (B, N, 4D):

    Sᵢⱼ = w[0]·cᵢ + w[1]·qⱼ + w[2]·(cᵢ∘qⱼ)
    aᵢ = Σⱼ softmaxⱼ(Sᵢⱼ) qⱼ
    b = Σᵢ softmaxᵢ(maxⱼ Sᵢⱼ) cᵢ
    outputᵢ = [cᵢ; aᵢ; cᵢ∘aᵢ; cᵢ∘b]
    """
    s = (c @ w[0])[:, :, None] + (q @ w[1])[:, None, :] + (c * w[2]) @ q.mT  # (B, N, M)
    a = softmax(s, mask=q_mask[:, None, :]) @ q  # (B, N, D)
    closest = where(q_mask[:, None, :], s, -np.inf).max(axis=-1)  # (B, N)
    b = softmax(closest, mask=c_mask)[:, None, :] @ c  # (B, 1, D)
    return concatenate([c, a, c * a, c * b], axis=-1)
