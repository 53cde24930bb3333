"""The fast twins of the layers in minirc.nn: one primitive each, with its backward derived by hand.

Read the plain layer first. Tests hold each pair equal in values and gradients, and twins.py says
when a twin runs. These functions may change; use them through minirc.nn.
"""

from minirc.autograd.modes import fusing
from minirc.fused import (
    additive,
    char_cnn,
    convolution,
    dropout,
    feed_forward,
    gpt,
    gru,
    layer_norm,
    linear,
    plain_forms,
)

__all__ = [
    "additive",
    "char_cnn",
    "convolution",
    "dropout",
    "enabled",
    "feed_forward",
    "gpt",
    "gru",
    "layer_norm",
    "linear",
    "plain_forms",
]


def enabled() -> bool:
    """False inside `with minirc.plain():`."""
    return fusing.get()
