"""Derive the backward: layer normalization.

An entry of x reaches the output by three paths: directly, through the mean, and through the
variance. Return the gradients of x, gain and bias, in that order.
"""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def layer_norm(x: Array, gain: Array, bias: Array) -> tuple[Array, Backward]:
    """y = (x - μ)/σ·gain + bias, for x (batch, features), with each row's own μ and σ."""
    sigma = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    normal = (x - x.mean(axis=1, keepdims=True)) / sigma

    def backward(grad: Array) -> tuple[Array, Array, Array]:
        # BEGIN SOLUTION
        direct = grad * gain
        through_mean = direct.mean(axis=1, keepdims=True)
        through_variance = normal * (direct * normal).mean(axis=1, keepdims=True)
        grad_x = (direct - through_mean - through_variance) / sigma
        return grad_x, (grad * normal).sum(axis=0), grad.sum(axis=0)
        # END SOLUTION

    return normal * gain + bias, backward


# BEGIN CASES
from minirc.course.exercises import by_argument, call, mistake, normal, part

PARTS = [
    part(
        "the gradient of x",
        6,
        call("layer_norm", normal(3, 5), normal(5), normal(5), wrt="x"),
        call("layer_norm", 0.01 * normal(2, 6), normal(6), normal(6), wrt="x"),
    ),
    *by_argument(
        "layer_norm",
        {"gain": 2, "bias": 2},
        [(3, 5), (5,), (5,)],
        [(2, 4), (4,), (4,)],
        summed=True,
    ),
]
MISTAKES = [
    mistake("epsilon", "σ has one.", "variance) / sigma", "variance) / x.std(1, keepdims=True)"),
    mistake(
        "x for the normalized x", "The gain multiplies (x - μ)/σ.", "(grad * normal)", "(grad * x)"
    ),
]
