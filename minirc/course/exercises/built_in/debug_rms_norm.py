"""Find the bug: a norm with the wrong gradient.

The forward is right, and every operation in it is minirc's own. Still the gradient is wrong.
Fix one line.
"""

from minirc import Tensor


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    """Each row of x (batch, features) over its root mean square, times the gain (features,)."""
    # BEGIN SOLUTION
    # STARTER: mean_square = (x.data * x.data).mean(axis=-1, keepdims=True)
    mean_square = (x * x).mean(axis=-1, keepdims=True)  # `.data` would cut the graph
    # END SOLUTION
    return x / (mean_square + 1e-5) ** 0.5 * gain


# BEGIN CASES
from minirc.course.exercises import calls, mistake, part

MAY_USE = ["operations"]
PARTS = [part("the bug", 10, *calls("rms_norm", [(2, 3), (3,)], [(4, 5), (5,)]))]
MISTAKES = [
    mistake("sum for mean", "The square root is of the mean square.", ".mean(", ".sum("),
    mistake("mean over the wrong axis", "Each row has its own.", "axis=-1", "axis=0", "axis=None"),
    mistake("no square root", "Divide by the root of the mean square.", " ** 0.5", ""),
]
