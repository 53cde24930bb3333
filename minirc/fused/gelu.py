"""The twin of nn/feed_forward.py, for the tanh form of GELU: a dozen operations become one."""

import math

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.autograd.support.device import device_of
from minirc.fused.twins import twin

A = math.sqrt(2 / math.pi)
B = 0.044715 * A
BLOCK = {"cpu": 2**15, "cuda": 2**30}  # entries at a time


@twin(nn.FeedForward, only=lambda layer, x: layer.activation == "gelu_tanh")
def forward(layer: nn.FeedForward, x: Tensor) -> Tensor:
    return layer.contract(gelu_tanh(layer.expand(x)))


@primitive
def gelu_tanh(x: Array) -> tuple[Array, Backward]:
    """y = x·s with s = ½(1 + tanh(Ax + Bx³)), so dy/dx = s + y(1 - s)(2A + 6Bx²)."""
    y = array_module(x).empty(x.shape, x.dtype)
    slope = gelu_into(y, x)
    return y, lambda grad: grad * slope


def gelu_into(result: Array, x: Array) -> Array:
    """Write GELU of x into `result`, which may be x itself. Returns the slope."""
    entries, y, size = x.ravel(), result.ravel(), BLOCK[device_of(x)]
    slope = np.empty_like(entries)
    for block in (slice(first, first + size) for first in range(0, x.size, size)):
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
