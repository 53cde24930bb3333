"""Reverse-mode automatic differentiation. Start reading at tensor.py, then graph.py."""

from minirc.autograd import methods  # noqa: F401 (it attaches a Tensor's methods)
from minirc.autograd.arithmetic import matmul
from minirc.autograd.elementwise import exp, log, relu, sigmoid, sqrt, tanh
from minirc.autograd.further.arranging import (
    broadcast_to,
    expand_dims,
    ones,
    pad,
    randn,
    repeat,
    roll,
    split,
    squeeze,
    swapaxes,
    take_along_axis,
    zeros,
)
from minirc.autograd.further.contracting import einsum
from minirc.autograd.further.higher_order import grad, gradient_rule
from minirc.autograd.further.numeric import (
    clip,
    cos,
    cumsum,
    elu,
    logsumexp,
    maximum,
    mean,
    minimum,
    silu,
    sin,
    std,
    topk,
    var,
)
from minirc.autograd.probabilities import log_softmax, softmax
from minirc.autograd.shaping import concatenate, stack, where
from minirc.autograd.support.device import Array, Mask, array_module
from minirc.autograd.support.modes import fast, no_grad, plain
from minirc.autograd.support.random import seed
from minirc.autograd.tensor import Backward, Tensor, primitive
from minirc.autograd.tensor import Primitive as Primitive

__all__ = [
    "Array",
    "Backward",
    "Mask",
    "Tensor",
    "array_module",
    "broadcast_to",
    "clip",
    "concatenate",
    "cos",
    "cumsum",
    "einsum",
    "elu",
    "exp",
    "expand_dims",
    "fast",
    "grad",
    "gradient_rule",
    "log",
    "log_softmax",
    "logsumexp",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "no_grad",
    "ones",
    "pad",
    "plain",
    "primitive",
    "randn",
    "relu",
    "repeat",
    "roll",
    "seed",
    "sigmoid",
    "silu",
    "sin",
    "softmax",
    "split",
    "sqrt",
    "squeeze",
    "stack",
    "std",
    "swapaxes",
    "take_along_axis",
    "tanh",
    "topk",
    "var",
    "where",
    "zeros",
]
