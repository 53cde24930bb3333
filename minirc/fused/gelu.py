"""The twin of nn/feed_forward.py, for both forms of GELU. A block at a time stays in the cache."""

import math
from collections.abc import Iterator

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.autograd.further.gaussian import area, curve
from minirc.autograd.support.device import device_of
from minirc.fused.twins import twin

A = math.sqrt(2 / math.pi)
B = 0.044715 * A
BLOCK = {"cpu": 2**15, "cuda": 2**30}  # entries at a time


def has_gelu(layer: nn.FeedForward, x: Tensor) -> bool:
    """On a GPU, the exact form has a kernel for Φ in place of a twin."""
    return layer.activation == "gelu_tanh" or (
        layer.activation == "gelu" and type(x.data) is np.ndarray
    )


@twin(nn.FeedForward, only=has_gelu)
def forward(layer: nn.FeedForward, x: Tensor) -> Tensor:
    return layer.contract((gelu if layer.activation == "gelu" else gelu_tanh)(layer.expand(x)))


@primitive
def gelu(x: Array) -> tuple[Array, Backward]:
    """y = x·Φ(x), so dy/dx = Φ(x) + x·Φ'(x)."""
    entries, y, cdf = x.ravel(), np.empty(x.size, x.dtype), []
    for block in _blocks(x):
        cdf.append(area(entries[block]))
        np.multiply(entries[block], cdf[-1], out=y[block])

    def backward(grad: Array) -> Array:
        grad, result = grad.ravel(), np.empty_like(y)
        for block, below in zip(_blocks(x), cdf, strict=True):
            slope = curve(entries[block]) * entries[block] + below
            np.multiply(grad[block], slope, out=result[block])
        return result.reshape(x.shape)

    return y.reshape(x.shape), backward


@primitive
def gelu_tanh(x: Array) -> tuple[Array, Backward]:
    """y = x·s with s = ½(1 + tanh(Ax + Bx³)), so dy/dx = s + y(1 - s)(2A + 6Bx²)."""
    y = array_module(x).empty(x.shape, x.dtype)
    slope = gelu_into(y, x)
    return y, lambda grad: grad * slope


def gelu_into(result: Array, x: Array) -> Array:
    """Write GELU of x into `result`, which may be x itself. Returns the slope."""
    entries, y = x.ravel(), result.ravel()
    slope = np.empty_like(entries)
    for block in _blocks(x):
        square = np.multiply(entries[block], entries[block], out=slope[block])
        s = B * square
        s += A
        s *= entries[block]
        np.tanh(s, out=s)
        s += 1
        s *= 0.5
        np.multiply(entries[block], s, out=y[block])
        square *= 6 * B  # the slope is cheapest now, while this block is in the cache
        square += 2 * A
        square *= 1 - s
        square *= y[block]
        square += s
    return slope.reshape(x.shape)


def _blocks(x: Array) -> Iterator[slice]:
    size = BLOCK[device_of(x)]
    return (slice(first, first + size) for first in range(0, x.size, size))
