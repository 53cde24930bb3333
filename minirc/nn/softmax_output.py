"""The simplest way to point at an answer. B: batch, N: context words, D: features."""

from minirc.autograd import Tensor
from minirc.autograd.checks import check_shape
from minirc.nn.linear import Linear
from minirc.nn.module import Module


class SoftmaxOutput(Module):
    """p_start = softmaxᵢ(w_start·hᵢ) and p_end = softmaxᵢ(w_end·hᵢ), unaware of each other."""

    def __init__(self, features: int) -> None:
        self.heads = Linear(features, 2, bias=False)  # softmax would cancel a bias

    def forward(self, context: Tensor) -> Tensor:
        """The start and end logits, (B, 2, N). The softmax and its mask are left to the loss."""
        check_shape("SoftmaxOutput context", context, batch=None, length=None, features=None)
        return self.heads(context).mT
