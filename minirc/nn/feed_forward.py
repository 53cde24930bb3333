"""The transformer's small network, which works on each word alone."""

import math
from collections.abc import Callable

from minirc.autograd import Tensor
from minirc.autograd.gaussian import normal_cdf
from minirc.nn.linear import Linear
from minirc.nn.module import Module
from minirc.nn.takes import takes


def gelu(x: Tensor) -> Tensor:
    """x·Φ(x), a smooth ReLU: x times the chance that a standard normal draw is below it."""
    return x * normal_cdf(x)


def gelu_tanh(x: Tensor) -> Tensor:
    """GELU with a tanh in place of Φ, as some published models have it."""
    return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh())


# Each name is looked up when it is called, so that your own `gelu` runs if you put one there.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda x: x.relu(),
    "gelu": lambda x: gelu(x),
    "gelu_tanh": lambda x: gelu_tanh(x),
}


class FeedForward(Module):
    """y = activation(xW₁ + b₁)W₂ + b₂. The hidden layer is 4·dim wide unless you say."""

    def __init__(self, dim: int, hidden_size: int | None = None, activation: str = "relu") -> None:
        if activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {list(ACTIVATIONS)}, got {activation!r}")
        hidden_size = 4 * dim if hidden_size is None else hidden_size
        self.expand = Linear(dim, hidden_size)
        self.activation = activation
        self.contract = Linear(hidden_size, dim)

    @takes(x="...")
    def forward(self, x: Tensor) -> Tensor:
        hidden = ACTIVATIONS[self.activation](self.expand(x))  # (..., hidden)
        return self.contract(hidden)  # (..., dim)
