"""Low-rank adaptation (Hu et al., 2021): fine-tune a model by training a small change to it.

W stays frozen, so it needs no gradient and no optimizer state. R: the rank.
"""

from typing import Any

import numpy as np

from minirc.autograd import Tensor, no_grad
from minirc.autograd.support.device import agree, beside
from minirc.autograd.tensor import as_tensor
from minirc.changed_code import changed_code
from minirc.errors import InputError
from minirc.nn.buffers import replace_items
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
        _check_adaptable(layer, rank)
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
    found = [
        inner
        for _, layer in model.named_modules()
        for inner in vars(layer).values()
        if layer.attention_maps and isinstance(inner, Linear)
    ]
    if any(isinstance(layer, LoRA) for _, layer in model.named_modules()):
        raise ValueError("this model has a LoRA already; call merge_lora first")
    if not found:
        raise ValueError(
            "add_lora adapts attention layers, and this model has none with a Linear in it. Adapt "
            "a Linear yourself: `model.layer = nn.LoRA(model.layer, rank)`"
        )
    for layer in found:
        _check_adaptable(layer, rank)
    for parameter in model.parameters():
        parameter.requires_grad = False
    _replace_layers(model, {layer: LoRA(layer, rank, alpha) for layer in found})


def merge_lora(model: Module) -> None:
    """Add each LoRA's change to its weight, and unfreeze the model. Its output stays the same."""
    if isinstance(model, LoRA):
        raise ValueError("merge_lora changes a model's layers; for one LoRA, use layer.merged()")
    adapted = [layer for _, layer in model.named_modules() if isinstance(layer, LoRA)]
    _replace_layers(model, {layer: _checked_merge(layer) for layer in adapted})
    for parameter in model.parameters() if adapted else ():
        parameter.requires_grad = True


def _replace_layers(model: Module, new: dict[Any, Linear]) -> None:
    for _, owner in model.named_modules():
        replace_items(vars(owner), lambda _, x: new.get(x, x) if isinstance(x, Linear) else x)


def _check_adaptable(layer: Module, rank: int) -> None:
    """A LoRA keeps only the layer's weight and bias, and would drop anything else that it does."""
    check_sizes(rank=rank)
    if isinstance(layer, LoRA):
        raise ValueError("this layer is a LoRA already; use nn.LoRA(layer.merged(), rank)")
    if not isinstance(layer, Linear) or type(layer).forward is not Linear.forward:
        raise TypeError(f"LoRA adapts a plain nn.Linear, not a {type(layer).__name__}")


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
