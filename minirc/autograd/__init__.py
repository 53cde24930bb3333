"""Reverse-mode automatic differentiation. Start reading at tensor.py, then graph.py."""

from minirc.autograd import (
    arithmetic,
    elementwise,
    further,
    reductions,
    rules,  # noqa: F401 (it fills the table)
    shaping,
)
from minirc.autograd.device import Array, Mask, array_module
from minirc.autograd.graph import Backward
from minirc.autograd.higher_order import grad, gradient_rule
from minirc.autograd.modes import no_grad, plain
from minirc.autograd.probabilities import log_softmax, softmax
from minirc.autograd.random import seed
from minirc.autograd.shaping import concatenate, stack, where
from minirc.autograd.tensor import Primitive, Tensor, primitive

__all__ = [
    "Array",
    "Backward",
    "Mask",
    "Primitive",
    "Tensor",
    "arithmetic",
    "array_module",
    "concatenate",
    "elementwise",
    "further",
    "grad",
    "gradient_rule",
    "log_softmax",
    "no_grad",
    "plain",
    "primitive",
    "reductions",
    "seed",
    "shaping",
    "softmax",
    "stack",
    "where",
]
