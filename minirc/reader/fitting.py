"""Trying a part on a tiny input: it tells how wide the part's output is, or what is wrong."""

from typing import Any

import numpy as np

from minirc.autograd import Tensor
from minirc.errors import InputError
from minirc.nn.trial import trying
from minirc.reader import parts

B, N, M = 2, 7, 3
ALONE = "x, mask"
PAIR = "context, question, context_mask, question_mask"


def fit(slot: str, config: Any, features: int, question_features: int = 0) -> tuple[Any, int]:
    """A new part for this slot, and the number of features that it passes on."""
    layer = parts.make(slot, config, features, question_features or features)
    if layer is None and slot == "modeling":
        return None, features
    what = f"the {slot} part {getattr(config, slot)!r}"
    names = PAIR if slot in ("attention", "output") else ALONE
    x, mask = _sequence(N, features)
    question, question_mask = _sequence(M, question_features or features)
    arguments = (x, question, mask, question_mask) if names == PAIR else (x, mask)
    with trying(layer, what, names, *parts.arguments_for(layer, *arguments)) as (output, *_):
        width = getattr(layer, "out_features", output.shape[-1] if output.ndim else 0)
    expected = f"(batch={B}, length={N}, out_features={width})"
    if slot == "output":
        expected = f"start and end logits, (batch={B}, 2, length={N})"
    if output.shape != ((B, 2, N) if slot == "output" else (B, N, width)):
        raise InputError(f"on a trial input, {what} returned {output.shape}; expected {expected}")
    return layer, width


def _sequence(length: int, features: int) -> tuple[Tensor, np.ndarray]:
    values = np.random.default_rng(0).standard_normal((B, length, features), np.float32)
    return Tensor(values), np.arange(length) < np.array([[length], [length - 1]])
