"""Softmax and its logarithm, over the entries that a mask keeps."""

import numpy as np

from minirc.autograd.support.device import Array, Mask, constant
from minirc.autograd.support.guards import broadcasts_to
from minirc.autograd.support.indexing import as_mask, keeps_all
from minirc.autograd.support.masks import check_one_reading
from minirc.autograd.tensor import Backward, Operand, Tensor, primitive
from minirc.errors import ShapeError


def softmax(x: Operand, axis: int = -1, mask: Mask | None = None) -> Tensor:
    """Turn scores into weights that sum to 1. Masked entries get 0, as does a fully masked row."""
    if mask is not None:
        check_one_reading(mask, np.shape(x), allow_causal=True)
    return _softmax(x, axis=axis, mask=mask)


def log_softmax(x: Operand, axis: int = -1, mask: Mask | None = None) -> Tensor:
    """ln(softmax(x)), exact even where softmax rounds to 0. Masked entries get -inf."""
    if mask is not None:
        check_one_reading(mask, np.shape(x), allow_causal=True)
    return _log_softmax(x, axis=axis, mask=mask)


@primitive
def _softmax(x: Array, *, axis: int, mask: Mask | None) -> tuple[Array, Backward]:
    """yᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), so dxᵢ = yᵢ·(dyᵢ - Σⱼ dyⱼ·yⱼ)."""
    y = np.exp(_shifted(x, axis, mask))
    y /= _normaliser(y, axis)

    def backward(grad: Array) -> Array:
        return (grad - (grad * y).sum(axis=axis, keepdims=True)) * y

    return y, backward


@primitive
def _log_softmax(x: Array, *, axis: int, mask: Mask | None) -> tuple[Array, Backward]:
    """yᵢ = xᵢ - ln Σⱼ exp(xⱼ), so dxᵢ = dyᵢ - exp(yᵢ)·Σⱼ dyⱼ."""
    y = _shifted(x, axis, mask)
    total = _normaliser(exponentials := np.exp(y), axis)
    y -= np.log(total)

    def backward(grad: Array) -> Array:
        if mask is not None:
            grad = np.where(y == -np.inf, 0, grad)  # a masked output is a constant
        share = exponentials * (grad.sum(axis=axis, keepdims=True) / total)
        return np.subtract(grad, share, out=share)  # in place, as a vocabulary makes these large

    return y, backward


def _shifted(x: Array, axis: int, mask: Mask | None) -> Array:
    """x - max(x), which has the same softmax and cannot overflow in exp. -inf where masked.

    The mask comes first: a large score under it must not set the shift.
    """
    if mask is not None:
        mask = checked_mask(mask, x)
        x = x if keeps_all(mask) else np.where(constant(mask, x), x, -np.inf)
    largest = x.max(axis=axis, keepdims=True)
    return x - np.maximum(largest, np.finfo(x.dtype).min)  # -inf - (-inf) would be NaN


def checked_mask(mask: Mask, x: Array) -> Mask:
    mask = as_mask(mask)
    if not broadcasts_to(mask.shape, x.shape):
        gap = "None, " * (x.ndim - 2)
        raise ShapeError(
            f"softmax mask has shape {mask.shape}, expected one that broadcasts to the "
            f"scores' {x.shape}" + f"; a (batch, keys) mask needs mask[:, {gap}:]" * (x.ndim > 2)
        )
    return mask


def _normaliser(exponentials: Array, axis: int) -> Array:
    """Their sum, which holds exp(0) = 1 unless all are masked. Then 0/1 stands in for 0/0."""
    return np.maximum(exponentials.sum(axis=axis, keepdims=True), 1)
