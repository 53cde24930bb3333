"""The checks on masks, whose shape often fits although they were meant in another way."""

import inspect
from typing import Any

import numpy as np

from minirc.autograd import Mask, Tensor
from minirc.autograd.support.device import to_device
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


def check_padding_mask(layer: Any, name: str, given: Any, x: Any) -> None:
    """None, or the (batch, length) mask of the sequence `x`."""
    kind = type(layer).__name__
    if isinstance(given, Tensor):  # as from PyTorch's attention(query, key, value) or gru(x, h0)
        call = ", ".join(inspect.signature(layer.forward).parameters)
        memory = " Keys and values both come from `memory`." * ("memory" in call)
        state = " A first state goes in by name, as h0=." * ("h0" in call)
        raise TypeError(
            f"{kind} takes ({call}), and got a Tensor as `{name}`, a boolean array.{memory}{state}"
        )
    if given is None or (mask := as_mask(given)).shape == (len(x), 1, x.shape[1]):
        return  # that spelling can only mean padding, and True keeps
    is_square = mask.shape == x.shape[1:2] * 2 and not isinstance(given, PaddingMask)
    advice = _advice_for_queries(layer, name) if is_square or isinstance(given, QueryMask) else ""
    if isinstance(given, QueryMask) or (advice and len(mask) != len(x)):
        got = "a causal_mask" if isinstance(given, QueryMask) else f"the shape {mask.shape}"
        raise ShapeError(
            f"{kind} got {got} as `{name}`, which marks padding and has a row for each sequence: "
            f"(batch={len(x)}, length={x.shape[1]}).{advice}"
        )
    check_shape(f"{kind} {name}", mask, ("batch", x.shape[0]), ("length", x.shape[1]))
    if advice and is_like_attention(mask):
        raise ShapeError(
            f"{kind} {name} of shape {mask.shape} can be read in two ways. If it marks padding, "
            f"with a row for each sequence, pass {name}[:, None].{advice}"
        )
    if not isinstance(given, PaddingMask) and is_inverted(mask, x):
        raise ValueError(
            f"{kind} {name} is True at the padding, as in PyTorch. In minirc True keeps a word, so "
            f"pass ~{name}. If it does keep the words that you mean, pass {name}[:, None]"
        )


def _advice_for_queries(layer: Any, name: str) -> str:
    """Where this layer takes a mask with a row for each query, if it does."""
    taken = inspect.signature(layer.forward).parameters.keys()
    if name != "mask" or not taken & {"attn_mask", "sight"}:
        return ""
    causal = "; to hide the future, pass causal=True" * bool(taken & {"causal", "sight"})
    return f" Pass a mask with a row for each query as attn_mask={causal}"


def is_inverted(mask: Mask, x: Any) -> bool:
    """Whether it keeps the padding. No sequence is then whole, and it shows two of three signs."""
    if len(mask) < 2 or mask.all(axis=1).any() or not is_like_padding(mask):
        return False
    keeps_the_ends, has_empty_row = (mask[:, 1:] >= mask[:, :-1]).all(), not mask.any(axis=1).all()
    if keeps_the_ends == has_empty_row:
        return bool(keeps_the_ends)
    # The third sign: what it keeps is the same in every sequence, and what it drops is not.
    values, lengths = to_device(x.data if isinstance(x, Tensor) else x, "cpu"), mask.sum(axis=1)
    same = values == values[lengths.argmax()]
    return len(set(lengths) - {0}) > 1 and same[mask].all() and not same[:, ~mask.any(axis=0)].all()


def is_like_attention(mask: Mask) -> bool:
    """A triangle, or a pattern that no padding has and in which each word sees itself."""
    return bool(triangle(mask) or (mask.diagonal().all() and not is_like_padding(mask)))


def query_mask(layer: Any, given: Any, sizes: dict[str, int]) -> None:
    """For @takes: None, (N, M), (B, N, M) or (B, H, N, M)."""
    if given is None:
        return
    mask, full = as_mask(given), (sizes["B"], layer.heads, sizes["N"], sizes["M"])
    if mask.ndim == 2 and mask.shape == mask.shape[::-1] and _hides_the_past(mask):
        raise ValueError(
            "attn_mask keeps the future and hides each word from itself: in minirc True keeps, "
            "whereas in PyTorch's layers True hides. Pass ~attn_mask; if you do mean it, pass "
            "attn_mask[None]"
        )
    if mask.ndim == 2 and len(mask) == sizes["B"] and is_like_padding(mask):
        check_one_reading(given, (full[0], *full[2:]), allow_causal=True)
    if mask.ndim < 2 or not broadcasts_to((mask[:, None] if mask.ndim == 3 else mask).shape, full):
        raise ShapeError(
            f"attn_mask has shape {mask.shape}, expected (queries={full[2]}, keys={full[3]}), with "
            f"or without batch={full[0]}, or batch and heads={full[1]}, in front"
        )


def _hides_the_past(mask: Mask) -> bool:
    """Whether it is the opposite of a causal mask, with or without a window."""
    keeps_future = (mask | np.tri(len(mask), dtype=bool)).all() and not mask.diagonal().any()
    return bool(len(mask) > 1 and keeps_future and not mask.diagonal(-1).any())


def check_class_mask(given: Any, logits: Any, targets: Any, ignore_index: int | None) -> None:
    """cross_entropy's mask keeps classes. One that was meant to keep tokens is refused."""
    if given is None:
        return
    mask = as_mask(given)
    advice = (
        "To leave tokens out of the loss, pass no mask, but ignore_index=-100 and the targets "
        "np.where(keep, np.int64(targets), -100)"
    )
    fits = broadcasts_to(mask.shape, logits.shape)
    if not fits or (mask.shape == targets.shape and not mask.all()):
        classes = " If yours does keep classes, pass mask[None]." * fits
        raise ShapeError(
            f"cross_entropy's mask keeps classes, in logits of shape {logits.shape}, and yours has "
            f"the shape {mask.shape}.{classes} {advice}"
        )
    counted = targets != ignore_index
    chosen = np.where(counted, targets, 0).astype(np.intp)[..., None]
    if not np.take_along_axis(np.broadcast_to(mask, logits.shape), chosen, -1)[counted].all():
        raise ValueError(f"cross_entropy's mask hides a target, whose loss would be inf. {advice}")
