"""Collecting the attention maps of any model, without its layers knowing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from minirc.autograd import Array, Tensor
from minirc.autograd.checks import check_shape
from minirc.autograd.device import to_device
from minirc.nn.module import Module, observers


@contextmanager
def record_attention(model: Module) -> Iterator[dict[str, Tensor]]:
    """Collect every attention map that `model` computes inside this block.

    The keys are the layer's path and the map's name, as in "attention.context_to_question". A
    layer that runs again adds "#2", "#3" and so on. After a backward pass each map has a `.grad`.
    """
    paths = {module: path for path, module in model.named_modules()}
    maps: dict[str, Tensor] = {}

    def observe(module: Module, result: Any) -> None:
        if module in paths and module.attention_maps:
            for name, weights in zip(module.attention_maps, result[1:], strict=True):
                key = f"{paths[module]}.{name}".lstrip(".")
                earlier = sum(other.partition("#")[0] == key for other in maps)
                maps[f"{key}#{earlier + 1}" if earlier else key] = weights.retain_grad()

    token = observers.set((*observers.get(), observe))
    try:
        yield maps
    finally:
        observers.reset(token)


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """`weights[i, j]` is how much the word `rows[i]` attends to `columns[j]`, in one head.

    `head` is None in a layer without heads, and `gradient` is None before a backward pass.
    """

    layer: str
    head: int | None
    rows: Sequence[str] = field(repr=False)
    columns: Sequence[str] = field(repr=False)
    weights: Array = field(repr=False)
    gradient: Array | None = field(repr=False)

    @property
    def weight_times_gradient(self) -> Array:
        """To first order, how far the differentiated number would fall if a weight were 0."""
        if self.gradient is None:
            raise RuntimeError(f"{self.layer} has no gradient: call backward(), then label it")
        return self.weights * self.gradient


def label_attention(
    layer: str, recorded: Tensor, rows: Sequence[str], columns: Sequence[str], example: int = 0
) -> list[AttentionMap]:
    """One example of a recorded batch, as a map for each head, with its words.

    `recorded` is (batch, heads, rows, columns), (batch, rows, columns), or (batch, columns) for a
    single row. Where the batch is padded, the padding needs names too.
    """

    def by_head(array: Array) -> Array:
        own = to_device(array[example], "cpu")
        return own.reshape((1,) * (3 - own.ndim) + own.shape)  # (heads, rows, columns)

    weights = by_head(recorded.data)
    check_shape(layer, weights, heads=None, rows=len(rows), columns=len(columns))
    gradients = [None] * len(weights) if recorded.grad is None else by_head(recorded.grad)
    return [
        AttentionMap(layer, head if recorded.ndim == 4 else None, rows, columns, *arrays)
        for head, arrays in enumerate(zip(weights, gradients, strict=True))
    ]
