"""Collecting the attention maps of any model, without its layers knowing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minirc.autograd import Tensor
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
