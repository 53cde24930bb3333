"""A checkpoint holds weights but no code. Is the code that opens it the code that it came from?

It stores its model's output for one tiny input, and loading computes that output again. Both times
the layers run plainly and in float64, so that another CPU's or a GPU's rounding does not matter.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, no_grad, plain
from minirc.autograd.support import random
from minirc.autograd.support.device import agree
from minirc.autograd.support.modes import switched
from minirc.errors import InputError
from minirc.nn.module import evaluating, watcher
from minirc.nn.probes.taps import unwatched

logger = logging.getLogger(__name__)

Forward = Callable[[Any], Tensor]  # from the tiny input, as JSON holds it, to the model's output

KEPT = 64  # entries of the output, at most
TOLERANCE = 1e-4  # of the largest entry; rounding the weights to float32 moves it by about 1e-7
allowing = ContextVar("allowing", default=False)


@contextmanager
def allow_changed_code() -> Iterator[None]:
    """Inside this block, a checkpoint opens even if its output has changed since it was saved."""
    with switched(allowing, True):
        yield


def example_of(model: nn.Module, forward: Forward, tiny: Any) -> dict[str, Any] | None:
    """What a checkpoint stores as its "example". None for a model whose output never repeats."""
    output = output_of(model, forward, tiny)
    is_repeatable = agree(output_of(model, forward, tiny), output, TOLERANCE)
    return {"input": tiny, "output": output.tolist()} if is_repeatable else None


def check_example(description: dict[str, Any], model: nn.Module, forward: Forward) -> None:
    """Refuse a model that was just loaded, unless it gives the output that it gave when saved."""
    if patches := description.get("patched"):  # format 1 has their names in place of an example
        logger.warning(
            "this model was saved while %s had been replaced. Its results are wrong unless the "
            "same patch is applied first, for instance with --plugin",
            ", ".join(patches),
        )
    if (example := description.get("example")) is None:
        return
    tiny, expected, cause = example["input"], np.array(example["output"], float), None
    try:
        if agree(output_of(model, forward, tiny), expected, TOLERANCE):
            return
    except Exception as error:  # changed code can raise anything
        cause = error
    problem = "the model's output has changed since it was saved"
    if not allowing.get():
        raise InputError(
            f"{problem}. Most likely a layer's source has been edited since, or it was trained "
            "with a plugin or a patch that is now missing or different. Restore that code. Or, to "
            "open it anyway, add --allow-changed-code; in Python, load it inside `with "
            "minirc.allow_changed_code():`"
        ) from cause
    logger.warning("%s, so its results may be poor", problem)


def output_of(model: nn.Module, forward: Forward, tiny: Any) -> Array:
    def in_float64(layer: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        """From the embedding on, each operation widens its weights. No copy of them is kept."""
        result = layer.forward(*args, **kwargs)
        return result.astype(np.float64) if isinstance(result, Tensor) else result

    with no_grad(), plain(), evaluating(model), unwatched(), random.preserved():
        random.seed(0)
        with switched(watcher, in_float64), np.errstate(all="ignore"):
            output = forward(tiny).numpy().ravel()
    return output[np.linspace(0, output.size - 1, min(KEPT, output.size)).astype(int)]


def changed_by_hand(model: nn.Module, rebuilt: nn.Module, own: Collection[str] = ()) -> str:
    """How `model` differs from one that is built from its options, as a load would build it.

    A tiny input cannot show every setting, such as a window of 100 tokens. The layers at the paths
    in `own` are a user's, and may count or remember as they run.
    """
    found, expected = _outline(model, own), _outline(rebuilt, own)
    for path in found | expected:
        if found.get(path) != expected.get(path):
            return (
                f"its `{path or 'class'}` is {found.get(path, 'missing')}, and would be loaded as "
                f"{expected.get(path, 'nothing')}"
            )
    return ""


def _outline(model: nn.Module, own: Collection[str]) -> dict[str, str]:
    """What a model computes with, apart from its dropout and the values of its weights."""
    outline = {}
    for path, layer in model.named_modules():
        is_ours = type(layer).__module__.split(".")[0] == "minirc"
        outline[path] = f"{'a' if is_ours else 'your'} {type(layer).__qualname__}"
        ignored = vars(layer) if not is_ours and path.split(".")[0] in own else ("training", "p")
        for name, value in vars(layer).items():
            key = f"{path}.{name}".lstrip(".")
            if callable(value) and not isinstance(value, nn.Module):
                outline[key] = (
                    f"the function {getattr(value, '__qualname__', type(value).__name__)}"
                )
            elif isinstance(value, int | float | str) and name not in ignored:
                outline[key] = repr(value)
    return outline | {path: f"of shape {p.shape}" for path, p in model.named_parameters()}
