"""The normal distribution's cumulative function Φ, which GELU needs and NumPy lacks.

In float64, which is for checking, we call Python's `math.erfc` on one entry at a time. That is too
slow for a model. But for a = |x|, the tail Φ(-a) is the bell curve times a gentle function of
t = 3/(a + 3), which a short polynomial matches to the last digit or so of a float32.
"""

import math
from functools import cache

import numpy as np

from minirc.autograd.support.device import Array, array_module, beside, device_of, to_device
from minirc.autograd.tensor import Backward, primitive

BLOCK = {"cpu": 2**16, "cuda": 2**25}  # entries at a time, so that they stay in the cache
SHIFT = 3.0
FAR = 10.0  # beyond it, the tail is below 1e-23


@primitive
def normal_cdf(x: Array) -> tuple[Array, Backward]:
    """y = Φ(x), the area under the bell curve up to x. So dy/dx is the curve."""
    y, curve = (_exact(x), _curve(x)) if x.dtype.itemsize > 4 else _approximate(x)
    return y, lambda grad: grad * curve


def _curve(x: Array) -> Array:
    return np.exp(-0.5 * np.square(x)) * (2 * math.pi) ** -0.5


def _exact(x: Array) -> Array:
    erfc = np.vectorize(math.erfc, otypes=[x.dtype])
    return beside(erfc(to_device(x, "cpu") / -math.sqrt(2)) / 2, x)


def _approximate(x: Array) -> tuple[Array, Array]:
    """Φ(x), and the curve."""
    flat, step = x.reshape(-1), BLOCK[device_of(x)]
    y, curve = (array_module(x).empty_like(flat) for _ in range(2))
    for start in range(0, x.size, step):
        block = slice(start, start + step)
        a = abs(flat[block]).clip(0, FAR)
        curve[block] = _curve(a)
        tail = _tail_over_curve(a) * curve[block]
        np.abs((flat[block] > 0) - tail, out=y[block])  # above 0, Φ(x) = 1 - Φ(-x)
    return y.reshape(x.shape), curve.reshape(x.shape)


def _tail_over_curve(a: Array) -> Array:
    t = SHIFT / (a + SHIFT)
    highest, *others, constant = _coefficients(degree=6)
    tail = highest * t
    for coefficient in others:  # Horner's rule
        tail += coefficient
        tail *= t
    tail += constant
    return tail


@cache
def _coefficients(degree: int) -> list[float]:
    """The least-squares polynomial, highest power first."""
    a = np.linspace(0, FAR, 2000)
    bell, tail = _curve(a), _exact(-a)
    terms = np.vander(SHIFT / (a + SHIFT), degree + 1) * bell[:, None]
    return np.linalg.lstsq(terms, tail, rcond=1e-15)[0].tolist()
