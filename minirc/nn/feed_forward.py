"""The transformer's small network, which works on each word alone."""

from minirc import fused
from minirc.autograd import Tensor
from minirc.autograd.gaussian import normal_cdf
from minirc.nn.linear import Linear
from minirc.nn.module import Module


def gelu(x: Tensor) -> Tensor:
    """x·Φ(x), a smooth ReLU: x times the chance that a standard normal draw is below it."""
    return fused.gelu(x) if fused.enabled() else x * normal_cdf(x)


ACTIVATIONS = {"relu": Tensor.relu, "gelu": gelu}


class FeedForward(Module):
    """y = activation(xW₁ + b₁)W₂ + b₂. The hidden layer is 4·dim wide unless you say."""

    def __init__(self, dim: int, hidden_size: int | None = None, activation: str = "relu") -> None:
        if activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {list(ACTIVATIONS)}, got {activation!r}")
        hidden_size = 4 * dim if hidden_size is None else hidden_size
        self.expand = Linear(dim, hidden_size)
        self.activation = activation
        self.contract = Linear(hidden_size, dim)

    def forward(self, x: Tensor) -> Tensor:
        hidden = ACTIVATIONS[self.activation](self.expand(x))  # (..., hidden)
        return self.contract(hidden)  # (..., dim)
