"""The twin of nn/feed_forward.py, for the tanh form of GELU: a dozen operations become one."""

import math

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, primitive
from minirc.fused.twins import twin
from minirc.nn import feed_forward

A = 2 * math.sqrt(2 / math.pi)
B = 0.044715 * A
STOCK = feed_forward.ACTIVATIONS["gelu_tanh"]


@twin(nn.FeedForward, only=lambda layer: feed_forward.ACTIVATIONS[layer.activation] is STOCK)
def forward(layer: nn.FeedForward, x: Tensor) -> Tensor:
    return layer.contract(gelu_tanh(layer.expand(x)))


@primitive
def gelu_tanh(x: Array) -> tuple[Array, Backward]:
    """½(1 + tanh(u)) = σ(2u), so y = x·s with s = σ(Ax + Bx³), and dy/dx = s + y(1 - s)(A + 3Bx²)."""
    s = x * x
    s *= -B
    s -= A
    s *= x
    with np.errstate(over="ignore"):  # far below 0, s = 1/∞ = 0 is right
        np.exp(s, out=s)
    s += 1
    np.divide(1, s, out=s)
    y = x * s

    def backward(grad: Array) -> Array:
        slope = x * x
        slope *= 3 * B
        slope += A
        slope *= y
        slope *= 1 - s
        slope += s
        slope *= grad
        return slope

    return y, backward
