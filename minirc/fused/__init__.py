"""The fused twins: faster forms of some layers, each one primitive with a hand-derived backward.

Read the plain layer first. A twin runs only inside `with minirc.fast():`, and twins.py says when.
gpu/ has their kernels. These functions may change; use them through minirc.nn.
"""

from minirc.fused import (
    additive,
    char_cnn,
    convolution,
    dropout,
    encoder_block,
    gelu,
    gpt_block,
    gpu,
    gru,
    norms,
)

__all__ = [
    "additive",
    "char_cnn",
    "convolution",
    "dropout",
    "encoder_block",
    "gelu",
    "gpt_block",
    "gpu",
    "gru",
    "norms",
]
