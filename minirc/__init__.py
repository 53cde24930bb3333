"""Attention from scratch: a small autograd engine on NumPy, up to readers for SQuAD."""

from minirc import nn, optim
from minirc.autograd import (
    Array,
    Backward,
    Mask,
    Tensor,
    array_module,
    concatenate,
    log_softmax,
    no_grad,
    plain,
    primitive,
    seed,
    softmax,
    stack,
    where,
)
from minirc.checker import GradcheckError, GradcheckReport, gradcheck
from minirc.errors import InputError, ShapeError
from minirc.reader import Answer, Reader

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Array",
    "Backward",
    "GradcheckError",
    "GradcheckReport",
    "InputError",
    "Mask",
    "Reader",
    "ShapeError",
    "Tensor",
    "array_module",
    "concatenate",
    "gradcheck",
    "log_softmax",
    "nn",
    "no_grad",
    "optim",
    "plain",
    "primitive",
    "seed",
    "softmax",
    "stack",
    "where",
]
