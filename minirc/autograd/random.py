"""The one source of randomness. It is NumPy's on every device, so a seed means the same on all."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minirc.autograd.device import Array, Mask, beside

generator = np.random.default_rng()


def seed(value: int) -> None:
    """Make the initial weights and dropout masks that follow repeatable."""
    generator.bit_generator.state = np.random.default_rng(value).bit_generator.state


def keep_mask(x: Array, p: float) -> Mask:
    """A mask shaped like `x` in which each entry is False with probability `p`.

    One 64-bit draw makes four 16-bit numbers, which is fine enough for a dropout rate.
    """
    draws = generator.bit_generator.random_raw(math.ceil(x.size / 4)).view(np.uint16)
    return beside(draws[: x.size].reshape(x.shape) >= round(p * 2**16), x)


@contextmanager
def preserved() -> Iterator[None]:
    """What is drawn inside this block does not use up the seed."""
    state = generator.bit_generator.state
    try:
        yield
    finally:
        generator.bit_generator.state = state
