"""Low-rank adaptation (Hu et al., 2021): fine-tune a model by training a small change to it.

W stays frozen, so it needs no gradient and no optimizer state. R: the rank.
"""

from collections.abc import Iterator

import numpy as np

from minirc.autograd import Tensor, no_grad
from minirc.autograd.support.device import agree, beside
from minirc.autograd.tensor import as_tensor
from minirc.changed_code import changed_code
from minirc.errors import InputError
from minirc.nn.checks.decoders import check_sizes
from minirc.nn.linear import Linear
from minirc.nn.module import Module, Parameter, blank_weights, evaluating, uniform
from minirc.nn.probes.taps import unwatched


class LoRA(Linear):
    """Low-rank adaptation of a Linear: y = xW + b + (α/R)·xAB. Only A and B are trained.

    W and b are those of `layer`, and R is the rank. B starts at 0, so the layer starts as it was. A
    must not, or neither would get a gradient.
    """

    def __init__(self, layer: Linear, rank: int, alpha: float = 16.0) -> None:
        check_sizes(rank=rank)
        self.weight, self.bias, self.rank, self.alpha = layer.weight, layer.bias, rank, alpha
        for parameter in layer.parameters():
            parameter.requires_grad = False
        inputs, outputs = self.weight.shape
        a, b = uniform(inputs, rank, bound=inputs**-0.5).data, np.zeros((rank, outputs))
        self.down, self.up = (
            Parameter(beside(matrix.astype(self.weight.dtype), self.weight.data))
            for matrix in (a, b)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = super().forward(x)  # (..., out)
        narrow = x @ self.down * (self.alpha / self.rank)  # (..., R)
        return y + narrow @ self.up

    def merged(self) -> Linear:
        """The Linear that computes the same: W + (α/R)·AB."""
        with blank_weights():
            layer = Linear(len(self.down), self.up.shape[1], bias=False)
        layer.weight.data = (
            self.weight.data + self.alpha / self.rank * self.down.data @ self.up.data
        )
        layer.bias = self.bias
        return layer


def add_lora(model: Module, rank: int, alpha: float = 16.0) -> None:
    """Freeze `model`, and wrap each Linear in its attention layers in a LoRA."""
    found = [place for place in _linears(model) if place[0].attention_maps]
    if not found or any(isinstance(layer, LoRA) for *_, layer in _linears(model)):
        raise ValueError(
            "add_lora needs attention layers with a Linear in them, and none that is a LoRA yet; "
            "call merge_lora first, or wrap a layer yourself with nn.LoRA(layer, rank)"
        )
    check_sizes(rank=rank)
    for parameter in model.parameters():
        parameter.requires_grad = False
    for attention, name, layer in found:
        setattr(attention, name, LoRA(layer, rank, alpha))


def merge_lora(model: Module) -> None:
    """Add each LoRA's change to its weight, and unfreeze the model. Its output stays the same."""
    adapted = [(owner, name, x) for owner, name, x in _linears(model) if isinstance(x, LoRA)]
    merged = [_checked_merge(layer) for *_, layer in adapted]  # all of them or, on an error, none
    for (owner, name, _), layer in zip(adapted, merged, strict=True):
        setattr(owner, name, layer)
    for parameter in model.parameters() if adapted else ():
        parameter.requires_grad = True


def _checked_merge(layer: LoRA) -> Linear:
    """`merged` repeats the equation of `forward`, so a change to one needs a change to both."""
    values = np.random.default_rng(0).standard_normal((2, 3, len(layer.weight)))
    with no_grad(), unwatched(), evaluating(layer):
        x = as_tensor(values, layer.weight)
        expected, changes = changed_code(lambda: layer(x))
        merged, matching_changes = changed_code(lambda: layer.merged())
        found, in_both = changed_code(lambda: merged(x))
    changes = [change for change in changes if change not in in_both]
    tolerance = max(1e-4, 10 * np.finfo(layer.weight.dtype).eps)
    if (changes and not matching_changes) or not agree(found.data, expected.data, tolerance):
        cause = "; ".join(changes + matching_changes) or "they give different outputs"
        raise InputError(
            "cannot merge this LoRA, since `merged` may not compute what `forward` does "
            f"({cause}). Make the same change in LoRA.merged, or undo it"
        )
    return merged


def _linears(model: Module) -> Iterator[tuple[Module, str, Linear]]:
    """Each Linear, with the layer that holds it and its name there."""
    for _, owner in model.named_modules():
        for name, layer in list(vars(owner).items()):
            if isinstance(layer, Linear):
                yield owner, name, layer
