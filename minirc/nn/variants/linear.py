"""Linear attention (Katharopoulos et al., 2020: "Transformers are RNNs").

Replace exp(q·k) by φ(q)·φ(k), and q moves out of the sum over the past. That sum is then a matrix
S of fixed size, however long the text is, and the layer is a recurrent network:

    Sₜ = Sₜ₋₁ + φ(kₜ)ᵀvₜ      zₜ = zₜ₋₁ + φ(kₜ)      outputₜ = φ(qₜ)·Sₜ / φ(qₜ)·zₜ

Training takes a *chunk* of tokens at a time: weights within the chunk, and S for all before it.
A chunk of one token is the recurrence, and a chunk of all is attention's usual quadratic form.

B: batch, H: heads, N: new tokens, C: those in a chunk, D: a head's features.
"""

import numpy as np

from minirc.autograd import Tensor, concatenate
from minirc.nn.cache import KVCache
from minirc.nn.multi_head import MultiheadAttention, merge_heads
from minirc.nn.positional import rotate
from minirc.nn.probes.taps import tap
from minirc.nn.slots import part

CHUNK = 64


@part("attention", "linear")
class LinearAttention(MultiheadAttention):
    """weightᵢⱼ = φ(qᵢ)·φ(kⱼ) / Σⱼ φ(qᵢ)·φ(kⱼ), for j ≤ i. The cache keeps S and z.

    RoPE turns only the numerator (Su et al., 2021), so that the denominator stays positive.
    """

    weights_sum_to_one = False  # with RoPE, which can also make them negative

    def __init__(self, dim: int, heads: int, *, rotary_base: float | None = None) -> None:
        super().__init__(dim, heads)
        self.base = rotary_base  # RoPE comes after φ, so `project` must leave it out

    def forward(  # type: ignore[override]
        self, x: Tensor, cache: KVCache | None = None, need_weights: bool = True
    ) -> tuple[Tensor, Tensor | None]:
        queries, keys, values = self.project(x, x)  # (B, H, N, D) each
        queries, keys = feature_map(queries), feature_map(keys)
        memory, total = (cache and cache.state) or (None, 0)  # S (B, H, D, D), z (B, H, 1, D)
        totals = total + keys.cumsum(axis=2)  # (B, H, N, D), z after each token
        queries = queries / ((queries * totals).sum(axis=-1, keepdims=True) + 1e-6)
        if self.base is not None:
            start = len(cache) if cache else 0
            queries, keys = rotate(queries, self.base, start), rotate(keys, self.base, start)

        outputs, size = [], x.shape[1] if need_weights else CHUNK
        for first in range(0, x.shape[1], size):
            q, k, v = (y[:, :, first : first + size] for y in (queries, keys, values))
            weights = tap(q @ k.mT * np.tri(q.shape[2]))  # (B, H, C, C)
            outputs.append(weights @ v if memory is None else weights @ v + q @ memory)
            memory = k.mT @ v if memory is None else memory + k.mT @ v
        if cache:
            cache.state, cache.length = (memory, totals[:, :, [-1]]), len(cache) + x.shape[1]
        output = self.output(merge_heads(concatenate(outputs, axis=2)))
        return output, weights if need_weights else None


def feature_map(x: Tensor) -> Tensor:
    """φ(x) = elu(x) + 1, which is positive: x + 1 above 0, and eˣ below."""
    above = x.relu()
    return above + (x - above).exp()
