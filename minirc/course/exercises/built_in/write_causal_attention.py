"""Write the layer: attention that does not see ahead.

A decoder predicts the next word, so it must not attend to it. Join two masks into one for
`minirc.softmax(scores, mask=...)`; `np.tri` helps. B: batch, N: words, D: features.
"""

from minirc import Mask, Tensor


def attention(x: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """Word i of x (B, N, D) attends to the words from 0 to i that the mask (B, N) keeps.

    Returns weights·x (B, N, D), and the weights softmax(x·xᵀ/√D), (B, N, N).
    """
    # BEGIN SOLUTION
    import numpy as np

    from minirc import softmax

    visible = mask[:, None, :] & np.tri(x.shape[1], dtype=bool)
    weights = softmax(x @ x.mT / x.shape[-1] ** 0.5, mask=visible)
    return weights @ x, weights
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import attention_rules, attention_values, mistake, part
from minirc.course.exercises.built_in import TOO_LATE, USE_THE_MASK, ZEROED

MAY_USE = ["operations"]
PARTS = [
    part("the rules of attention", 4, attention_rules("attention", causal=True)),
    part("the values", 6, *attention_values("attention")),
]
MISTAKES = [
    mistake(*ZEROED, ", mask=visible", " * visible"),
    mistake("padding in the keys", USE_THE_MASK, "mask[:, None, :] & ", ""),
    mistake(
        "triangle the wrong way round",
        "Row i keeps the columns 0 to i, which is the lower triangle.",
        "dtype=bool)",
        "dtype=bool).T",
    ),
    mistake("a word cannot see itself", "Keep the diagonal.", "dtype=bool", "k=-1, dtype=bool"),
    mistake("masks joined with or", "A key must pass both: use &.", "] & np", "] | np"),
    mistake(*TOO_LATE, ", mask=visible)", ") * visible"),
    mistake("softmax over the wrong axis", "The keys are the last.", ", mask=", ", axis=1, mask="),
    mistake(
        "later words are visible", "Word i sees 0 to i.", "dtype=", "k=1, dtype=", "k=99, dtype="
    ),
]
