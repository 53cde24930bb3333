"""The simplest way to point at an answer. B: batch, N: context words, D: features."""

from minirc.autograd import Tensor
from minirc.nn.linear import Linear
from minirc.nn.module import Module
from minirc.nn.takes import takes


class SoftmaxOutput(Module):
    """p_start = softmaxᵢ(w_start·hᵢ) and p_end = softmaxᵢ(w_end·hᵢ), unaware of each other."""

    def __init__(self, features: int) -> None:
        self.heads = Linear(features, 2, bias=False)  # softmax would cancel a bias

    @takes(context="B N D")
    def forward(self, context: Tensor) -> Tensor:
        """The start and end logits, (B, 2, N). The softmax and its mask are left to the loss."""
        return self.heads(context).mT
