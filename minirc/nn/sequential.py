"""Layers one after the other."""

from collections.abc import Callable
from typing import Any

from minirc.nn.module import Module


class Sequential(Module):
    """Each layer gets the output of the one before. A function, such as minirc.relu, will do."""

    def __init__(self, *layers: Callable[..., Any]) -> None:
        for layer in layers:
            if isinstance(layer, type) or not callable(layer):
                raise TypeError(f"Sequential takes layers or functions, one by one, not {layer!r}")
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __len__(self) -> int:
        return len(self.layers)
