"""Write the layer: attention with linear biases (ALiBi).

ALiBi adds no position to a word's vector. Instead each head lowers a score by its own slope times
the distance from the query back to the key. B: batch, H: heads, N: words.
"""

import numpy as np

from minirc import Array, Tensor, softmax


def head_slopes(heads: int) -> Array:
    """The slopes (H,): the first is 2^(-8/H), and each next one is the one before times that."""
    # BEGIN SOLUTION
    return 2.0 ** (-8 * np.arange(1, heads + 1) / heads)
    # END SOLUTION


def alibi_weights(scores: Tensor, slopes: Tensor) -> Tensor:
    """softmaxⱼ(scoresᵢⱼ - slope·(i - j)) over the keys j ≤ i, for scores (B, H, N, N)."""
    # BEGIN SOLUTION
    positions = np.arange(scores.shape[-1])
    distance = positions[:, None] - positions  # (N, N)
    return softmax(scores - slopes[:, None, None] * distance, mask=distance >= 0)
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import calls, mistake, part, values

MAY_USE = ["operations"]
PARTS = [
    part("head_slopes", 3, values("head_slopes", 4), values("head_slopes", 16)),
    part("alibi_weights", 7, *calls("alibi_weights", [(1, 3, 3, 3), (3,)], [(2, 4, 5, 5), (4,)])),
]
MISTAKES = [
    mistake("slopes from 1", "The first is already below 1.", "(1, heads + 1)", "(heads)"),
    mistake("slopes of eight heads", "The exponent is divided by H.", "/ heads", "/ 8"),
    mistake("flipped sign", "A key that is further back gets less.", "scores - ", "scores + "),
    mistake("slopes on the wrong axis", "They belong to the heads.", "[:, None, None]", ""),
    mistake("later words are visible", "Keep only j ≤ i.", ", mask=distance >= 0", ""),
    mistake("a word cannot see itself", "Keep the diagonal.", "distance >= 0", "distance > 0"),
]
