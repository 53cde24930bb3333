"""Activation patching: run one prompt with a piece of what the model computed for another.

Take a `source` and a `target` prompt that differ in one fact. If the source's answer appears once a
head's output has been moved across, that head carries the fact (Wang et al., 2022).

B: batch, N: tokens, D: features, H: heads, L: layers.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from minirc import nn
from minirc.autograd import Array, Mask, Tensor, no_grad, where
from minirc.errors import InputError
from minirc.lm.language_model import LanguageModel
from minirc.lm.tokens import tidied
from minirc.nn.module import evaluating

HEADS = "blocks.{}.attention.output:input"  # (B, N, D): all heads' outputs, side by side
STREAM = "blocks.{}:input"  # (B, N, D): the residual stream as it enters a layer
BATCH_TOKENS = 1024


@contextmanager
def patched_from(
    lm: LanguageModel,
    source: str,
    *,
    heads: Iterable[str] = (),
    streams: Iterable[int] = (),
    positions: Iterable[int] | None = None,
) -> Iterator[None]:
    """Activation patching: inside this block, some activations are replaced by those of `source`.

    `heads` are named like "9.6". `streams` are the layers whose incoming residual stream is
    replaced. The patch applies at `positions`, or at every position.
    """
    ids, options = lm.prompt_ids(source), lm.model.options
    places = range(len(ids))
    chosen = places if positions is None else [_among(len(ids), p, "position") for p in positions]
    at = np.isin(places, chosen)[:, None]  # (N, 1)
    masks = {STREAM.format(_among(options.num_layers, layer, "layer")): at for layer in streams}
    for name in [heads] if isinstance(heads, str) else heads:
        layer, _, head = str(name).partition(".")
        if not (isinstance(name, str) and layer.isdecimal() and head.isdecimal()):
            raise InputError(f'name a head by the string "LAYER.HEAD", such as "1.0", not {name!r}')
        key = HEADS.format(_among(options.num_layers, int(layer), "layer"))
        features = _features_of_heads(lm)[_among(options.heads, int(head), "head")]  # (D,)
        masks[key] = masks.get(key, False) | (at & features)
    if not masks:
        raise InputError("there is nothing to patch: give `heads`, `streams` or both")
    donors = recorded(lm, ids, masks)
    with nn.edit_activations(lm.model, {k: partial(_mixed, masks[k], donors[k]) for k in masks}):
        yield


def patch_heads(lm: LanguageModel, source: str, target: str, answer: str, rival: str) -> Array:
    """Patch each head's output in turn, from the prompt `source` into the prompt `target`.

    Returns how far each patch raises logit(answer) - logit(rival), as a (layers, heads) array.
    """
    return _sweep(lm, source, target, answer, rival, HEADS, _features_of_heads(lm)[:, None, :])


def patch_stream(lm: LanguageModel, source: str, target: str, answer: str, rival: str) -> Array:
    """Patch the residual stream that enters each layer at each position, one at a time.

    Returns what `patch_heads` measures, as a (layers, positions) array.
    """
    one_position = np.eye(len(lm.prompt_ids(source)), dtype=bool)[:, :, None]
    return _sweep(lm, source, target, answer, rival, STREAM, one_position)


def _sweep(
    lm: LanguageModel, source: str, target: str, answer: str, rival: str, place: str, masks: Mask
) -> Array:
    """Patch `place` in one layer after another. Each row of a batch takes one of the masks."""
    ids = np.array([lm.prompt_ids(target)])
    good, bad = (_token(lm, text, after=target) for text in (answer, rival))
    names = [place.format(layer) for layer in range(len(lm.model.blocks))]
    donors = recorded(lm, lm.prompt_ids(source), names)

    def leads(rows: int, edits: dict[str, Callable[[Tensor], Tensor]]) -> Array:
        with no_grad(), evaluating(lm.model), nn.edit_activations(lm.model, edits):
            logits = lm.model(ids.repeat(rows, axis=0), last=True).numpy()  # (rows, V)
        return logits[:, good] - logits[:, bad]

    batches = np.array_split(masks, min(len(masks), 1 + len(masks) * ids.size // BATCH_TOKENS))
    patched = [
        np.concatenate([leads(len(m), {name: partial(_mixed, m, donors[name])}) for m in batches])
        for name in names
    ]
    return np.array(patched, float) - leads(1, {})


def recorded(lm: LanguageModel, ids: list[int], names: Iterable[str]) -> dict[str, Tensor]:
    with no_grad(), evaluating(lm.model), nn.record_activations(lm.model, names) as found:
        lm.model(np.array([ids]), last=True)
    return found


def _mixed(mask: Mask, donor: Tensor, x: Tensor) -> Tensor:
    if x.shape[1] != donor.shape[1]:
        raise InputError(
            f"the source has {donor.shape[1]} tokens and the target {x.shape[1]}, but patching "
            "pairs them one to one. lm.tokens(text) shows how a text is tokenized. For a "
            "prediction under a patch, use lm.next_tokens(target), since generating makes the "
            "text longer"
        )
    return where(mask, donor, x)


def _features_of_heads(lm: LanguageModel) -> Mask:
    """(H, D): which features each head has, once the heads stand side by side."""
    options = lm.model.options
    return np.eye(options.heads, dtype=bool).repeat(options.dim // options.heads, axis=1)


def _token(lm: LanguageModel, text: str, after: str) -> int:
    ids = lm.tokenizer.encode(text, after)
    if len(ids) != 1 or tidied(lm.label(*ids)) != tidied(text):
        raise InputError(
            f"{text!r} must be one token, and is {[lm.label(i) for i in ids]}. With a subword "
            "tokenizer, a word's token begins with its space"
        )
    return ids[0]


def _among(count: int, number: int, what: str) -> int:
    if number not in range(-count, count):
        raise InputError(f"there is no {what} {number!r}; they run from 0 to {count - 1}")
    return number % count
