"""Twins of the small layers: Linear, Embedding and Dropout."""

import numpy as np

from minirc.autograd import Array, Backward, Mask, Tensor, array_module, primitive
from minirc.autograd.device import beside


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return affine(x, weight) if bias is None else affine(x, weight, bias)


@primitive
def affine(x: Array, weight: Array, bias: Array | None = None) -> tuple[Array, Backward]:
    """y = xW + b as one large product, where `@` would make a small one for each batch item."""
    rows = x.reshape(-1, x.shape[-1])  # (R, in)
    y = rows @ weight  # (R, out)
    if bias is not None:
        y += bias

    def backward(grad: Array) -> tuple[Array, ...]:
        grad = grad.reshape(-1, grad.shape[-1])
        grads = (grad @ weight.T).reshape(x.shape), rows.T @ grad
        return grads if bias is None else (*grads, sum_rows(grad))

    return y.reshape(*x.shape[:-1], weight.shape[1]), backward


@primitive
def take_rows(table: Array, *, ids: Array) -> tuple[Array, Backward]:
    """y = table[ids]. The backward adds into a flat array, where `add.at` has a fast path."""
    ids = beside(ids.astype(np.intp, copy=False), table)

    def backward(grad: Array) -> Array:
        xp, width = array_module(table), table.shape[1]
        flat = xp.zeros(table.size, dtype=grad.dtype)
        xp.add.at(flat, (ids[..., None] * width + xp.arange(width)).reshape(-1), grad.reshape(-1))
        return flat.reshape(table.shape)

    return table.take(ids, axis=0), backward


@primitive
def dropout(x: Array, *, keep: Mask, p: float) -> tuple[Array, Backward]:
    """y = x·keep/(1 - p). It is linear and acts on each entry alone, so it is its own backward."""

    def scaled(array: Array) -> Array:
        result = keep.astype(array.dtype)
        result *= 1 / (1 - p)
        result *= array
        return result

    return scaled(x), scaled


def sum_rows(matrix: Array) -> Array:
    """matrix.sum(axis=-2) as a product with ones, which BLAS does several times as fast."""
    return array_module(matrix).ones(matrix.shape[-2], dtype=matrix.dtype) @ matrix
