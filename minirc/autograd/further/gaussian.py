"""The normal distribution's cumulative function Φ, which GELU needs and NumPy lacks.

In float64, which is for checking, we call Python's `math.erfc` on one entry at a time. That is too
slow for a model. But Φ(x) = ½(1 + tanh(u)), where u is so gentle a function of x that an odd
polynomial of seven terms gives Φ to 1e-7, as well as a float32 can hold it.
"""

import math
from functools import cache

import numpy as np

from minirc.autograd.support.device import Array, beside, to_device
from minirc.autograd.tensor import Backward, primitive


@primitive
def normal_cdf(x: Array) -> tuple[Array, Backward]:
    """y = Φ(x), the area under the bell curve up to x. So dy/dx is the curve."""
    return area(x), lambda grad: grad * curve(x)


def curve(x: Array) -> Array:
    """The bell curve, exp(-x²/2)/√(2π)."""
    return np.exp(-0.5 * np.square(x)) * (2 * math.pi) ** -0.5


def area(x: Array) -> Array:
    """Φ(x) = ½·erfc(-x/√2), or in float32 ½(1 + tanh(u)) with u = c₁x + c₃x³ + ... + c₁₃x¹³."""
    if x.dtype.itemsize > 4:
        erfc = np.vectorize(math.erfc, otypes=[x.dtype])
        return beside(erfc(to_device(x, "cpu") / -math.sqrt(2)) / 2, x)
    highest, *others, lowest = _coefficients()
    with np.errstate(over="ignore"):  # tanh(inf) is 1, which is right
        square = np.square(x)
        u = highest * square
        for coefficient in others:  # Horner's rule
            u += coefficient
            u *= square
        u += lowest
        u *= x
    return 0.5 * np.tanh(u) + 0.5


@cache
def _coefficients() -> list[float]:
    """Those of x¹³, x¹¹, ..., x, by least squares. An error in u counts by the slope of tanh."""
    x = np.linspace(0, 5.5, 500)
    tanh = 2 * area(x) - 1
    terms, slope = x[:, None] ** np.arange(13, 0, -2), 1 - tanh**2
    return np.linalg.lstsq(terms * slope[:, None], np.arctanh(tanh) * slope)[0].tolist()
