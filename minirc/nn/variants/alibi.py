"""ALiBi: attention with linear biases (Press, Smith and Lewis, 2022: "Train Short, Test Long").

The model has no positional encoding. Each head subtracts a multiple of the distance from its
scores. A distance that training never showed then means what the shorter ones do: less attention.

B: batch, H: heads, N: queries, M: keys.
"""

import math

import numpy as np

from minirc.autograd import Array, Mask, Tensor, softmax
from minirc.nn.causal_attention import CausalSelfAttention
from minirc.nn.probes.taps import tap
from minirc.nn.slots import part


@part("attention", "alibi")
class ALiBiAttention(CausalSelfAttention):
    """weights = softmaxⱼ(qᵢ·kⱼ/√D - m·(i - j)), with a fixed slope m for each head."""

    needs_positions = False

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Mask, i: Array, j: Array
    ) -> tuple[Tensor, Tensor]:
        scores = queries / math.sqrt(queries.shape[-1]) @ keys.mT  # (B, H, N, M)
        penalty = slopes(self.heads)[:, None, None] * (i - j)  # (H, N, M)
        weights = tap(softmax(scores - penalty, mask=mask))
        return weights @ values, weights


def slopes(heads: int) -> Array:
    """m = 2^(-8h/H) for h = 1, …, H: the first head sees only its neighbours, the last sees far.

    If H is not a power of two, the heads beyond that power get slopes in between the others'.
    """
    power = 2 ** int(math.log2(heads))
    h = np.concatenate([np.arange(power) + 1, np.arange(heads - power) + 0.5])
    return 2 ** (-8 * h / power)
