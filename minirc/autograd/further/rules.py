"""Each primitive's backward once more, on Tensors, for `minirc.grad`.

A rule gets the gradient `g` of the result `y`, and then the primitive's own arguments.
"""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from minirc.autograd import arithmetic, elementwise, probabilities, reductions, shaping
from minirc.autograd.further import gaussian
from minirc.autograd.further.arranging import broadcast_to, expand_dims, split
from minirc.autograd.further.higher_order import gradient_rule
from minirc.autograd.further.numeric import _cumsum, backwards, cos, sin
from minirc.autograd.interface import Axis
from minirc.autograd.shaping import where
from minirc.autograd.support.device import Array
from minirc.autograd.support.indexing import add_at, as_index
from minirc.autograd.tensor import Backward, Primitive, Tensor, primitive


@primitive
def scatter(x: Array, *, shape: tuple[int, ...], key: Any) -> tuple[Array, Backward]:
    """Zeros, with x added in at `key`. This and indexing are each other's backward."""
    key = as_index(key, np.broadcast_to(x.sum(), shape))
    return add_at(shape, key, x), lambda grad: grad[key]


def _power(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    lowered = where(b == 0, b if not b.requires_grad else where(a == 0, b, b - 1), b - 1)
    return g * b * a**lowered, g * y * where(a > 0, a, 1).log()


def _matmul(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    left, right = a, b
    if b.ndim == 1:
        right, g = b[:, None], g[..., None]
    if a.ndim == 1:
        left, g = a[None, :], g[..., None, :]
    return g @ right.mT, (left.mT @ g)[..., 0] if b.ndim == 1 else left.mT @ g


def _spread(g: Tensor, x: Tensor, axis: Axis, keepdims: bool) -> Tensor:
    kept = axis is None or keepdims or not x.ndim
    return broadcast_to(g if kept or axis is None else expand_dims(g, axis), x.shape)


def _maximum(g: Tensor, y: Tensor, x: Tensor, axis: Axis, keepdims: bool) -> Tensor:
    largest = (x.data == x.data.max(axis=axis, keepdims=True)).astype(x.dtype)
    return _spread(g, x, axis, keepdims) * (largest / largest.sum(axis=axis, keepdims=True))


def _join(g: Tensor, y: Tensor, *xs: Tensor, axis: int) -> list[Tensor]:
    return split(g, list(accumulate(x.shape[axis] for x in xs[:-1])), axis)


def _log_softmax(g: Tensor, y: Tensor, x: Tensor, axis: int, mask: Any) -> Tensor:
    g = where(y == -np.inf, 0, g)
    return g - y.exp() * g.sum(axis, keepdims=True)


def _running_total(g: Tensor, y: Tensor, x: Tensor, axis: int) -> Tensor:
    return g[backwards(x, axis)].cumsum(axis)[backwards(x, axis)]


RULES: dict[Primitive, Callable[..., Any]] = {
    arithmetic.add: lambda g, y, a, b: (g, g),
    arithmetic.subtract: lambda g, y, a, b: (g, -g),
    arithmetic.negative: lambda g, y, x: -g,
    arithmetic.multiply: lambda g, y, a, b: (g * b, g * a),
    arithmetic.divide: lambda g, y, a, b: (g / b, -g / b * y),
    arithmetic.power: _power,
    arithmetic.matmul: _matmul,
    elementwise.exp: lambda g, y, x: g * y,
    elementwise.log: lambda g, y, x: g / x,
    elementwise.sqrt: lambda g, y, x: g / (2 * y),
    elementwise.tanh: lambda g, y, x: g * (1 - y * y),
    elementwise.sigmoid: lambda g, y, x: g * y * (1 - y),
    elementwise.relu: lambda g, y, x: g * (x > 0),
    gaussian.normal_cdf: lambda g, y, x: g * (-0.5 * x * x).exp() / math.sqrt(2 * math.pi),
    sin: lambda g, y, x: g * x.cos(),
    cos: lambda g, y, x: -g * x.sin(),
    _cumsum: _running_total,
    reductions.sum: lambda g, y, x, **how: _spread(g, x, **how),
    reductions.mean: lambda g, y, x, **how: _spread(g, x, **how) * (y.size / (x.size or 1)),
    reductions.max: _maximum,
    shaping.reshape: lambda g, y, x, shape: g.reshape(x.shape),
    shaping.transpose: lambda g, y, x, axes: g.transpose(np.argsort([a % x.ndim for a in axes])),
    shaping.index: lambda g, y, x, key: scatter(g, shape=x.shape, key=key),
    scatter: lambda g, y, x, shape, key: g[key],
    shaping._concatenate: _join,
    shaping._stack: lambda g, y, *xs, axis: [
        part.squeeze(axis) for part in split(g, len(xs), axis)
    ],
    shaping._where: lambda g, y, a, b, condition: (where(condition, g, 0), where(condition, 0, g)),
    shaping.astype: lambda g, y, x, dtype: g,
    shaping.to: lambda g, y, x, device: g.to(x.device),
    probabilities._softmax: lambda g, y, x, axis, mask: y * (g - (g * y).sum(axis, True)),
    probabilities._log_softmax: _log_softmax,
}
for operation, rule in RULES.items():
    gradient_rule(operation)(rule)
