"""Write the layer: bidirectional attention flow.

Padding has to stay out of both softmaxes, and out of the max. You will want `minirc.softmax`,
`minirc.where` and `minirc.concatenate`. B: batch, N: context words, M: question words, D: features.
"""

from minirc import Mask, Tensor


def bidaf(c: Tensor, q: Tensor, w: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """The context c (B, N, D), question q (B, M, D) and weights w (3, D) give (B, N, 4D):

    Sᵢⱼ = w[0]·cᵢ + w[1]·qⱼ + w[2]·(cᵢ∘qⱼ)
    aᵢ = Σⱼ softmaxⱼ(Sᵢⱼ) qⱼ
    b = Σᵢ softmaxᵢ(maxⱼ Sᵢⱼ) cᵢ
    outputᵢ = [cᵢ; aᵢ; cᵢ∘aᵢ; cᵢ∘b]
    """
    raise NotImplementedError  # your code here
