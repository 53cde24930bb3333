"""Write the layer: splitting and merging heads.

Use `x.reshape(...)` and `x.transpose(...)`. A reshape alone gives the right shape with the wrong
numbers in it. B: batch, N: words, D: features, H: heads.
"""

from minirc import Tensor


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, N, D) to (B, H, N, D/H). Head 0 gets each word's first D/H features, and so on."""
    # BEGIN SOLUTION
    batch, length, _ = x.shape
    return x.reshape(batch, length, heads, -1).transpose(0, 2, 1, 3)
    # END SOLUTION


def merge_heads(x: Tensor) -> Tensor:
    """(B, H, N, D/H) back to (B, N, D)."""
    # BEGIN SOLUTION
    batch, _, length, _ = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, -1)
    # END SOLUTION


# BEGIN CASES
import numpy as np

from minirc.course.exercises import call, mistake, normal, part

MAY_USE = ["operations"]
PARTS = [
    part(
        "split_heads",
        5,
        call("split_heads", np.arange(12.0).reshape(1, 3, 4), 2),
        call("split_heads", normal(2, 5, 12), 3),
    ),
    part(
        "merge_heads",
        5,
        call("merge_heads", np.arange(12.0).reshape(1, 2, 3, 2)),
        call("merge_heads", normal(2, 3, 5, 4)),
    ),
]
MISTAKES = [
    mistake(
        "reshape without a transpose",
        "A reshape keeps the order of the numbers, so it mixes words and heads.",
        "heads, -1).transpose(0, 2, 1, 3)",
        "heads, -1).reshape(batch, heads, length, -1)",
    ),
    mistake(
        "reshape without a transpose",
        "Bring each word's heads side by side first.",
        "x.transpose(0, 2, 1, 3).reshape",
        "x.reshape",
    ),
    mistake(
        "heads after words",
        "The heads come second: (B, H, N, D/H).",
        ").transpose(0, 2, 1, 3)",
        ")",
    ),
    mistake(
        "heads interleaved",
        "A head gets features that lie side by side, not every H-th.",
        "heads, -1).transpose(0, 2, 1, 3)",
        "-1, heads).transpose(0, 3, 1, 2)",
    ),
]
