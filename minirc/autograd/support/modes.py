"""Switches: whether operations are recorded, and whether layers may run as their fused twins."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Value = TypeVar("Value")
Verdicts = MutableMapping[Any, dict[Any, bool | None]]  # see fused/twins.py

recording = ContextVar("recording", default=True)
updating = ContextVar("updating", default=False)  # whether `p -= step` moves p; see habits.py
fusing: ContextVar[Verdicts | None] = ContextVar("fusing", default=None)  # set inside `fast()`
staying_plain = ContextVar("staying_plain", default=False)


@contextmanager
def switched(mode: ContextVar[Value], value: Value) -> Iterator[None]:
    token = mode.set(value)
    try:
        yield
    finally:
        mode.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Record no graph inside this block, as when predicting or updating parameters."""
    with switched(recording, False), switched(updating, True):
        yield


@contextmanager
def fast(verdicts: Verdicts | None = None) -> Iterator[None]:
    """Inside this block, a layer that has a fused twin runs as that twin, which is faster.

    A fused twin computes a whole layer as one operation. At a layer's first call in the block, both
    forms run on a few rows of its input. If they differ, the layer runs as it is written. So put
    the block around a loop, not inside it. Blocks that are given the same dict as `verdicts` count
    as one.
    """
    verdicts = WeakKeyDictionary() if verdicts is None else verdicts
    with switched(fusing, None if staying_plain.get() else verdicts):
        yield


@contextmanager
def plain() -> Iterator[None]:
    """Every layer runs as it is written inside this block, whatever `fast()` blocks are opened."""
    with switched(fusing, None), switched(staying_plain, True):
        yield
