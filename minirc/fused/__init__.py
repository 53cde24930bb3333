"""The fast twins of the layers in minirc.nn: one primitive each, with its backward derived by hand.

Read the plain layer first. Tests hold each pair equal in values and gradients. These functions are
the layers' own business and may change; use them through minirc.nn.
"""

from minirc.autograd.modes import fusing
from minirc.fused.additive import additive_scores
from minirc.fused.basic import dropout, linear, take_rows
from minirc.fused.char_cnn import char_cnn
from minirc.fused.gelu import gelu
from minirc.fused.gru import gru
from minirc.fused.layer_norm import layer_norm
from minirc.fused.multi_head import attention

__all__ = [
    "additive_scores",
    "attention",
    "char_cnn",
    "dropout",
    "enabled",
    "gelu",
    "gru",
    "layer_norm",
    "linear",
    "take_rows",
]


def enabled() -> bool:
    """False inside `with minirc.plain():`."""
    return fusing.get()
