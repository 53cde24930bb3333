"""Padding: the filler that makes the sequences of a batch equally long. A mask is False there."""

from typing import Any

import numpy as np

from minirc.autograd import Mask, Tensor, where
from minirc.autograd.support.device import constant, device_of
from minirc.autograd.support.guards import broadcasts_to
from minirc.autograd.support.indexing import as_mask, keeps_all
from minirc.autograd.support.masks import PaddingMask


def masked(x: Tensor, mask: Mask | None) -> tuple[Tensor, Mask]:
    """`x` (B, N, ...) with finite padding, and its mask as (B, N)."""
    keep = as_padding(mask, x)
    return x if mask is None else finite_padding(x, np.asarray(keep)), keep


def as_padding(mask: Mask | None, x: Any) -> Mask:
    """The mask (B, N) of the sequences `x`. No mask keeps every word."""
    keep = np.ones(x.shape[:2], bool) if mask is None else as_mask(mask).reshape(x.shape[:2])
    return keep.view(PaddingMask)


def finite_where_unseen(mask: Mask | None, *keys: Tensor) -> list[Tensor]:
    """The same for an attention's keys and values: one that no query sees is padding."""
    mask = None if mask is None else as_mask(mask)
    if mask is None or keeps_all(mask) or keeps_all(seen := np.atleast_2d(mask).any(axis=-2)):
        return list(keys)
    return [
        finite_padding(x, np.broadcast_to(seen, x.shape[:-1]))
        if broadcasts_to(seen.shape, x.shape[:-1])
        else x
        for x in keys
    ]


def finite_padding(x: Any, mask: Mask) -> Any:
    """`x` with 0 for any NaN or infinity in its padding. A weight of 0 times NaN would be NaN."""
    array = x.data if isinstance(x, Tensor) else x
    if keeps_all(mask) or (device_of(array) == "cpu" and np.isfinite(array[~mask]).all()):
        return x  # to find that out on a GPU, the host would have to wait for it
    real = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
    return where(constant(real, array) | np.isfinite(array), x, 0)
