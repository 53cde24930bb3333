"""Cross-entropy."""

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Mask, Tensor, log_softmax
from minirc.autograd.checks import as_ids
from minirc.autograd.device import to_device
from minirc.errors import ShapeError


def cross_entropy(
    logits: Tensor, targets: ArrayLike, mask: Mask | None = None, ignore_index: int | None = None
) -> Tensor:
    """The mean of -ln softmax(logits)[target], for logits (..., C) and integer targets (...).

    `mask` keeps the classes that may be chosen. Targets equal to `ignore_index` do not count.
    """
    targets = to_device(targets, "cpu")
    if not logits.shape or targets.shape != logits.shape[:-1]:
        raise ShapeError(
            f"cross_entropy got logits {logits.shape} and targets {targets.shape}, "
            "expected (..., classes) and (...)"
        )
    classes = logits.shape[-1]
    rows = np.flatnonzero(targets != ignore_index)  # (R,)
    columns = as_ids("cross_entropy targets", targets.reshape(-1)[rows], classes)  # (R,)
    log_probabilities = log_softmax(logits, mask=mask).reshape(-1, classes)
    return -log_probabilities[rows, columns].sum() / max(len(rows), 1)
