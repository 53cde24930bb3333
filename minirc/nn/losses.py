"""Cross-entropy, and the mean squared error."""

from typing import Any

import numpy as np

from minirc.autograd import Mask, Tensor, concatenate, log_softmax, where
from minirc.autograd.support.device import to_device
from minirc.autograd.tensor import as_tensor
from minirc.errors import ShapeError
from minirc.nn.checks.arguments import check_classes
from minirc.nn.checks.masks import check_class_mask


def cross_entropy(
    logits: Tensor,
    targets: Any,
    mask: Mask | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    *,
    reduction: str = "mean",
) -> Tensor:
    """The mean of -ln softmax(logits)[target], for logits (..., C) and integer targets (...).

    `mask` keeps the classes that may be chosen. Targets equal to `ignore_index` do not count.
    `label_smoothing` is the fraction of each target that is spread evenly over those classes.
    `reduction` may also be "sum", or "none" for each target's own loss.
    """
    targets = to_device(targets, "cpu")
    check_classes(logits, targets, ignore_index, label_smoothing)
    check_class_mask(mask, logits, targets, ignore_index)
    rows = np.flatnonzero(targets != ignore_index)  # (R,)
    log_p = log_softmax(logits, mask=mask).reshape(-1, logits.shape[-1])
    scores = log_p[rows, targets.reshape(-1)[rows].astype(np.intp)]  # (R,)
    if label_smoothing:
        allowed = log_p[rows] > -np.inf  # (R, C)
        evenly = where(allowed, log_p[rows], 0).sum(axis=1) / allowed.sum(axis=1)
        scores = (1 - label_smoothing) * scores + label_smoothing * evenly
    if reduction == "none":  # in the shape of the targets, with 0 for those that do not count
        counted = np.asarray(targets != ignore_index)
        return concatenate([[0], -scores])[counted.cumsum().reshape(counted.shape) * counted]
    return -reduced(scores, reduction) if len(rows) else reduced(scores, "sum")


def mse_loss(predictions: Tensor, targets: Any, *, reduction: str = "mean") -> Tensor:
    """The mean of (prediction - target)². `reduction` may also be "sum" or "none"."""
    targets = as_tensor(targets, predictions)
    if targets.shape != predictions.shape:  # (B, 1) against (B,) would compare every pair
        raise ShapeError(
            f"mse_loss got predictions {predictions.shape} and targets {targets.shape}, "
            "expected the same shape"
        )
    errors = predictions - targets
    return reduced(errors * errors, reduction)


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()
