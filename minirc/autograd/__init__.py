"""Reverse-mode automatic differentiation. Start reading at tensor.py, then graph.py."""

from minirc.autograd import arithmetic, elementwise, further, methods, reductions, shaping
from minirc.autograd.further.higher_order import grad, gradient_rule
from minirc.autograd.probabilities import log_softmax, softmax
from minirc.autograd.shaping import concatenate, stack, where
from minirc.autograd.support.device import Array, Mask, array_module
from minirc.autograd.support.modes import fast, no_grad, plain
from minirc.autograd.support.random import seed
from minirc.autograd.tensor import Backward, Primitive, Tensor, primitive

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
    "fast",
    "further",
    "grad",
    "gradient_rule",
    "log_softmax",
    "methods",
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
