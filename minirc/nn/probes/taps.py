"""Reading and replacing attention weights while a model runs.

A layer names its maps in `attention_maps`, and passes each through `tap` as soon as it has computed
it. Outside `record_attention` and `edit_attention`, `tap` does nothing.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from minirc.autograd import Tensor
from minirc.autograd.support.guards import broadcasts_to
from minirc.autograd.support.modes import switched
from minirc.autograd.tensor import as_tensor
from minirc.errors import InputError, ShapeError
from minirc.nn.module import Module, watcher

Edit = Callable[[Tensor], Any]


@dataclass
class Watch:
    """One `with` block: its model's layers by path, its edits, and where its maps go."""

    paths: dict[Module, str]
    edits: Mapping[str, Edit] = field(default_factory=dict)
    recorded: dict[str, Tensor] | None = None
    wrappers: Mapping[Module, Callable[..., Any]] = field(default_factory=dict)

    def key(self, layer: Module, name: str) -> str | None:
        return f"{self.paths[layer]}.{name}".lstrip(".") if layer in self.paths else None


@dataclass
class Call:
    """One layer while it runs."""

    layer: Module
    runs: Counter[Module]  # how often each layer has run in this pass of the outermost one
    tapped: list[Tensor] = field(default_factory=list)

    def edits(self, name: str) -> Iterator[tuple[str, Edit]]:
        for watch in _watches.get():
            key = watch.key(self.layer, name)
            for spelling in (key, f"{key}#{self.runs[self.layer]}") if key else ():
                if spelling in watch.edits:
                    yield spelling, watch.edits[spelling]


_watches: ContextVar[tuple[Watch, ...]] = ContextVar("watches", default=())
_call: ContextVar[Call | None] = ContextVar("call", default=None)


def tap(weights: Tensor) -> Tensor:
    """Mark the point in a layer at which its attention weights can be edited.

    It returns `weights`, edited if `edit_attention` says so. A layer's k-th tap is its k-th map.
    """
    if (call := _call.get()) is None:
        return weights
    names = list(call.layer.attention_maps)
    if len(call.tapped) < len(names):
        for key, edit in call.edits(names[len(call.tapped)]):
            weights = fitting(key, edit(weights), weights)
        call.tapped.append(weights)
    return weights


@contextmanager
def record_attention(model: Module) -> Iterator[dict[str, Tensor]]:
    """Collect every attention map that `model` computes inside this block.

    The keys are the layer's path and the map's name, as in "attention.context_to_question". A
    layer that runs again adds "#2", "#3" and so on. After a backward pass each map has a `.grad`.
    """
    maps: dict[str, Tensor] = {}
    with _watching(Watch(layer_paths(model), recorded=maps)):
        yield maps


@contextmanager
def edit_attention(model: Module, edits: Mapping[str, Edit]) -> Iterator[None]:
    """Inside this block, replace each named map by `edits[name](weights)`.

    The names are those of `record_attention`. Where one pass of the model runs a layer several
    times, a plain name edits every run, and "name#2" only the second.
    """
    known = attention_layers(model)
    for key, edit in edits.items():
        name, mark, run = key.partition("#")
        if name not in known or (mark and not (run.isdecimal() and int(run) > 0)):
            choices = f"choose from {', '.join(known)}" if known else "this model declares none"
            raise InputError(f"there is no attention map {key!r}; {choices}")
        if not callable(edit):
            raise TypeError(f"the edit of {key} must be a function, such as `lambda w: w * 0`")
    with _watching(Watch(layer_paths(model), dict(edits))):
        yield


def attention_layers(model: Module) -> dict[str, Module]:
    """The name of every map that `model` declares, with the layer that computes it."""
    return {
        f"{path}.{name}".lstrip("."): layer
        for layer, path in layer_paths(model).items()
        for name in layer.attention_maps
    }


