"""Attention sinks (Xiao et al., 2023: "Efficient Streaming Language Models with Attention Sinks").

A softmax's weights sum to 1, even when no token is worth attending to. Trained models put the
unwanted weight on their first token, the *sink*, and fail once a sliding window has dropped it.
Here, as in gpt-oss (OpenAI, 2025), the sink is a learned score that belongs to no token.

B: batch, H: heads, N: queries, M: keys.
"""

import math
from typing import Any

import numpy as np

from minirc.autograd import Array, Mask, Tensor, concatenate, softmax
from minirc.nn.causal_attention import CausalSelfAttention
from minirc.nn.module import Parameter
from minirc.nn.probes.taps import tap
from minirc.nn.slots import part


@part("attention", "sinks")
class SinkAttention(CausalSelfAttention):
    """weightᵢⱼ = exp(scoreᵢⱼ)/(exp(s) + Σⱼ exp(scoreᵢⱼ)), with a learned s for each head."""

    weights_sum_to_one = False  # what a row lacks has gone to the sink

    def __init__(self, dim: int, heads: int, **options: Any) -> None:
        super().__init__(dim, heads, **options)
        self.sinks = Parameter(np.zeros(heads, np.float32))  # s

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Mask, i: Array, j: Array
    ) -> tuple[Tensor, Tensor]:
        scores = queries / math.sqrt(queries.shape[-1]) @ keys.mT  # (B, H, N, M)
        sinks = self.sinks[:, None, None] * np.ones((len(scores), 1, len(i), 1))  # (B, H, N, 1)
        scores = concatenate([scores, sinks], axis=-1)  # (B, H, N, M + 1)
        mask = np.concatenate([mask, np.ones_like(mask[..., :1])], axis=-1)  # always visible
        weights = tap(softmax(scores, mask=mask)[..., :-1])  # (B, H, N, M): the sink has no value
        return weights @ values, weights
