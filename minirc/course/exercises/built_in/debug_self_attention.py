"""Find the bug: self-attention that learns badly.

The shapes are right and so are the gradients, yet the outputs are not averages of the words.
Fix one line. B: batch, N: words, D: features.
"""

from minirc import Mask, Tensor, softmax


def attention(x: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """Each word of x (B, N, D) gets a weighted average of the words that the mask (B, N) keeps."""
    scores = x @ x.mT / x.shape[-1] ** 0.5  # (B, N, N)
    # BEGIN SOLUTION
    # STARTER: weights = softmax(scores, axis=1, mask=mask[:, None, :])
    weights = softmax(scores, axis=2, mask=mask[:, None, :])  # over the keys, not the queries
    # END SOLUTION
    return weights @ x, weights


# BEGIN CASES
from minirc.course.exercises import attention_rules, attention_values, mistake, part
from minirc.course.exercises.built_in import ZEROED

MAY_USE = ["operations"]
PARTS = [part("the bug", 10, attention_rules("attention"), *attention_values("attention"))]
MISTAKES = [mistake(*ZEROED, "scores, axis=2, mask=mask[:, None, :]", "scores * mask[:, None, :]")]
