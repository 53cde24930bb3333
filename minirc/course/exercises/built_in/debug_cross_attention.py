"""Find the bug: attention that fades in a batch.

On one example the layer is right. In a batch, its outputs shrink for the examples with short
questions. Fix it. B: batch, N: context words, M: question words, D: features.
"""

from minirc import Mask, Tensor, softmax


def attention(context: Tensor, question: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """Each context word gets an average of the question words that the mask (B, M) keeps."""
    scores = context @ question.mT  # (B, N, M)
    # BEGIN SOLUTION
    # STARTER: weights = softmax(scores) * mask[:, None, :]
    weights = softmax(scores, mask=mask[:, None, :])  # masked afterwards, padding takes a share
    # END SOLUTION
    return weights @ question, weights


# BEGIN CASES
from minirc.course.exercises import attention_rules, attention_values, mistake, part
from minirc.course.exercises.built_in import ZEROED

MAY_USE = ["operations"]
CASES = attention_rules("attention", cross=True), *attention_values("attention", cross=True)
PARTS = [part("the bug", 10, *CASES)]
MISTAKES = [mistake(*ZEROED, "scores, mask=mask[:, None, :]", "scores * mask[:, None, :]")]
