"""Building a model whose weights are about to be loaded, without drawing random ones first."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from minirc.autograd import random
from minirc.autograd.modes import switched

drawing = ContextVar("drawing", default=True)


@contextmanager
def blank_weights() -> Iterator[None]:
    """In this block, `uniform` makes zeros, which cost no time and no memory until written to."""
    with switched(drawing, False), random.preserved():
        yield
