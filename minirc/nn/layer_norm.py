"""Layer normalisation (Ba, Kiros and Hinton, 2016). D: features."""

import numpy as np

from minirc import fused
from minirc.autograd import Tensor
from minirc.autograd.checks import check_features
from minirc.nn.module import Module, Parameter


class LayerNorm(Module):
    """y = (x - μ)/√(σ² + ε)·γ + β, with the mean and variance of each word's own features."""

    def __init__(self, dim: int, eps: float = 1e-5) -> None:
        self.weight = Parameter(np.ones(dim, np.float32))  # γ
        self.bias = Parameter(np.zeros(dim, np.float32))  # β
        self.eps = float(eps)

    def forward(self, x: Tensor) -> Tensor:
        check_features("LayerNorm input", x, len(self.weight))
        if fused.enabled():
            return fused.layer_norm(x, self.weight, self.bias, eps=self.eps)
        centred = x - x.mean(axis=-1, keepdims=True)  # (..., D)
        variance = (centred * centred).mean(axis=-1, keepdims=True)  # (..., 1)
        return centred / (variance + self.eps).sqrt() * self.weight + self.bias
