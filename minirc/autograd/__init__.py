"""Reverse-mode automatic differentiation. Start reading at tensor.py, then graph.py."""

from minirc.autograd.tensor import Primitive, Tensor, primitive  # first: it loads the operations

# isort: split
from minirc.autograd.device import Array, Mask, array_module
from minirc.autograd.graph import Backward
from minirc.autograd.modes import no_grad, plain
from minirc.autograd.probabilities import log_softmax, softmax
from minirc.autograd.random import seed
from minirc.autograd.shaping import concatenate, stack, where

__all__ = [
    "Array",
    "Backward",
    "Mask",
    "Primitive",
    "Tensor",
    "array_module",
    "concatenate",
    "log_softmax",
    "no_grad",
    "plain",
    "primitive",
    "seed",
    "softmax",
    "stack",
    "where",
]
