"""Write the function: count a GPT's floating-point operations (FLOPs).

Nearly all of them are in matrix products, so count only those. A multiplication and an addition are
one FLOP each, and a sum of n products counts as n of each.
B: texts in a batch, N: tokens in a text, D: features, L: blocks, V: tokens in the vocabulary.
"""


def matmul_flops(rows: int, inner: int, columns: int) -> int:
    """Of the product of a (rows, inner) matrix and an (inner, columns) matrix."""
    # BEGIN SOLUTION
    return 2 * rows * inner * columns
    # END SOLUTION


def block_flops(length: int, dim: int) -> int:
    """Of one block's forward pass on one text.

    Attention projects the queries, keys, values and its output, each from D to D features. It
    computes all N × N scores, and mixes the values. The feed-forward layer goes to 4D and back.
    """
    # BEGIN SOLUTION
    projections = 4 * matmul_flops(length, dim, dim)
    attention = matmul_flops(length, dim, length) + matmul_flops(length, length, dim)
    return projections + attention + 2 * matmul_flops(length, dim, 4 * dim)
    # END SOLUTION


def step_flops(batch: int, length: int, dim: int, blocks: int, vocabulary: int) -> int:
    """Of one step of training: the blocks and the logits (N, V), forward and backward.

    The backward of a product is two products of the same cost, one for each of its inputs.
    """
    # BEGIN SOLUTION
    forward = blocks * block_flops(length, dim) + matmul_flops(length, dim, vocabulary)
    return 3 * batch * forward
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import mistake, part, values

PARTS = [
    part("matmul_flops", 2, values("matmul_flops", 3, 5, 7), values("matmul_flops", 10, 4, 1)),
    part("block_flops", 5, values("block_flops", 3, 10), values("block_flops", 50, 8)),
    part("step_flops", 3, *(values("step_flops", b, 5, 6, b + 2, 17 * b) for b in (2, 5))),
]
MISTAKES = [
    mistake("additions left out", "Each product is added to a sum.", "2 * rows", "rows"),
    mistake("a projection left out", "The output has one too.", "= 4 *", "= 3 *"),
    mistake("scores left out", "They grow with N², as mixing does.", " + attention", ""),
    mistake(
        "half of attention", "Scores and mixing cost the same.", "+ attention", "+ attention / 2"
    ),
    mistake("half of the feed-forward layer", "It has two products.", "2 * matmul", "matmul"),
    mistake("logits left out", "They are a product too.", "dim, vocabulary)", "dim, 0)"),
    mistake("a pass left out", "One forward, and two for backward.", "3 * b", "b", "2 * b"),
]
