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
        raise NotImplementedError  # your code here

    return -log_p[rows, targets].mean(), backward