def is_watched(layer: Module, for_editing: bool = False) -> bool:
    """Whether the layer's maps are being edited or, unless `for_editing`, recorded."""
    return any(
        layer in watch.paths
        and (
            (watch.recorded is not None and not for_editing)
            or any(f".{key}".startswith(f".{watch.key(layer, '')}") for key in watch.edits)
        )
        for watch in _watches.get()
    )


def open_watches() -> tuple[Watch, ...]:
    """One for each block that records or edits something here."""
    return _watches.get()


def is_watched_inside(layer: Module) -> bool:
    """Whether something is being recorded or edited in one of the layer's sub-layers."""
    return any(
        inner in watch.wrappers or (inner.attention_maps and inner in watch.paths)
        for watch in _watches.get()
        for _, inner in layer.named_modules()[1:]
    )


@contextmanager
def unwatched() -> Iterator[None]:
    """Nothing is recorded or edited inside this block, whatever blocks stand around it."""
    with switched(_watches, ()), switched(watcher, None), switched(_call, None):
        yield


@contextmanager
def wrapping(layer: Module, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Inside this block, `layer(x)` is `wrapper(layer.forward, x)`. See activations.py."""
    with _watching(Watch({}, wrappers={layer: wrapper})):
        yield


def layer_paths(model: Module) -> dict[Module, str]:
    if not isinstance(model, Module):
        raise TypeError(f"expected a Module, such as reader.model, not {type(model).__name__}")
    return {layer: path for path, layer in model.named_modules()}


@contextmanager
def _watching(watch: Watch) -> Iterator[None]:
    with switched(_watches, (*_watches.get(), watch)), switched(watcher, _run):
        yield


def _run(layer: Module, /, *args: Any, **kwargs: Any) -> Any:
    outer = _call.get()
    call = Call(layer, outer.runs if outer else Counter())
    call.runs[layer] += 1
    forward = layer.chosen_forward()
    for watch in _watches.get():
        if layer in watch.wrappers:
            forward = partial(watch.wrappers[layer], forward)
    with switched(_call, call):
        result = forward(*args, **kwargs)
    if layer.attention_maps and any(layer in watch.paths for watch in _watches.get()):
        _finish(call, result)
    return result


def _finish(call: Call, result: Any) -> None:
    """Record the maps that a layer has returned or tapped, and see that no edit went astray."""
    names, kind = list(call.layer.attention_maps), type(call.layer).__name__
    maps = list(result[1:]) if isinstance(result, tuple | list) else call.tapped
    if len(maps) != len(names):
        raise InputError(
            f"{kind} names {len(names)} in attention_maps, and returns {len(maps)} after its "
            "output; end its forward in `return output, weights`, with weights for each name"
        )
    for k, (name, weights) in enumerate(zip(names, maps, strict=True)):
        for key, _ in call.edits(name):
            if k >= len(call.tapped) or not _same(call.tapped[k], weights):
                raise InputError(
                    f"{key} cannot be edited: {kind} must pass its maps through nn.tap, in the "
                    "order of attention_maps, as in `weights = nn.tap(minirc.softmax(scores))`. "
                    "If an inner layer computes this map, edit it under that layer's name"
                )
        for watch in _watches.get():
            if watch.recorded is not None and (path := watch.key(call.layer, name)):
                earlier = sum(other.partition("#")[0] == path for other in watch.recorded)
                watch.recorded[f"{path}#{earlier + 1}" if earlier else path] = weights.retain_grad()


def _same(a: Tensor, b: Tensor) -> bool:
    return a is b or np.array_equal(a.numpy().ravel(), b.numpy().ravel())


def fitting(key: str, edited: Any, weights: Tensor) -> Tensor:
    if edited is None:
        raise TypeError(f"the edit of {key} returned None; it must return the new values")
    edited = as_tensor(edited, weights)
    if not broadcasts_to(edited.shape, weights.shape):
        raise ShapeError(
            f"the edit of {key} returned shape {edited.shape}, expected {weights.shape}"
        )
    # Adding 0·weights gives even a constant the weights' shape, and a gradient to look at.
    return edited.to(weights.device).astype(weights.dtype) + 0 * weights
