"""The twins of nn/norms.py. R: rows, D: features."""

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.autograd.support.matrices import sum_rows
from minirc.autograd.tensor import Gradient
from minirc.fused.twins import twin


@twin(nn.LayerNorm)
def forward(layer: nn.LayerNorm, x: Tensor) -> Tensor:
    return layer_norm(x, layer.weight, layer.bias, eps=layer.eps)


@primitive
def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float) -> tuple[Array, Backward]:
    """y = n·γ + β with n = (x - μ)/σ. With dn = dy·γ, dx = (dn - mean(dn) - n·mean(dn·n))/σ."""
    D = x.shape[-1]
    rows = x.reshape(-1, D)
    normal = rows - (rows @ array_module(x).ones(D, x.dtype) / D)[:, None]  # (R, D)
    inverse = 1 / np.sqrt(np.einsum("rd,rd->r", normal, normal) / D + eps)[:, None]  # (R, 1), 1/σ
    normal *= inverse
    y = normal * weight
    y += bias

    def backward(grad: Array) -> tuple[Gradient, ...]:
        grad = grad.reshape(-1, D)
        product = grad * normal
        grad_x = grad * weight
        grad_x -= (grad @ weight / D)[:, None]
        grad_x -= normal * (product @ weight / D)[:, None]
        grad_x *= inverse
        return grad_x.reshape(x.shape), lambda: sum_rows(product), lambda: sum_rows(grad)

    return y.reshape(x.shape), backward


@twin(nn.RMSNorm)
def rms_forward(layer: nn.RMSNorm, x: Tensor) -> Tensor:
    return rms_norm(x, layer.weight, eps=layer.eps)


@primitive
def rms_norm(x: Array, weight: Array, *, eps: float) -> tuple[Array, Backward]:
    """y = n·γ with n = x/σ. With dn = dy·γ, dx = (dn - n·mean(dn·n))/σ."""
    D = x.shape[-1]
    rows = x.reshape(-1, D)
    inverse = 1 / np.sqrt(np.einsum("rd,rd->r", rows, rows) / D + eps)[:, None]  # (R, 1), 1/σ
    normal = rows * inverse

    def backward(grad: Array) -> tuple[Gradient, ...]:
        product = grad.reshape(-1, D) * normal
        grad_x = grad.reshape(-1, D) * weight - normal * (product @ weight / D)[:, None]
        return (grad_x * inverse).reshape(x.shape), lambda: sum_rows(product)

    return (normal * weight).reshape(x.shape), backward
