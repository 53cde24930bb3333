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
    # BEGIN SOLUTION
    import numpy as np

    from minirc import concatenate, softmax, where

    s = (c @ w[0])[:, :, None] + (q @ w[1])[:, None, :] + (c * w[2]) @ q.mT  # (B, N, M)
    a = softmax(s, mask=q_mask[:, None, :]) @ q  # (B, N, D)
    closest = where(q_mask[:, None, :], s, -np.inf).max(axis=-1)  # (B, N)
    b = softmax(closest, mask=c_mask)[:, None, :] @ c  # (B, 1, D)
    return concatenate([c, a, c * a, c * b], axis=-1)
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises.built_in import USE_THE_MASK
from minirc.course.exercises.cases import Case, call, lengths, mistake, normal, part

MAY_USE = ["operations"]


def case(c_mask: Mask, q_mask: Mask, d: int) -> Case:
    """The question's padding is large enough to win any max that it is let into."""
    q = normal(*q_mask.shape, d) * (10 - 9 * q_mask[:, :, None])
    return call("bidaf", normal(*c_mask.shape, d), q, normal(3, d), c_mask, q_mask)


WHOLE = case(lengths(3), lengths(2), 2), case(lengths(4, 4), lengths(3, 3), 5)
PADDED = case(lengths(2, 5, 3), lengths(4, 1, 2), 2), case(lengths(4, 2), lengths(1, 3), 5)
PARTS = [part("without padding", 6, *WHOLE), part("with padding", 4, *PADDED)]
MISTAKES = [
    mistake("padding in the max", USE_THE_MASK, "where(q_mask[:, None, :], s, -np.inf)", "s"),
    mistake(
        "padding in the softmax over the question", USE_THE_MASK, ", mask=q_mask[:, None, :]", ""
    ),
    mistake("padding in the softmax over the context", USE_THE_MASK, ", mask=c_mask", ""),
    mistake("0 for padding in the max", "A 0 beats any negative score. Use -inf.", "-np.inf", "0"),
    mistake("b for c∘b", "The last quarter is a product too.", "c * b]", "c * 0 + b]"),
    mistake("a term of S missing", "S has three.", " + (c * w[2]) @ q.mT", "", " + c @ q.mT"),
]
