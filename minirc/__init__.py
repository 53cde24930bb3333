"""Attention from scratch: a small autograd engine on NumPy, up to readers for SQuAD."""

from minirc import fused, nn, optim  # noqa: F401 (importing fused attaches the twins)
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
from minirc.patching import forward_assignments, note_definitions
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

forward_assignments(__name__)  # `minirc.softmax = mine` reaches the layers that call softmax
note_definitions()
