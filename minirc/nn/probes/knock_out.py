"""Ablation, the commonest edit of attention: setting a head's weights to 0."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np

from minirc.autograd import Tensor, where
from minirc.errors import InputError
from minirc.nn.module import Module
from minirc.nn.probes.taps import Edit, attention_layers


def knock_out(model: Module, targets: Iterable[str]) -> dict[str, Edit]:
    """Ablation: edits for `edit_attention` that zero each target. "4.10" is head 10 of layer 4.

    Layers count from 0 among those with `heads`. A map's name zeroes all of it, and "NAME.2" one
    of its heads. "NAME#3" and "NAME#3.2" zero them only in the layer's third run.
    """
    maps = attention_layers(model)
    headed = [name for name, layer in maps.items() if hasattr(layer, "heads")]
    numbered = {str(number): name for number, name in enumerate(headed)}
    chosen: dict[str, set[int | None]] = defaultdict(set)
    for target in [targets] if isinstance(targets, str) else targets:
        layer, _, head = target.rpartition(".")
        layer = numbered.get(layer, layer)
        if layer.partition("#")[0] in maps and head.isdecimal():
            chosen[layer].add(int(head))
        elif target.partition("#")[0] in maps:
            chosen[target].add(None)
        else:
            numbers = f"LAYER.HEAD, with a layer from 0 to {len(headed) - 1}, or " * bool(headed)
            raise InputError(
                f"cannot knock out {target!r}; give {numbers}one of these maps: {', '.join(maps)}"
            )
    for name, heads in chosen.items():
        if heads == {0} and getattr(maps.get(name), "heads", None) == 1:
            heads.add(None)  # a single head need not have an axis
    return {name: partial(_zeroed, name=name, heads=heads) for name, heads in chosen.items()}


def _zeroed(weights: Tensor, name: str, heads: set[int | None]) -> Tensor:
    if None in heads:
        return weights * 0
    count = weights.shape[1] if weights.ndim == 4 else 0  # (batch, heads, rows, columns)
    if strays := [head for head in heads if head not in range(count)]:
        fix = f"its heads are 0 to {count - 1}" if count else "it has none, so give its name alone"
        raise InputError(f"cannot knock out head {strays[0]} of {name}: {fix}")
    return where(np.array([head in heads for head in range(count)])[:, None, None], 0, weights)
