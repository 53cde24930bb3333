"""When a twin stands in for a layer: inside `minirc.fast()`, once it has computed the same thing.

At a layer's first call in the block, both forms run on a few rows of the real input. They must give
the same values and, if a graph is recorded, the same gradients. The plain form must also run the
primitives that the twin expects, because an added `clip` changes no number at first.
"""

import copy
import logging
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from minirc.autograd import Array, Tensor, plain
from minirc.autograd.graph import gradients
from minirc.autograd.support import random
from minirc.autograd.support.device import agree, beside, to_device
from minirc.autograd.support.modes import fusing, recording, switched, traced, tracing
from minirc.nn.module import Module, stand_ins, watcher
from minirc.nn.probes.taps import is_watched_inside, unwatched

logger = logging.getLogger(__name__)

Form = Callable[..., Tensor]  # takes what the layer's `forward` takes
Arguments = dict[str, Any]

ONLY_MOVING = {"reshape", "transpose", "astype", "to"}  # left out of what a twin expects
one_check_at_a_time = threading.RLock()  # or each thread of a prediction would make the same one
announced: set[str] = set()  # the layers and operations that have had their notice


def some_rows(arguments: Arguments, count: int = 2) -> Arguments:
    """So many rows of the batch. With a mask, the shortest and the longest are among them."""
    first = next(iter(arguments.values()))
    if first.ndim < 2:
        return arguments
    rows = spread(len(first), count)
    if arguments.get("mask") is not None:
        rows = to_device(arguments["mask"], "cpu").sum(axis=-1).ravel().argsort()[rows]
    return {
        name: x if x is None else x[..., rows, :] if name == "h0" else x[rows]
        for name, x in arguments.items()
    }


def some_positions(arguments: Arguments) -> Arguments:
    """For a layer that takes each position alone, a few positions of those rows will do."""
    x = some_rows(arguments)["x"]
    return arguments | {"x": x if x.ndim < 3 else x[:, spread(x.shape[1], 8)]}


def spread(length: int, count: int) -> Array:
    """At most `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, length - 1, min(count, length)).astype(int)


def twin(
    kind: type[Module],
    expects: str,
    only: Callable[[Any], bool] = lambda layer: True,
    sample: Callable[[Arguments], Arguments] = some_rows,
) -> Callable[[Form], Form]:
    """Decorator for a faster form of `kind.forward`, for those layers of which `only` is true.

    `expects` is a regular expression for the primitives that the plain form runs, each followed by
    a space. It leaves out those of the sub-layers that the twin calls too.
    """

    def attach(fused: Form) -> Form:
        stand_ins[kind.forward] = Twin(kind, kind.forward, fused, expects, only, sample)
        return fused

    return attach


@dataclass(frozen=True)
class Twin:
    kind: type[Module]
    plain: Any
    fused: Form
    expects: str
    only: Callable[[Any], bool]
    sample: Callable[[Arguments], Arguments]

    def __call__(self, layer: Module, /, *args: Any, **keywords: Any) -> Tensor:
        """Run one of the two forms. `Module.chosen_forward` gives this in place of `forward`."""
        arguments = self.plain.check(layer, *args, **keywords)
        block = fusing.get()
        if block is None or is_watched_inside(layer):
            return self.plain(layer, **arguments)
        given = frozenset(name for name, x in arguments.items() if x is not None)
        verdicts, call = block.setdefault(layer, {}), (recording.get(), layer.training, given)
        with one_check_at_a_time:
            if verdicts.get(call) is None:
                verdicts[call] = self.verdict(layer, arguments)
        return (self.fused if verdicts[call] else self.plain)(layer, **arguments)

    def verdict(self, layer: Module, arguments: Arguments) -> bool | None:
        """May the twin stand in? None if it is not for this layer, or the input is empty."""
        try:
            if not self.only(layer) or any(getattr(x, "size", 1) == 0 for x in arguments.values()):
                return None
            difference = self.difference(layer, arguments)
        except Exception as error:  # a changed layer may lack anything that the twin relies on
            difference = f"comparing the two ended in {error!r}"
        if difference:
            announce(self.kind.__name__, "fused twin", difference)
        return not difference

    def difference(self, layer: Module, arguments: Arguments) -> str:
        """How the two forms differ, if they do. It changes no layer and no random number."""
        layer = copy.deepcopy(layer, {id(p): p for p in layer.parameters()})
        sample = self.sample({name: _as_array(x) for name, x in arguments.items()})
        sample = {name: _as_leaf(x) for name, x in sample.items()}
        leaves = [x for x in [*sample.values(), *layer.parameters()] if isinstance(x, Tensor)]
        in_both: set[Module] = set()  # the sub-layers that the twin calls

        def run(form: Form) -> tuple[Tensor, list[str]]:
            def call(sublayer: Module, /, *args: Any, **kwargs: Any) -> Any:
                if form is self.fused:
                    in_both.add(sublayer)
                with switched(tracing, None if sublayer in in_both else tracing.get()):
                    return sublayer.forward(*args, **kwargs)

            with switched(watcher, call), random.preserved(), traced() as trace:
                return form(layer, **sample), trace

        with plain(), unwatched(), np.errstate(all="ignore"):
            (fused, _), (written, trace) = run(self.fused), run(self.plain)
            names = [re.sub(r"^minirc\.autograd\..*\.", "", name) for name in trace]
            ran = "".join(f"{name} " for name in names if name not in ONLY_MOVING)
            if not re.fullmatch(self.expects, ran):
                return "it runs different operations from those that the twin expects"
            tolerance = rounding(written, *leaves)
            if not agree(fused.data, written.data, tolerance):
                return "the two give different values"
            if recording.get():
                ours, theirs = (_gradients(y, leaves) for y in (fused, written))
                if not all(agree(a, b, tolerance) for a, b in zip(ours, theirs, strict=True)):
                    return "the two give different gradients"
        return ""


def announce(name: str, faster: str, difference: str) -> None:
    if name not in announced:
        announced.add(name)
        notice = "%s runs as it is written, which is slower than its %s, because %s"
        logger.warning(notice, name, faster, difference)


def upstream_for(y: Array) -> Array:
    """A random gradient of the loss at y, which uses up none of the user's random numbers."""
    return beside(np.random.default_rng(0).standard_normal(y.shape, "f").astype(y.dtype), y)


def _as_array(x: Any) -> Any:
    return x.data if isinstance(x, Tensor) else np.array(x) if isinstance(x, list | tuple) else x


def _as_leaf(x: Any) -> Any:
    return x if x is None or x.dtype.kind != "f" else Tensor(x, requires_grad=recording.get())


def _gradients(output: Tensor, leaves: list[Tensor]) -> list[Array]:
    found = gradients(output, leaves, upstream_for(output.data))
    return [found[x] if x in found else 0 * x.data for x in leaves]


def rounding(*arrays: Any) -> float:
    """The error to allow for it: the last third of the least precise array's digits."""
    return 10 ** (-2 / 3 * min(np.finfo(x.dtype).precision for x in arrays))
