"""Write the layer: LoRA, a low-rank change to a linear layer.

LoRA keeps a pretrained weight W, and trains two small matrices, `down` and `up`, whose product is
added to it. W is frozen outside these functions, so treat it like any other Tensor here.
B: batch, N: tokens, D: input features, E: output features, R: the rank.
"""

from minirc import Tensor


def lora(x: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor, alpha: float) -> Tensor:
    """x·weight + bias + (alpha/R)·x·down·up, which is (B, N, E).

    x is (B, N, D), weight (D, E), bias (E,), down (D, R) and up (R, E).
    """
    # BEGIN SOLUTION
    scale = alpha / down.shape[1]
    change = (x @ down) @ up  # in this order, no (D, E) matrix is made
    return x @ weight + bias + scale * change
    # END SOLUTION


def merged_weight(weight: Tensor, down: Tensor, up: Tensor, alpha: float) -> Tensor:
    """The one matrix (D, E) with which a plain linear layer computes the same as `lora`."""
    # BEGIN SOLUTION
    scale = alpha / down.shape[1]
    change = down @ up
    return weight + scale * change
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import call, mistake, normal, part

MAY_USE = ["operations"]
PARTS = [
    part(
        "lora",
        7,
        call("lora", normal(1, 2, 4), normal(4, 5), normal(5), normal(4, 2), normal(2, 5), 6.0),
        call("lora", normal(2, 5, 4), normal(4, 4), normal(4), normal(4, 3), normal(3, 4), 16.0),
    ),
    part(
        "merged_weight",
        3,
        call("merged_weight", normal(3, 4), normal(3, 2), normal(2, 4), 6.0),
        call("merged_weight", normal(5, 5), normal(5, 3), normal(3, 5), 16.0),
    ),
]
MISTAKES = [
    mistake(
        "wrong scale",
        "The change is multiplied by alpha/R.",
        "alpha / down.shape[1]",
        "1",
        "alpha",
        "1 / down.shape[1]",
        "alpha * down.shape[1]",
        "down.shape[1] / alpha",
    ),
    mistake(
        "another size for the rank",
        "R is the size that `down` and `up` share.",
        "down.shape[1]",
        "down.shape[0]",
        "up.shape[1]",
    ),
    mistake(
        "pretrained layer scaled too",
        "Only the change is multiplied by alpha/R.",
        "x @ weight + bias + scale * change",
        "scale * (x @ weight + bias + change)",
    ),
    mistake(
        "pretrained weight left out", "The change is added to it.", "return weight + ", "return "
    ),
    mistake("pretrained weight left out", "The change is added to it.", "x @ weight + ", ""),
    mistake("bias left out", "The pretrained layer keeps it.", "weight + bias + s", "weight + s"),
]
