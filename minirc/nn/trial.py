"""Trying a new part on a few tokens, so that a mistake shows before any training."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minirc.autograd import Tensor, concatenate, no_grad, plain
from minirc.autograd.support import random
from minirc.autograd.support.device import agree
from minirc.errors import InputError
from minirc.nn.cache import KVCache
from minirc.nn.module import Module, drawing, evaluating
from minirc.nn.probes.taps import record_attention, unwatched

logger = logging.getLogger(__name__)

TOKENS, TOLERANCE = 6, 1e-3


@contextmanager
def trying(layer: Any, what: str, names: str, *arguments: Any) -> Iterator[list[Any]]:
    """Gives the part's results for these arguments. Running it in this block leaves no trace."""
    if not (isinstance(layer, Module) and hasattr(layer, "forward")):
        raise InputError(f"{what} must be a subclass of nn.Module with a `forward`")
    try:
        inspect.signature(layer.forward).bind(*arguments)
    except TypeError as error:
        raise InputError(f"{what} needs `def forward(self, {names})`: {error}") from error
    buffers = {name: array.copy() for name, array in layer.named_buffers()}
    with no_grad(), plain(), unwatched(), evaluating(layer), random.preserved():
        with record_attention(layer), np.errstate(all="ignore"):
            result = layer(*arguments)
        results = list(result) if isinstance(result, tuple | list) else [result]
        if not isinstance(results[0], Tensor):
            raise InputError(f"{what} must return a Tensor, not {type(results[0]).__name__}")
        yield results
    layer.set_buffers(buffers)


def try_out(layer: Any, what: str, options: Any, run: Callable[..., Tensor], first: bool) -> Any:
    """Check a GPT's part, the `first` of its kind most. Returns its weights, if it gives any."""
    shape = (2, min(TOKENS, options.context), options.dim)
    x = Tensor(np.random.default_rng(0).standard_normal(shape, np.float32))
    with trying(layer, what, "x", x) as (output, *maps):
        if output.shape != shape:
            raise InputError(f"on a trial input, {what} returned {output.shape}; expected {shape}")
        if first and drawing.get() and shape[1] > 1:
            _check_causal(layer, what, x, run)
    return maps[0] if len(maps) == 1 else None


def _check_causal(layer: Module, what: str, x: Tensor, run: Callable[..., Tensor]) -> None:
    def output(x: Tensor, cache: KVCache | None = None) -> Any:
        with random.preserved():
            return run(layer, x, cache)

    whole, half = output(x).data, x.shape[1] // 2
    other = output(concatenate([x[:, :half], -x[:, half:]], axis=1)).data
    if not agree(other[:, :half], whole[:, :half], TOLERANCE):
        logger.warning(  # and no refusal, since leaving out the mask is a good experiment
            "%s lets a token see later ones. The model can then read the token that it should "
            "predict, so its loss means nothing. nn.causal_mask hides them",
            what,
        )
        return
    if "cache" in inspect.signature(layer.forward).parameters:
        output(x[::-1, :half], cache := KVCache())
        cache.keep(np.array([1, 0]))
        steps = concatenate([output(x[:, t : t + 1], cache) for t in range(half, x.shape[1])], 1)
        if not agree(steps.data, whole[:, half:], TOLERANCE):
            raise InputError(
                f"{what} gives other outputs token by token, with a cache, than in one pass. "
                "With a cache, x holds only the new tokens: the first is at position len(cache), "
                "and in `attend` the positions are i and j. A `forward` without the argument "
                "`cache` is always given the whole text"
            )
