"""Write the layer: attention with a mask.

Write it on Tensors, and autograd does the backward. You will want `@`, `.mT` and
`minirc.softmax(scores, mask=...)`, whose mask has to broadcast to the scores.
B: batch, N: queries, M: keys, D: features.
"""

from minirc import Mask, Tensor


def attention(x: Tensor, memory: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """Each word of x (B, N, D) attends to memory (B, M, D), whose mask (B, M) is False at padding.

    Returns weights·memory (B, N, D), and the weights softmax(x·memoryᵀ/√D), (B, N, M).
    Where every key is padding, the weights are 0.
    """
    # BEGIN SOLUTION
    from minirc import softmax

    weights = softmax(x @ memory.mT / x.shape[-1] ** 0.5, mask=mask[:, None, :])
    return weights @ memory, weights
    # END SOLUTION


# BEGIN CASES
import numpy as np

from minirc.course.exercises import attention_rules, attention_values, call, mistake, normal, part
from minirc.course.exercises.built_in import TOO_LATE, USE_THE_MASK, ZEROED

EMPTY_ROW = "weights in a row with no key", "Weights from low scores still sum to 1. Use `mask=`."
MAY_USE = ["operations"]
ONE_KEY_OR_NONE = np.array([[False, True], [False, False]])  # so the scores play no part
PARTS = [
    part("the rules of attention", 4, attention_rules("attention", cross=True)),
    part("the values", 5, *attention_values("attention", cross=True)),
    part(
        "only padding to attend to",
        1,
        call("attention", normal(2, 2, 3), normal(2, 2, 3), ONE_KEY_OR_NONE, hint=EMPTY_ROW),
    ),
]
MISTAKES = [
    mistake(*ZEROED, ", mask=mask[:, None, :]", " * mask[:, None, :]"),
    mistake(*TOO_LATE, ", mask=mask[:, None, :])", ") * mask[:, None, :]"),
    mistake("padding in the keys", USE_THE_MASK, ", mask=mask[:, None, :]", ""),
    mistake("softmax over the wrong axis", "The keys are the last.", ", mask=", ", axis=1, mask="),
]
