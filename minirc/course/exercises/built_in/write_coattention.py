"""Write the layer: coattention.

One matrix of scores is read along both axes. First each question word sums up the context. Then
each context word reads the question's words together with their summaries. Padding has to stay out
of both softmaxes. B: batch, N: context words, M: question words, D: features.
"""

from minirc import Mask, Tensor


def summaries(c: Tensor, q: Tensor, c_mask: Mask) -> Tensor:
    """sⱼ = Σᵢ softmaxᵢ(cᵢ·qⱼ) cᵢ, (B, M, D), for the context c (B, N, D), question q (B, M, D)."""
    # BEGIN SOLUTION
    from minirc import softmax

    return softmax(q @ c.mT, mask=c_mask[:, None, :]) @ c
    # END SOLUTION


def coattention(c: Tensor, q: Tensor, c_mask: Mask, q_mask: Mask) -> Tensor:
    """outputᵢ = Σⱼ softmaxⱼ(cᵢ·qⱼ) [qⱼ; sⱼ], (B, N, 2D)."""
    # BEGIN SOLUTION
    from minirc import concatenate, softmax

    weights = softmax(c @ q.mT, mask=q_mask[:, None, :])  # (B, N, M)
    return weights @ concatenate([q, summaries(c, q, c_mask)], axis=-1)
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import call, lengths, mistake, normal, part
from minirc.course.exercises.built_in import USE_THE_MASK

MAY_USE = ["operations"]
PARTS = [
    part(
        "summaries",
        4,
        call("summaries", normal(3, 5, 2), normal(3, 4, 2), lengths(2, 5, 3)),
        call("summaries", normal(2, 4, 5), normal(2, 3, 5), lengths(4, 2)),
    ),
    part(
        "coattention",
        6,
        call("coattention", normal(3, 5, 2), normal(3, 4, 2), lengths(2, 5, 3), lengths(4, 1, 2)),
        call("coattention", normal(2, 4, 5), normal(2, 3, 5), lengths(4, 2), lengths(2, 3)),
    ),
]
MISTAKES = [
    mistake(
        "padding in the softmax over the context", USE_THE_MASK, ", mask=c_mask[:, None, :]", ""
    ),
    mistake(
        "padding in the softmax over the question", USE_THE_MASK, ", mask=q_mask[:, None, :]", ""
    ),
    mistake(
        "softmax over the wrong axis",
        "A summary is an average over the context's words.",
        "q @ c.mT, mask",
        "q @ c.mT, axis=1, mask",
    ),
    mistake(
        "halves swapped",
        "qⱼ comes first.",
        "[q, summaries(c, q, c_mask)]",
        "[summaries(c, q, c_mask), q]",
    ),
    mistake("scaled scores", "This layer has no 1/√D.", ".mT,", ".mT / c.shape[-1] ** 0.5,"),
]
