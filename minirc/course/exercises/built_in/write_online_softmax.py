"""Write the layer: the online softmax.

Attention can read its keys a block at a time, and never hold all of its scores. For each query it
keeps three things about the scores s and values v so far:

    largest = max s      total = Σ exp(s - largest)      weighted = Σ exp(s - largest)·v

When a block raises the largest, the old sums have to shrink to match. You will want
`minirc.maximum`. N: queries, M: keys in a block, E: features of a value.
"""

from minirc import Tensor


def absorb(
    largest: Tensor, total: Tensor, weighted: Tensor, scores: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """largest (N, 1), total (N, 1) and weighted (N, E) after one more block.

    The block has scores (N, M), which may be too large for exp, and values (M, E).
    """
    # BEGIN SOLUTION
    from minirc import maximum

    raised = maximum(largest, scores.max(axis=1, keepdims=True))  # (N, 1)
    shrink = (largest - raised).exp()  # (N, 1)
    shares = (scores - raised).exp()  # (N, M)
    total = shrink * total + shares.sum(axis=1, keepdims=True)
    return raised, total, shrink * weighted + shares @ values
    # END SOLUTION


def finish(total: Tensor, weighted: Tensor) -> Tensor:
    """softmax(s)·v over all the blocks, (N, E)."""
    # BEGIN SOLUTION
    return weighted / total
    # END SOLUTION


# BEGIN CASES
import numpy as np

from minirc.course.exercises import call, mistake, normal, part

MAY_USE = ["operations"]
PARTS = [
    part(
        "absorb",
        7,
        *(
            call("absorb", largest, 1 + abs(normal(n, 1)), normal(n, e), scores, normal(m, e))
            for (n, m, e), largest, scores in [
                ((2, 3, 4), np.array([[0.5], [2.0]]), np.array([[1.0, -1, 1.5], [0, 1, -0.5]])),
                ((3, 5, 2), 900.005 + normal(3, 1), 900 + normal(3, 5)),
            ]
        ),
    ),
    part("finish", 3, *(call("finish", 1 + abs(normal(n, 1)), normal(n, 4)) for n in (2, 3))),
]
MISTAKES = [
    mistake("old sums not rescaled", "They were made with the old largest.", "shrink * ", ""),
    mistake(
        "weighted not rescaled", "It shrinks as the total does.", "shrink * weighted", "weighted"
    ),
    mistake(
        "rescaled the wrong way", "The old sums shrink.", "largest - raised", "raised - largest"
    ),
    mistake(
        "old largest forgotten",
        "An earlier block may hold the largest score.",
        "maximum(largest, scores.max(axis=1, keepdims=True))",
        "scores.max(axis=1, keepdims=True)",
    ),
    mistake(
        "shifted by the old largest", "Use the new one.", "scores - raised", "scores - largest"
    ),
    mistake(
        "not normalized", "The weights sum to the total, not to 1.", "weighted / total", "weighted"
    ),
]
