"""Cross-entropy, and the mean squared error."""

from typing import Any

import numpy as np

from minirc.autograd import Mask, Tensor, log_softmax, where
from minirc.autograd.support.device import to_device
from minirc.autograd.tensor import as_tensor
from minirc.errors import ShapeError
from minirc.nn.checks.arguments import check_classes


def cross_entropy(
    logits: Tensor,
    targets: Any,
    mask: Mask | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> Tensor:
    """The mean of -ln softmax(logits)[target], for logits (..., C) and integer targets (...).

    `mask` keeps the classes that may be chosen. Targets equal to `ignore_index` do not count.
    `label_smoothing` is the fraction of each target that is spread evenly over those classes.
    """
    targets = to_device(targets, "cpu")
    check_classes(logits, targets, ignore_index, label_smoothing)
    rows = np.flatnonzero(targets != ignore_index)  # (R,)
    log_p = log_softmax(logits, mask=mask).reshape(-1, logits.shape[-1])
    scores = log_p[rows, targets.reshape(-1)[rows].astype(np.intp)]  # (R,)
    if label_smoothing:
        allowed = log_p[rows] > -np.inf  # (R, C)
        evenly = where(allowed, log_p[rows], 0).sum(axis=1) / allowed.sum(axis=1)
        scores = (1 - label_smoothing) * scores + label_smoothing * evenly
    return -scores.mean() if len(rows) else scores.sum()


def mse_loss(predictions: Tensor, targets: Any) -> Tensor:
    """The mean squared error: the mean of (prediction - target)²."""
    targets = as_tensor(targets, predictions)
    if targets.shape != predictions.shape:  # (B, 1) against (B,) would compare every pair
        raise ShapeError(
            f"mse_loss got predictions {predictions.shape} and targets {targets.shape}, "
            "expected the same shape"
        )
    errors = predictions - targets
    return (errors * errors).mean()
