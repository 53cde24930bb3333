"""The twin of nn/convolution.py, for a convolution that takes each channel alone.

B: batch, T: steps, C: channels, K: the kernel's width.
"""

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.fused.twins import twin


def is_depthwise(layer: nn.Conv1d, x: Tensor) -> bool:
    alone = layer.groups == layer.in_channels == layer.weight.shape[2]
    return alone and layer.stride == layer.dilation == 1


@twin(nn.Conv1d, only=is_depthwise, positions=2**31)  # a few may be too short for its kernel
def forward(layer: nn.Conv1d, x: Tensor) -> Tensor:
    y = depthwise(x, layer.weight, padding=layer.padding)
    return y if layer.bias is None else y + layer.bias


@primitive
def depthwise(x: Array, weight: Array, *, padding: tuple[int, int]) -> tuple[Array, Backward]:
    """yₜ = Σₖ xₜ₊ₖ∘wₖ, so dxₜ₊ₖ gets dyₜ∘wₖ, and dwₖ = Σₜ dyₜ∘xₜ₊ₖ. `weight` is (K, 1, C)."""
    xp, (B, T, C), K = array_module(x), x.shape, len(weight)
    inside, steps = slice(padding[0], padding[0] + T), T + sum(padding) - K + 1
    padded = xp.zeros((B, T + sum(padding), C), x.dtype)
    padded[:, inside] = x
    tiled = weight + xp.zeros((steps, 1), weight.dtype)  # (K, steps, C): long rows are quicker
    y = padded[:, :steps] * tiled[0]
    for k in range(1, K):
        y += padded[:, k : k + steps] * tiled[k]

    def backward(grad: Array) -> tuple[Array, Array]:
        grad_x = xp.zeros(padded.shape, grad.dtype)
        for k in range(K):
            grad_x[:, k : k + steps] += grad * tiled[k]
        by_place = [np.einsum("btc,btc->c", grad, padded[:, k : k + steps]) for k in range(K)]
        return grad_x[:, inside], xp.stack(by_place)[:, None]

    return y, backward
