"""Write the layer: the answer pointer.

Attention is used twice, with the same parameters, and its weights are the answer. In between, the
state reads what the first step pointed at. B: batch, N: words, D: features, A: hidden features.
"""

from minirc import Mask, Tensor, nn


def pointer(
    h: Tensor, state: Tensor, w: Tensor, v: Tensor, cell: nn.GRUCell, mask: Mask
) -> tuple[Tensor, Tensor]:
    """p_start and p_end, (B, N) each, for words h (B, N, D), state (B, D), w (2, D, A) and v (A,):

    point(s) = softmaxᵢ(v·tanh(hᵢ·w[0] + s·w[1])), over the words that the mask keeps
    p_start = point(state)
    p_end = point(cell(Σᵢ p_startᵢ hᵢ, state))
    """
    # BEGIN SOLUTION
    from minirc import softmax

    def point(s: Tensor) -> Tensor:
        return softmax((h @ w[0] + (s @ w[1])[:, None, :]).tanh() @ v, mask=mask)

    p_start = point(state)
    return p_start, point(cell((p_start[:, :, None] * h).sum(axis=1), state))
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises.cases import Case, call, layer, lengths, mistake, normal, part

MAY_USE = ["operations"]


def case(mask: Mask, d: int, a: int) -> Case:
    arrays = normal(*mask.shape, d), normal(len(mask), d), normal(2, d, a), normal(a)
    return call("pointer", *arrays, layer("nn.GRUCell", d, d), mask)


PARTS = [
    part("without padding", 7, case(lengths(5, 5, 5), 2, 4), case(lengths(4, 4), 3, 6)),
    part("with padding", 3, case(lengths(2, 5, 3), 2, 4), case(lengths(4, 2), 3, 6)),
]
MISTAKES = [
    mistake(
        "state not updated",
        "The end is found from the cell's result.",
        "point(cell(",
        "point((lambda _, s: s)(",
    ),
    mistake(
        "cell's arguments swapped",
        "It takes its input first, and then the state.",
        "(p_start[:, :, None] * h).sum(axis=1), state",
        "state, (p_start[:, :, None] * h).sum(axis=1)",
    ),
    mistake("mean for sum", "p_start sums to 1 already.", "h).sum(axis=1)", "h).mean(axis=1)"),
    mistake("no tanh", "Without it, the state moves no weight.", ".tanh()", ""),
]
