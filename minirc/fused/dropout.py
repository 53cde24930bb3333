"""The twin of nn/dropout.py."""

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, primitive
from minirc.autograd.support.random import Draws, mask_from, reserve
from minirc.fused.twins import twin


@twin(nn.Dropout, only=lambda layer, x: layer.training and layer.p > 0)
def forward(layer: nn.Dropout, x: Tensor) -> Tensor:
    return dropout(x, draws=reserve(x.data), p=layer.p)


@primitive
def dropout(x: Array, *, draws: Draws, p: float) -> tuple[Array, Backward]:
    """y = x·keep/(1 - p). It is linear and acts on each entry alone, so it is its own backward."""
    keep = mask_from(draws, x, p)

    def scaled(array: Array) -> Array:
        result = keep.astype(array.dtype)
        result *= 1 / (1 - p)
        result *= array
        return result

    return scaled(x), scaled
