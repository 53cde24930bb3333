"""Root-mean-square normalisation (Zhang and Sennrich, 2019). D: features."""

import numpy as np

from minirc.autograd import Tensor
from minirc.nn import arguments
from minirc.nn.module import Module, Parameter
from minirc.nn.takes import takes


class RMSNorm(Module):
    """y = x/√(mean(x²) + ε)·γ: a layer norm that neither subtracts the mean nor adds a bias."""

    def __init__(self, dim: int, eps: float = 1e-5) -> None:
        self.weight = Parameter(np.ones(dim, np.float32))  # γ
        self.eps = float(eps)

    @takes(x=arguments.rows_of_weight)
    def forward(self, x: Tensor) -> Tensor:
        mean_square = (x * x).mean(axis=-1, keepdims=True)  # (..., 1)
        return x / (mean_square + self.eps).sqrt() * self.weight  # (..., D)
