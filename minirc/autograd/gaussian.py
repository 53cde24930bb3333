"""The normal distribution's cumulative function, which GELU needs and NumPy lacks."""

import math

import numpy as np

from minirc.autograd.device import Array, beside, to_device
from minirc.autograd.graph import Backward
from minirc.autograd.tensor import primitive


@primitive
def normal_cdf(x: Array) -> tuple[Array, Backward]:
    """y = Φ(x) = erfc(-x/√2)/2, the area under the bell curve up to x. dy/dx is the curve."""
    erfc = np.vectorize(math.erfc, otypes=[x.dtype])  # Python's own, one entry at a time
    y = beside(erfc(to_device(x, "cpu") / -math.sqrt(2)) / 2, x)
    return y, lambda grad: grad * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
