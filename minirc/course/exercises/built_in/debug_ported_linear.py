"""Find the bug: a linear layer with weights from PyTorch.

PyTorch's nn.Linear stores its weight as (out, in), and minirc's as (in, out). This function runs a
transformer's feed-forward layers correctly with PyTorch's weights. In the attention's linear layers
it gives wrong numbers, and no error. Fix it.
"""

from minirc import Tensor


def ported_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """What PyTorch's nn.Linear gives for x (..., in), its weight (out, in) and its bias (out,)."""
    # BEGIN SOLUTION
    # STARTER: if weight.shape[0] != x.shape[-1]:
    # STARTER:     weight = weight.T
    # STARTER: return x @ weight + bias
    return x @ weight.T + bias  # always: the shape of a square matrix does not show its layout
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import calls, mistake, part

MAY_USE = ["operations"]
SHAPES = [  # not square first, since a reshape does nothing to a square matrix
    [(*rows, features), (out, features), (out,)]
    for rows, features, out in [((2,), 3, 5), ((2,), 3, 3), ((2, 3), 4, 4), ((2, 3), 4, 2)]
]
PARTS = [part("the bug", 10, *calls("ported_linear", *SHAPES))]
MISTAKES = [
    mistake(
        "square matrix not transposed",
        "A square weight fits either way round, so its shape cannot tell you its layout.",
        "weight.T",
        "(weight if len(weight) == x.shape[-1] else weight.T)",
    ),
    mistake(
        "reshape for a transpose",
        "A reshape keeps the order of the numbers, so it does not turn rows into columns.",
        "weight.T",
        "weight.reshape(x.shape[-1], -1)",
    ),
    mistake("bias left out", "It is added as it is.", " + bias", ""),
]
