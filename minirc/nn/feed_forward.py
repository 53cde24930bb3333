"""The transformer's feed-forward network (the MLP), which works on each position alone."""

import math
from collections.abc import Callable

from minirc.autograd import Tensor, silu
from minirc.autograd.further.gaussian import normal_cdf
from minirc.nn.checks.takes import takes
from minirc.nn.linear import Linear
from minirc.nn.module import Module


def gelu(x: Tensor) -> Tensor:
    """GELU, a smooth ReLU: x·Φ(x), where Φ(x) is the chance that a standard normal is below x."""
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
    """The transformer's feed-forward network, or MLP: y = activation(xW₁ + b₁)W₂ + b₂.

    The hidden layer is 4·dim wide by default.
    """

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


class SwiGLU(Module):
    """A gated MLP, y = (silu(xG)∘xW₁)W₂: one projection of x scales another, entry by entry.

    It is from Shazeer (2020), and silu(x) = x·σ(x). The hidden layer is 8/3·dim wide by default,
    which gives the three matrices as many weights as FeedForward's two.
    """

    def __init__(self, dim: int, hidden_size: int | None = None) -> None:
        hidden_size = 8 * dim // 3 if hidden_size is None else hidden_size
        self.gate = Linear(dim, hidden_size, bias=False)  # G
        self.expand = Linear(dim, hidden_size, bias=False)  # W₁
        self.contract = Linear(hidden_size, dim, bias=False)  # W₂

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(silu(self.gate(x)) * self.expand(x))  # (..., dim)
