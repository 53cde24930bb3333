"""Write the layer: coattention.

One matrix of scores is read along both axes. First each question word sums up the context. Then
each context word reads the question's words together with their summaries. Padding has to stay out
of both softmaxes. B: batch, N: context words, M: question words, D: features.
"""

from minirc import Mask, Tensor


def summaries(c: Tensor, q: Tensor, c_mask: Mask) -> Tensor:
    """sⱼ = Σᵢ softmaxᵢ(cᵢ·qⱼ) cᵢ, (B, M, D), for the context c (B, N, D), question q (B, M, D)."""
    raise NotImplementedError  # your code here


def coattention(c: Tensor, q: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """outputᵢ = Σⱼ softmaxⱼ(cᵢ·qⱼ) [qⱼ; sⱼ], (B, N, 2D)."""
    raise NotImplementedError  # your code here
