"""Attention since 2020, as parts of a GPT. Each uses only what a plugin of yours may use."""

from minirc.nn.variants.alibi import ALiBiAttention
from minirc.nn.variants.delta import DeltaAttention
from minirc.nn.variants.latent import LatentAttention
from minirc.nn.variants.linear import LinearAttention
from minirc.nn.variants.sinks import SinkAttention

__all__ = [
    "ALiBiAttention",
    "DeltaAttention",
    "LatentAttention",
    "LinearAttention",
    "SinkAttention",
]
