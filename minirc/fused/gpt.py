"""The twin of nn/gpt.py while a GPT-2 writes: one new token against a cache, with no graph.

Such a step is a vector times each matrix in turn. Every matrix sweeps the processor's caches clean,
so the Python between two products runs far more slowly than usual. Here there is little of it.

D: features, H: heads, M: tokens so far.
"""

import math
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor
from minirc.autograd.modes import recording
from minirc.fused.feed_forward import A, B, has_stock_gelu
from minirc.fused.twins import all_stock, twin
from minirc.nn.gpt import GPTBlock
from minirc.nn.module import watcher


def _is_idle_gpt2(model: nn.GPT) -> bool:
    """Whether it is built as GPT-2 is, and nobody wants a gradient or a look inside."""
    design = model.options.positions, model.options.norm, model.options.activation
    return design == ("learned", "layer", "gelu_tanh") and not (recording.get() or watcher.get())


@twin(nn.GPT, only=_is_idle_gpt2)
def forward(
    model: nn.GPT, ids: Array, cache: list[nn.KVCache] | None = None, *, last: bool = False
) -> Tensor | None:
    if not cache or ids.shape != (1, 1) or model.positions is None or not _as_built(model):
        return None
    if model.tokens.weight.is_unusual:  # in float16, or on a GPU
        return None
    x = model.positions(model.tokens(ids), start=len(cache[0])).data[0, 0]  # (D,)
    for block, kept in zip(model.blocks, cache, strict=True):
        x = x + _attention(block.attention, _norm(block.norms[0], x), kept)
        x = x + _feed_forward(block.feed_forward, _norm(block.norms[1], x))
    return model.logits(Tensor(x[None] if last else x[None, None]))


def _attention(layer: nn.CausalSelfAttention, x: Array, cache: nn.KVCache) -> Array:
    """The newest token sees all the others, so there is no mask."""
    shape = 1, layer.heads, 1, -1
    query, key, value = (
        _linear(f, x).reshape(shape) for f in (layer.query, layer.key, layer.value)
    )
    keys, values = cache.extend(Tensor(key), Tensor(value))  # (1, H, M, D/H)
    scores = query / math.sqrt(query.shape[-1]) @ keys.data.mT  # (1, H, 1, M)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    attended = weights @ values.data / weights.sum(axis=-1, keepdims=True)  # (1, H, 1, D/H)
    return _linear(layer.output, attended.ravel())


def _feed_forward(layer: Any, x: Array) -> Array:
    h = _linear(layer.expand, x)
    return _linear(layer.contract, 0.5 * h * (1 + np.tanh(h * (A + B * h * h))))


def _linear(layer: nn.Linear, x: Array) -> Array:
    y = x @ layer.weight.data
    return y if layer.bias is None else y + layer.bias.data


def _norm(layer: Any, x: Array) -> Array:
    centred = x - x.sum() / len(x)
    normal = centred / math.sqrt(centred @ centred / len(x) + layer.eps)
    return normal * layer.weight.data + layer.bias.data


def _as_built(model: Any) -> bool:
    """Whether every layer in the blocks is minirc's own, and does no more than the code above."""
    if not all_stock(model, model.blocks, GPTBlock):
        return False
    for block in model.blocks:
        a, f, dropout = block.attention, block.feed_forward, block.dropout
        if not (
            all_stock(model, [a], nn.CausalSelfAttention)
            and all_stock(model, [f], nn.FeedForward)
            and all_stock(model, [dropout], nn.Dropout)
            and all_stock(model, block.norms, nn.LayerNorm)
            and all_stock(
                model, [a.query, a.key, a.value, a.output, f.expand, f.contract], nn.Linear
            )
            and (a.window, a.rotary_base, a.kv_heads) == (None, None, a.heads)
            and not (dropout.training and dropout.p)
            and has_stock_gelu(f)
        ):
            return False
    return True
