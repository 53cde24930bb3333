"""Derive the backward: cross-entropy.

The softmax and the logarithm together have a simpler gradient than either alone. `grad` is a single
number here, and it need not be 1.
"""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def cross_entropy(logits: Array, *, targets: Array) -> tuple[Array, Backward]:
    """The mean of -ln softmax(logits)[target], for logits (batch, classes) and targets (batch,)."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    rows = np.arange(len(logits))

    def backward(grad: Array) -> Array:
        # BEGIN SOLUTION
        difference = np.exp(log_p)
        difference[rows, targets] -= 1
        return grad * difference / len(logits)
        # END SOLUTION

    return -log_p[rows, targets].mean(), backward


# BEGIN CASES
from minirc.course.exercises import call, mistake, normal, part
from minirc.course.exercises.built_in import UPSTREAM

PARTS = [
    part(
        "the gradient",
        8,
        call("cross_entropy", normal(3, 5), targets=np.array([4, 0, 4])),
        call("cross_entropy", normal(4, 2), targets=np.array([1, 0, 0, 1])),
    ),
    part(
        "large logits",
        2,
        call("cross_entropy", np.array([[1000.0, 999.0, 0.0]]), targets=np.array([2])),
        call("cross_entropy", 800 + normal(2, 4), targets=np.array([0, 3])),
    ),
]
MISTAKES = [
    mistake("target left out", "The target's logit also appears outside the sum.", "-= 1", "-= 0"),
    mistake("ln p for p", "The gradient holds the probabilities.", "np.exp(log_p)", "log_p.copy()"),
    mistake(
        "whole columns for the targets",
        "Each row has one target: index with [rows, targets].",
        "difference[rows, targets]",
        "difference[:, targets]",
    ),
    mistake(*UPSTREAM, "grad * difference", "difference"),
]
