"""Write the layer: rotary positional encoding (RoPE).

Rotate each pair of features by an angle that grows with the word's position. The dot product of a
query and a key then depends on their positions only through their distance. The angles are
constants, so NumPy can compute them. B: batch, N: words, D: features, an even number.
"""

from minirc import Tensor


def rotate(x: Tensor, base: float) -> Tensor:
    """x (B, N, D), each pair (a, b) = (x[i], x[i + D/2]) of word p rotated by θ = p/base^(2i/D):

    a' = a·cos θ - b·sin θ      b' = a·sin θ + b·cos θ      (p and i count from 0)
    """
    # BEGIN SOLUTION
    import numpy as np

    from minirc import concatenate

    _, length, dim = x.shape
    half = dim // 2
    angles = np.arange(length)[:, None] / base ** (2 * np.arange(half) / dim)  # (N, D/2)
    cos, sin = np.cos(angles), np.sin(angles)
    a, b = x[:, :, :half], x[:, :, half:]
    return concatenate([a * cos - b * sin, a * sin + b * cos], axis=-1)
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import call, mistake, normal, part

MAY_USE = ["operations"]
PARTS = [
    part("one pair", 4, call("rotate", normal(1, 3, 2), 100), call("rotate", normal(2, 4, 2), 10)),
    part("all pairs", 6, call("rotate", normal(2, 3, 4), 100), call("rotate", normal(3, 5, 6), 30)),
]
MISTAKES = [
    mistake(
        "rotated the wrong way",
        "The minus belongs to b·sin θ.",
        "np.sin(angles)",
        "-np.sin(angles)",
    ),
    mistake(
        "positions from 1",
        "The word at position 0 is not rotated.",
        "arange(length)",
        "arange(1, length + 1)",
    ),
    mistake("wrong frequencies", "The exponent is 2i/D.", "2 * np.arange(half)", "np.arange(half)"),
    mistake("times for divided by", "Later pairs have lower frequencies.", "] / base", "] * base"),
    mistake("base written in", "Use the argument `base`.", "/ base", "/ 10_000"),
    mistake(
        "neighbours paired",
        "Feature i is paired with feature i + D/2.",
        "x[:, :, :half], x[:, :, half:]",
        "x[:, :, 0::2], x[:, :, 1::2]",
    ),
    mistake(
        "neighbours paired",
        "Some models pair (2i, 2i + 1). Here feature i is paired with feature i + D/2.",
        "x[:, :, :half], x[:, :, half:]\n"
        "    return concatenate([a * cos - b * sin, a * sin + b * cos], axis=-1)",
        "x[:, :, 0::2, None], x[:, :, 1::2, None]\n"
        "    cos, sin = cos[..., None], sin[..., None]\n"
        "    return concatenate([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)",
    ),
]
