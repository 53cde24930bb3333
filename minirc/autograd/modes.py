"""Two switches: whether operations are recorded, and whether layers run their fused twins."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")

recording = ContextVar("recording", default=True)
fusing = ContextVar("fusing", default=True)


@contextmanager
def switched(mode: ContextVar[Value], value: Value) -> Iterator[None]:
    token = mode.set(value)
    try:
        yield
    finally:
        mode.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Record no graph inside this block, as when predicting."""
    with switched(recording, False):
        yield


@contextmanager
def plain() -> Iterator[None]:
    """Run every layer as its equations, not as its fused twin, inside this block."""
    with switched(fusing, False):
        yield
