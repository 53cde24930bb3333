"""When a twin stands in for a layer: inside `minirc.fast()`, once it has passed comparison.py.

At a layer's first call in the block, both forms run on a few rows of the real input.
"""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from minirc.autograd import Array, Tensor, plain
from minirc.autograd.graph import gradients
from minirc.autograd.support import random
from minirc.autograd.support.device import agree, to_device
from minirc.autograd.support.modes import fusing, recording, switched
from minirc.changed_code import changed_code
from minirc.fused.comparison import announce, difference, upstream_for
from minirc.nn.checks.takes import takes
from minirc.nn.module import Module, stand_ins, watcher
from minirc.nn.probes.taps import is_watched_inside, unwatched

Form = Callable[..., Tensor]  # takes what the layer's `forward` takes
Arguments = dict[str, Any]

one_check_at_a_time = threading.RLock()  # or each thread of a prediction would make the same one


def twin(
    kind: type[Module], only: Callable[..., bool] = lambda layer, **_: True, positions: int = 16
) -> Callable[[Form], Form]:
    """Decorator for a faster form of `kind.forward`, for those calls of which `only` is true.

    It is checked on so many `positions` of each sequence.
    """

    def attach(fused: Form) -> Form:
        checked: Any = kind.forward if hasattr(kind.forward, "check") else takes()(kind.forward)
        stand_ins[kind.forward] = Twin(kind, kind.forward, fused, checked.check, only, positions)
        return fused

    return attach


@dataclass(frozen=True)
class Twin:
    kind: type[Module]
    plain: Any
    fused: Form
    check: Callable[..., Arguments]  # refuses what the layer refuses, and names the arguments
    only: Callable[..., bool]
    positions: int

    def __call__(self, layer: Module, /, *args: Any, **keywords: Any) -> Tensor:
        """Run one of the two forms. `Module.chosen_forward` gives this in place of `forward`."""
        arguments, block = self.check(layer, *args, **keywords), fusing.get()
        written = getattr(self.plain, "__wrapped__", self.plain)  # without that check again
        if block is None or not self.is_for(layer, arguments) or is_watched_inside(layer):
            return written(layer, **arguments)
        given = [name for name, x in arguments.items() if x is not None]
        verdicts, call = block.setdefault(layer, {}), (recording.get(), layer.training, *given)
        with one_check_at_a_time:
            if call not in verdicts:
                verdicts[call] = self.verdict(layer, written, arguments)
        if not (verdicts[call] and recording.get()):
            return (self.fused if verdicts[call] else written)(layer, **arguments)
        draws = random.generator.bit_generator.state
        y = self.fused(layer, **arguments)
        if y.node is not None:
            y.node.plainly = partial(self.again, layer, arguments, draws, y.data)
        return y

    def again(self, layer: Module, arguments: Arguments, draws: Any, expected: Array) -> Tensor:
        """For `minirc.grad`, which cannot go through a twin: the same call, in the plain form."""
        with plain(), unwatched(), random.preserved():
            random.generator.bit_generator.state = draws
            y = self.plain(_copy_of(layer), **arguments)
        if not agree(y.data, expected, 1e-2):
            raise RuntimeError(
                f"minirc.grad has to run this {self.kind.__name__} again, but its mode or its "
                "input has changed since. Run the forward pass again, just before minirc.grad"
            )
        return y

    def is_for(self, layer: Module, arguments: Arguments) -> bool:
        try:
            sizes = (getattr(x, "size", 1) for x in arguments.values())
            return self.only(layer, **arguments) and all(sizes)
        except AttributeError:  # a changed layer may lack anything that the twin relies on
            return False

    def verdict(self, layer: Module, written: Form, arguments: Arguments) -> bool:
        try:
            found = self.difference(layer, written, sample_of(arguments, self.positions))
        except Exception as error:
            found = f"comparing the two ended in {error!r}"
        announce(self.kind.__name__, "fused twin", found)
        return not found

    def difference(self, layer: Module, written: Form, sample: Arguments) -> str:
        """Both forms run on a copy of the layer. A sub-layer that both call may be anything."""
        layer = _copy_of(layer)
        leaves = [x for x in [*sample.values(), *layer.parameters()] if isinstance(x, Tensor)]
        in_both: set[Module] = set()

        def results(form: Form) -> list[Array]:
            def call(sublayer: Module, /, *args: Any, **kwargs: Any) -> Any:
                if form is self.fused:
                    in_both.add(sublayer)
                elif sublayer in in_both:  # an inner `changed_code` keeps what it sees to itself
                    return changed_code(lambda: sublayer.forward(*args, **kwargs))[0]
                return sublayer.forward(*args, **kwargs)

            with unwatched(), switched(watcher, call):
                y = form(layer, **sample)
            found = gradients(y, leaves, upstream_for(y.data)) if y.requires_grad else {}
            wanted = [x for x in leaves if x.requires_grad and recording.get()]
            return [y.data, *(found[x] if x in found else 0 * x.data for x in wanted)]

        return difference(lambda: results(self.fused), lambda: results(written), *leaves)


def _copy_of(layer: Module) -> Module:
    """It shares the parameters, but what it counts or remembers is its own."""
    return copy.deepcopy(layer, {id(p): p for p in layer.parameters()})


def sample_of(arguments: Arguments, positions: int) -> Arguments:
    """Two rows of the batch, with a mask its shortest and its longest, at a few positions."""
    arrays = {
        name: x.data if isinstance(x, Tensor) else np.array(x) if type(x) in (list, tuple) else x
        for name, x in arguments.items()
        if x is not None
    }
    first = next(iter(arrays.values()))
    rows = _spread(len(first), 2) if first.ndim > 1 else slice(None)
    if "mask" in arrays:
        arrays["mask"] = to_device(arrays["mask"], "cpu").reshape(len(first), 1, -1)
        rows = arrays["mask"].sum(axis=(1, 2)).argsort()[rows]
    for name, x in arrays.items():
        if name == "h0":  # (cells, B, H)
            x = x[..., rows, :]
        elif name == "mask":  # (B, 1, T)
            x = x[rows][:, :, _spread(x.shape[2], positions)]
        elif x.ndim:
            x = x[rows] if x.ndim < 3 else x[rows][:, _spread(x.shape[1], positions)]
        arrays[name] = Tensor(x, recording.get()) if x.dtype.kind == "f" else x
    return arrays


def _spread(length: int, count: int) -> Array:
    """At most `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, length - 1, min(count, length)).astype(int)
