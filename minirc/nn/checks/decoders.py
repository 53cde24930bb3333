"""The checks on what decoders and BERT are given, as arguments.py has them for the other layers."""

from numbers import Integral
from typing import Any

from minirc.autograd.support.indexing import as_ids
from minirc.errors import ShapeError
from minirc.nn.checks.arguments import check_attention_inputs, check_shape

SHARED_CACHE = (
    "two layers were given the same KVCache, as `[nn.KVCache()] * 2` does, or this one is another "
    "model's. Each needs its own: use model.new_cache(), or [nn.KVCache() for _ in layers]"
)


def check_attention(dim: int, heads: int, kv_heads: int | None = None) -> None:
    check_sizes(dim=dim, heads=heads, kv_heads=kv_heads)
    if dim % heads:
        raise ValueError(f"{heads} heads cannot share {dim} features evenly")
    if heads % (kv_heads or heads):
        raise ValueError(f"{heads} heads cannot share {kv_heads} key-value heads evenly")


def check_sizes(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and not (isinstance(size, Integral) and size >= 1):
            raise ValueError(f"{name} must be a whole number of 1 or more, got {size!r}")


def token_ids(model: Any, given: Any, sizes: dict[str, int]) -> None:
    """(batch, length), with at least one token."""
    name = type(model).__name__
    if isinstance(given, str):
        raise TypeError(
            f"{name} takes token ids, not text: pass its tokenizer's, as np.array([ids])"
        )
    ids = as_ids(f"{name} ids", given, model.options.vocabulary)
    check_shape(f"{name} ids", ids, ("batch", None), ("length", None))
    if not ids.size:
        raise ShapeError(f"{name} ids have shape {ids.shape}, expected at least one token")
    sizes["B"], sizes["N"] = ids.shape


def with_room(model: Any, cache: Any, sizes: dict[str, int]) -> None:
    """None, or a KVCache for each block. Either way, the tokens must fit in the context."""
    if cache is not None and not (isinstance(cache, list) and len(cache) == len(model.blocks)):
        raise TypeError("GPT takes (ids, cache), where the cache comes from model.new_cache()")
    if cache and len(set(map(id, cache))) < len(cache):
        raise ValueError(SHARED_CACHE)
    seen = {len(layer) for layer in cache} if cache else {0}
    if len(seen) > 1:
        raise ValueError("a call that failed has left this cache half filled; start a new one")
    kept = [] if not cache else cache[0].arrays() if cache[0].keys is None else [cache[0].keys]
    if kept and sizes["B"] not in map(len, kept):
        raise ShapeError(
            f"GPT ids have a batch of {sizes['B']}, and the cache one of {len(kept[0])}"
        )
    if max(seen) + sizes["N"] > model.options.context:
        cached = f" after {max(seen)} in its cache" if max(seen) else ""
        raise ShapeError(
            f"GPT got {sizes['N']} tokens{cached}, and its context is {model.options.context}"
        )


def own_cache(layer: Any, cache: Any, sizes: dict[str, int]) -> None:
    """None, or a KVCache that holds no other layer's keys."""
    if cache is not None:
        if not hasattr(cache, "owner"):
            raise TypeError(f"{type(layer).__name__} takes (x, cache): an nn.KVCache, and no mask")
        if len(cache) and cache.owner not in (None, id(layer)):
            raise ValueError(SHARED_CACHE)
        cache.owner = id(layer)


def check_blockwise(queries: Any, keys: Any, values: Any, **options: Any) -> None:
    check_attention_inputs(queries, keys, values)
    check_sizes(window=options.get("window"), block=options.get("block"))
    if not queries.shape[:-2] == keys.shape[:-2] == values.shape[:-2] or not keys.shape[-2]:
        raise ShapeError(
            f"blockwise_attention got queries {queries.shape}, keys {keys.shape} and values "
            f"{values.shape}, expected the same leading axes in all, and at least one key"
        )
    if options.get("window") and not options.get("causal"):
        raise ValueError(
            "blockwise_attention: a sliding window covers only earlier tokens, so it needs "
            "causal=True"
        )
    if options.get("causal") and queries.shape[-2] > keys.shape[-2]:
        raise ShapeError(
            f"blockwise_attention got {queries.shape[-2]} queries and {keys.shape[-2]} keys; "
            "with causal=True the queries are the last of the keys' tokens"
        )


def target_ids(decoder: Any, given: Any, sizes: dict[str, int]) -> None:
    """(batch, length), with a row for each sequence of the memory."""
    ids = as_ids("BahdanauDecoder target", given, len(decoder.embedding.weight))
    check_shape("BahdanauDecoder target", ids, ("batch", sizes["B"]), ("length", None))
    if not ids.shape[1]:
        raise ShapeError("BahdanauDecoder target is empty; begin it with a start token")


def first_position(layer: Any, start: Any, sizes: dict[str, int]) -> None:
    if start is not None and not (isinstance(start, Integral) and int(start) >= 0):
        raise ValueError(f"start must be a whole number of 0 or more, got {start!r}")
