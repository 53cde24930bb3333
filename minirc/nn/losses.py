"""Cross-entropy."""

from typing import Any

import numpy as np

from minirc.autograd import Mask, Tensor, log_softmax
from minirc.nn import arguments
from minirc.nn.arguments import checked_by


@checked_by(arguments.classification)
def cross_entropy(
    logits: Tensor, targets: Any, mask: Mask | None = None, ignore_index: int | None = None
) -> Tensor:
    """The mean of -ln softmax(logits)[target], for logits (..., C) and integer targets (...).

    `mask` keeps the classes that may be chosen. Targets equal to `ignore_index` do not count.
    """
    classes = logits.shape[-1]
    rows = np.flatnonzero(targets != ignore_index)  # (R,)
    columns = targets.reshape(-1)[rows]  # (R,)
    log_probabilities = log_softmax(logits, mask=mask).reshape(-1, classes)
    return -log_probabilities[rows, columns].sum() / max(len(rows), 1)
