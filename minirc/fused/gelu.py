"""The exact GELU from whole-array operations: the twin of `gelu` in nn/feed_forward.py.

NumPy has no erf. But for a = |x|, the tail Φ(-a) is exp(-a²/2) times a gentle function of
t = 3/(a + 3), which a short polynomial matches to the last digit or so of the dtype. We fit that
polynomial to `math.erfc` once, and evaluate it in blocks that fit the cache.
"""

import math
from functools import cache

import numpy as np

from minirc.autograd import Array, Backward, array_module, primitive
from minirc.autograd.device import device_of
from minirc.autograd.modes import recording

BLOCK = {"cpu": 2**16, "cuda": 2**25}  # entries at a time
SHIFT = 3.0
FAR = 10.0  # beyond it, the tail is below 1e-23


@primitive
def gelu(x: Array) -> tuple[Array, Backward]:
    """y = x·Φ(x) = max(x, 0) - a·Φ(-a), so dy/dx = Φ(x) + x·exp(-x²/2)/√(2π)."""
    xp, flat, step = array_module(x), x.reshape(-1), BLOCK[device_of(x)]
    y = xp.empty_like(flat)
    slope = xp.empty_like(flat) if recording.get() else None  # dy/dx, cheap while Φ is at hand
    for start in range(0, x.size, step):
        block = slice(start, start + step)
        a, bell, tail = _tail(flat[block])
        if slope is not None:
            odd = 0.5 - tail + a * bell * (2 * math.pi) ** -0.5  # dy/dx - ½ at a; it is odd in x
            xp.add(0.5, xp.sign(flat[block]) * odd, out=slope[block])
        tail *= a
        xp.subtract(flat[block].clip(0, math.inf), tail, out=y[block])

    def backward(grad: Array) -> Array:
        assert slope is not None
        return grad * slope.reshape(x.shape)

    return y.reshape(x.shape), backward


def _tail(x: Array) -> tuple[Array, Array, Array]:
    """a = |x|, exp(-a²/2) and Φ(-a)."""
    a = abs(x).clip(0, FAR)
    bell = np.exp(-0.5 * np.square(a))
    t = SHIFT / (a + SHIFT)
    highest, *others, constant = _coefficients(degree=14 if x.dtype == np.float64 else 6)
    tail = highest * t
    for coefficient in others:  # Horner's rule
        tail += coefficient
        tail *= t
    tail += constant
    tail *= bell
    return a, bell, tail


@cache
def _coefficients(degree: int) -> list[float]:
    """The least-squares polynomial, highest power first."""
    a = np.linspace(0, FAR, 2000)
    bell, tail = np.exp(-a * a / 2), np.array([math.erfc(v / math.sqrt(2)) / 2 for v in a])
    terms = np.vander(SHIFT / (a + SHIFT), degree + 1) * bell[:, None]
    return np.linalg.lstsq(terms, tail, rcond=1e-15)[0].tolist()
