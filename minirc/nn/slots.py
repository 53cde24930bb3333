"""A GPT's two slots, `attention` and `feed_forward`: how the parts in them are made and called.

`options` are gpt.py's GPTOptions. B: batch, N: tokens, D: features.
"""

import inspect
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Array, Tensor
from minirc.autograd.support.device import to_device
from minirc.errors import InputError
from minirc.nn.cache import KVCache
from minirc.nn.causal_attention import CausalSelfAttention
from minirc.nn.checks.decoders import check_sizes
from minirc.nn.feed_forward import FeedForward, SwiGLU
from minirc.nn.module import Module
from minirc.nn.parts import Parts, asked_for, is_ours
from minirc.nn.probes.taps import attention_layers, is_watched
from minirc.nn.trial import try_out

PARTS = Parts("a GPT", "attention", "feed_forward")
part = PARTS.register


@part("attention", "standard")
def standard_attention(
    dim: int, heads: int, kv_heads: int, window: int, rotary_base: float, bias: bool
) -> Module:
    return CausalSelfAttention(
        dim, heads, kv_heads=kv_heads, window=window, rotary_base=rotary_base, bias=bias
    )


@part("feed_forward", "standard")
def standard_feed_forward(dim: int, feed_forward: int | None, activation: str) -> Module:
    if activation == "swiglu":
        return SwiGLU(dim, feed_forward)
    return FeedForward(dim, feed_forward, activation)


def names_in(value: object) -> list[str]:
    """The parts that an option names. A number as `feed_forward` is the standard part's width."""
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else ["standard"]


def make(slot: str, options: Any, layer: int) -> Module:
    """The part for this slot of the block number `layer`."""
    names = names_in(getattr(options, slot))
    maker = PARTS.find(slot, name := names[layer % len(names)])
    offered = vars(options) | {"config": options, "layer": layer}
    if options.positions != "rotary" or not _needs_positions(maker):
        offered["rotary_base"] = None
    if isinstance(options.feed_forward, str):
        offered["feed_forward"] = None
    made = PARTS.make(slot, name, options.dim, offered)
    if is_ours(maker):
        return made
    weights = try_out(made, f"the {slot} part {name!r}", options, run, layer == names.index(name))
    if slot == "attention" and isinstance(weights, Tensor) and not attention_layers(made):
        made.attention_maps = ("weights",)
    if slot == "attention" and isinstance(weights, Tensor) and not hasattr(made, "heads"):
        made.heads = weights.shape[1] if weights.ndim == 4 else 1  # for knock_out's "LAYER.HEAD"
    return made


def run(layer: Any, x: Tensor, cache: KVCache | None = None) -> Tensor:
    """A part's output, without its weights. It is given `cache` and `need_weights` if it asks."""
    start, wanted, given = len(cache) if cache else 0, _arguments(layer), dict[str, Any]()
    if cache and "cache" in wanted:
        given["cache"] = cache
    if "need_weights" in wanted:
        given["need_weights"] = is_watched(layer)
    result = layer(x, **given)
    if cache:
        cache.length = start + x.shape[1]
    return result[0] if isinstance(result, tuple | list) else result


def needs_whole_text(blocks: Sequence[Any], cache: list[KVCache]) -> bool:
    """Whether some part cannot go on from a cache, so that each step has to read all the tokens.

    An edit of attention is such a case, unless the part is known to keep every token apart.
    """

    def goes_on(layer: Any) -> bool:
        if "cache" not in _arguments(layer):
            return type(layer) in (FeedForward, SwiGLU)  # these take each token alone
        return isinstance(layer, CausalSelfAttention) or not is_watched(layer, for_editing=True)

    if hasattr(cache[0], "ids"):
        return True
    if all(goes_on(block.attention) and goes_on(block.feed_forward) for block in blocks):
        return False
    if len(cache[0]):
        raise InputError(
            "this cache was filled before the model was edited, and the edited part needs the "
            "whole text; start a new cache inside the `with` block"
        )
    return True


def whole_text(ids: ArrayLike, cache: list[KVCache]) -> Array:
    """The tokens so far (B, N), which are then all that the cache keeps."""
    text = to_device(ids, "cpu")
    text = np.concatenate([getattr(cache[0], "ids", text[:, :0]), text], axis=1)
    vars(cache[0])["ids"] = text
    for layer in cache:
        layer.length = text.shape[1]
    return text


def positions_for(attention: object, usual: str) -> str:
    """The `positions` that suit these attention parts: the `usual` ones, if they can use them."""
    makers = [PARTS.find("attention", name) for name in names_in(attention)]
    if not (needy := [maker for maker in makers if _needs_positions(maker)]):
        return "none"
    return "learned" if usual == "rotary" and not _asks(needy, "rotary_base") else usual


def check_options(options: Any) -> None:
    """Refuse a part that is unknown, and an option that no part would get."""
    if not isinstance(options.attention, str):
        raise TypeError(
            f"attention is a part's name, not {options.attention!r}. Register your layer with "
            '@minirc.lm.part("attention", "mine"), and pass attention="mine"'
        )
    if not isinstance(options.feed_forward, str):
        check_sizes(feed_forward=options.feed_forward)
    for slot in PARTS:
        names = names_in(getattr(options, slot))
        if len([PARTS.find(slot, name) for name in names]) > options.num_layers:
            raise InputError(f"{slot} names {len(names)} parts for {options.num_layers} layers")
    makers = [PARTS["attention"][name] for name in names_in(options.attention)]
    for option in ("kv_heads", "window"):
        if getattr(options, option) is not None and not _asks(makers, option):
            raise InputError(
                f"the attention part {options.attention!r} has no argument `{option}`, so that "
                "option would do nothing; leave it out"
            )
    if options.positions == "rotary" and positions_for(options.attention, "rotary") == "learned":
        raise InputError(
            f"the attention part {options.attention!r} has no argument `rotary_base`, so rotary "
            'positions would do nothing. Choose the positions "learned" or "none", or subclass '
            "nn.CausalSelfAttention and pass `**options` on to its constructor"
        )


def _needs_positions(maker: object) -> bool:
    return getattr(maker, "needs_positions", True)


def _asks(makers: Sequence[Callable[..., Any]], option: str) -> bool:
    return any({option, "config"} & set(asked_for(maker)) for maker in makers)


def _arguments(layer: Any) -> Collection[str]:
    forward = getattr(layer, "forward", layer)
    return _parameters(getattr(forward, "__func__", forward))


@lru_cache(maxsize=64)
def _parameters(function: Callable[..., Any]) -> Collection[str]:
    return inspect.signature(function).parameters
