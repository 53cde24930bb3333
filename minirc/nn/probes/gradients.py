"""A model's attention maps together with their gradients, for weight × gradient."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

import numpy as np

from minirc.autograd import Tensor
from minirc.autograd.graph import backpropagate
from minirc.autograd.support.modes import recording, switched
from minirc.nn.module import Module, evaluating
from minirc.nn.probes.taps import attention_layers, open_watches, record_attention


@contextmanager
def inspecting(model: Module, graph: bool = False) -> Iterator[dict[str, Tensor]]:
    """`record_attention` without dropout. With `graph`, even frozen layers record a graph."""
    frozen = [p for p in model.parameters() if not p.requires_grad] if graph else []
    for parameter in frozen:
        parameter.requires_grad = True
    try:
        with evaluating(model), switched(recording, graph), record_attention(model) as maps:
            yield maps
    finally:
        for parameter in frozen:
            parameter.requires_grad = False


def with_gradients(maps: Mapping[str, Tensor], output: Tensor) -> dict[str, Tensor]:
    """A copy of each map, whose `.grad` is that of `output`. No other `.grad` changes."""
    wanted = set(maps.values())
    passed = backpropagate(output, np.ones_like(output.data), free=False)
    # The pass stops at the first map, as the layers before it are of no interest.
    found = dict(islice(((x, grad) for x, grad in passed if x in wanted), len(wanted)))
    copies = {name: weights.detach() for name, weights in maps.items()}
    for name, weights in maps.items():
        copies[name].grad = found[weights] if weights in found else np.zeros_like(weights.data)
    return copies


def edited_maps(model: Module) -> set[str]:
    """The names of the maps that an open `edit_attention` block edits."""
    return {
        path
        for path, layer in attention_layers(model).items()
        for watch in open_watches()
        for name in watch.edits
        if name.partition("#")[0] == watch.key(layer, path.split(".")[-1])
    }
