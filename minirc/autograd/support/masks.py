"""A mask's rows may be a batch's sequences, or an attention's queries.

Where there are as many of the one as of the other, its shape does not tell which. A wrong guess
would put weight on the padding or the future, so the mask is refused unless we know its meaning.
"""

from typing import Any

import numpy as np

from minirc.autograd.support.device import Mask
from minirc.autograd.support.indexing import as_mask
from minirc.errors import ShapeError


class _Labelled(np.ndarray[Any, Any]):
    """A mask whose type says what its rows are. What is made from it is a plain array again."""

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class PaddingMask(_Labelled):
    """`mask.view(PaddingMask)` has a row for each sequence of a batch."""


class QueryMask(_Labelled):
    """`mask.view(QueryMask)` has a row for each query, as a causal mask has."""


def triangle(mask: Mask) -> str | None:
    """Which entries of a square mask are True, if they are just those of a triangle."""
    below = np.tri(len(mask), dtype=bool)
    triangles = {"past": below, "future": ~below, "not past": below.T, "strictly past": ~below.T}
    matches = (name for name, entries in triangles.items() if np.array_equal(mask, entries))
    return next(matches, None) if len(mask) > 1 else None


def is_like_padding(mask: Mask) -> bool:
    """Whether every row keeps its beginning, or every row its end."""
    return bool((mask[:, 1:] <= mask[:, :-1]).all() or (mask[:, 1:] >= mask[:, :-1]).all())


def check_one_reading(given: Any, shape: tuple[int, ...], allow_causal: bool = False) -> None:
    """Refuse a mask with fewer axes than the scores, if its first could be their batch."""
    if (
        not 2 <= np.ndim(given) < len(shape)
        or len(given) != shape[0]
        or isinstance(given, QueryMask)
    ):
        return
    mask = as_mask(given)
    if len(mask) != shape[-mask.ndim] or (mask == mask[:1]).all():
        return  # it does not broadcast, or both readings are the same
    if not (allow_causal and mask.ndim == 2 and triangle(mask)):
        gap = ", ".join(["None"] * (len(shape) - mask.ndim))
        raise ShapeError(
            f"a mask of shape {mask.shape} can be read in two ways for scores of shape {shape}. If "
            f"its first axis is the batch, pass mask[:, {gap}]. If it is the same for the whole "
            f"batch, as a causal mask is, pass mask[{gap}]"
        )
