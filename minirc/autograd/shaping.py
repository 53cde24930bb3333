"""Operations that only move entries about. Each backward moves the gradients back."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from minirc.autograd.support.device import Array, beside, to_device
from minirc.autograd.support.indexing import add_at, as_index, as_mask
from minirc.autograd.tensor import Backward, Operand, Tensor, primitive


@primitive
def reshape(x: Array, *, shape: tuple[int, ...]) -> tuple[Array, Backward]:
    """The same entries in another shape."""
    return x.reshape(shape), lambda grad: grad.reshape(x.shape)


@primitive
def transpose(x: Array, *, axes: tuple[int, ...]) -> tuple[Array, Backward]:
    """Axis i of the result is axis `axes[i]` of x. The inverse permutation undoes that."""

    def backward(grad: Array) -> Array:
        return grad.transpose(_inverse(axes))

    return x.transpose(axes), backward


@lru_cache
def _inverse(axes: tuple[int, ...]) -> list[int]:
    return sorted(range(len(axes)), key=lambda i: axes[i] % len(axes))


@primitive
def index(x: Array, *, key: Any) -> tuple[Array, Backward]:
    """y = x[key]. An entry gets the sum of the gradients of all the outputs that copy it."""
    key = as_index(key, x)
    return x[key], lambda grad: add_at(x.shape, key, grad)


@primitive
def _concatenate(*xs: Array, axis: int) -> tuple[Array, Backward]:
    """The arrays end to end along an existing axis. The gradient is split at the same points."""

    def backward(grad: Array) -> tuple[Array, ...]:
        seams = list(accumulate(x.shape[axis] for x in xs[:-1]))
        return tuple(np.split(grad, seams, axis=axis))

    return np.concatenate(xs, axis=axis), backward


@primitive
def _stack(*xs: Array, axis: int) -> tuple[Array, Backward]:
    """The arrays side by side along a new axis. Each gets its own slice of the gradient."""
    return np.stack(xs, axis=axis), lambda grad: tuple(np.moveaxis(grad, axis, 0))


@primitive
def _where(a: Array, b: Array, *, condition: Any) -> tuple[Array, Backward]:
    """y = a where the condition holds and b elsewhere. The one picked gets the gradient."""
    keep = as_mask(condition, a)
    return np.where(keep, a, b), lambda grad: (np.where(keep, grad, 0), np.where(keep, 0, grad))


@primitive
def astype(x: Array, *, dtype: Any) -> tuple[Array, Backward]:
    """The same entries in another dtype. The engine gives each gradient its input's dtype."""
    return x.astype(dtype, copy=False), lambda grad: grad


@primitive
def to(x: Array, *, device: str) -> tuple[Array, Backward]:
    """The same entries on another device."""
    return to_device(x, device), lambda grad: beside(grad, x)


def concatenate(xs: Iterable[Operand], axis: int = 0) -> Tensor:
    """Join Tensors along an existing axis, like `torch.cat`."""
    return _concatenate(*xs, axis=axis)


def stack(xs: Iterable[Operand], axis: int = 0) -> Tensor:
    """Join Tensors of one shape along a new axis."""
    return _stack(*xs, axis=axis)


def where(condition: Any, a: Operand, b: Operand) -> Tensor:
    """`a` where the boolean array `condition` is True, and `b` elsewhere."""
    return _where(a, b, condition=condition)
