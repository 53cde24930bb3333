"""A feed-forward network with a gate (Shazeer, 2020)."""

from minirc.autograd import Tensor
from minirc.nn.linear import Linear
from minirc.nn.module import Module


def silu(x: Tensor) -> Tensor:
    """x·σ(x), a smooth ReLU that is also called Swish."""
    return x * x.sigmoid()


class SwiGLU(Module):
    """y = (silu(xG)∘xW₁)W₂: one projection of x decides how much of another gets through.

    The hidden layer is 8/3·dim wide unless you say, which gives the three matrices as many weights
    as FeedForward's two.
    """

    def __init__(self, dim: int, hidden_size: int | None = None) -> None:
        hidden_size = 8 * dim // 3 if hidden_size is None else hidden_size
        self.gate = Linear(dim, hidden_size, bias=False)  # G
        self.expand = Linear(dim, hidden_size, bias=False)  # W₁
        self.contract = Linear(hidden_size, dim, bias=False)  # W₂

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(silu(self.gate(x)) * self.expand(x))  # (..., dim)
