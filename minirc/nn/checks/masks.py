"""The checks on masks, whose shape often fits although they were meant in another way."""

import inspect
from typing import Any

from minirc.autograd import Mask, Tensor
from minirc.autograd.support.guards import broadcasts_to
from minirc.autograd.support.indexing import as_mask
from minirc.autograd.support.masks import (
    PaddingMask,
    QueryMask,
    check_one_reading,
    is_like_padding,
    triangle,
)
from minirc.errors import ShapeError
from minirc.nn.checks.arguments import check_shape

PADDING = (
    "That argument marks padding, with a row for each sequence. To hide the future, pass "
    "causal=True; for a mask with a row for each query, pass attn_mask="
)


def check_padding_mask(layer: Any, name: str, given: Any, x: Any) -> None:
    """The (batch, length) mask of the sequence `x`."""
    kind = type(layer).__name__
    if isinstance(given, Tensor):  # as from PyTorch's attention(query, key, value) or gru(x, h0)
        call = ", ".join(inspect.signature(layer.forward).parameters)
        memory = " Keys and values both come from `memory`." * ("memory" in call)
        raise TypeError(
            f"{kind} takes ({call}), and got a Tensor as `{name}`, a boolean array.{memory}"
        )
    mask = as_mask(given)
    if mask.shape == (len(x), 1, x.shape[1]):  # the spelling that can only mean padding
        return
    if isinstance(given, QueryMask):
        raise ShapeError(f"{kind} got a causal_mask as `{name}`. {PADDING}")
    attends = "Transformer" in kind or hasattr(layer, "heads")
    is_square = attends and mask.shape == x.shape[1:2] * 2
    if is_square and len(mask) != len(x):
        raise ShapeError(
            f"{kind} {name} has shape {mask.shape}, "
            f"expected (batch={len(x)}, length={x.shape[1]}). {PADDING}"
        )
    check_shape(f"{kind} {name}", mask, ("batch", x.shape[0]), ("length", x.shape[1]))
    if is_square and not isinstance(given, PaddingMask) and is_like_attention(mask):
        raise ShapeError(
            f"{kind} {name} of shape {mask.shape} can be read in two ways. If it marks padding, "
            f"with a row for each sequence, pass {name}[:, None]. If it has a row for each query, "
            "pass it as attn_mask=, or pass causal=True"
        )


def is_like_attention(mask: Mask) -> bool:
    """A triangle, or a pattern that no padding has and in which each word sees itself."""
    return bool(triangle(mask) or (mask.diagonal().all() and not is_like_padding(mask)))


def query_mask(layer: Any, given: Any, sizes: dict[str, int]) -> None:
    """For @takes: None, (N, M), (B, N, M) or (B, H, N, M)."""
    if given is None:
        return
    mask, full = as_mask(given), (sizes["B"], layer.heads, sizes["N"], sizes["M"])
    if mask.ndim == 2 and triangle(mask) == "future":
        raise ValueError(
            "attn_mask keeps only the future: in minirc True keeps, whereas in PyTorch's layers "
            "True hides. Pass ~attn_mask, or causal=True; if you do mean it, pass attn_mask[None]"
        )
    if mask.ndim == 2 and len(mask) == sizes["B"] and is_like_padding(mask):
        check_one_reading(given, (full[0], *full[2:]), allow_causal=True)
    if mask.ndim < 2 or not broadcasts_to((mask[:, None] if mask.ndim == 3 else mask).shape, full):
        raise ShapeError(
            f"attn_mask has shape {mask.shape}, expected (queries={full[2]}, keys={full[3]}), with "
            f"or without batch={full[0]}, or batch and heads={full[1]}, in front"
        )
