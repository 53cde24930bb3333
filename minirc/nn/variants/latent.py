"""Multi-head latent attention (DeepSeek-AI, 2024: "DeepSeek-V2"), as DeepSeek-V3 has it too.

Every head's key and value is made from one short vector c for each token, the *latent*, so the
cache keeps only c. Decoding never makes the keys or values: q·(c·W_K) = (q·W_Kᵀ)·c, and
Σⱼ wⱼ·(cⱼ·W_V) = (Σⱼ wⱼcⱼ)·W_V. A rotation between c·W_K and q would spoil the first equation.
So RoPE has a short key of its own, which all heads share.

B: batch, H: heads, N: new tokens, M: those and the cached ones, D: a head's features, R: the
latent's, P: the rotary key's.
"""

import math

import numpy as np

from minirc.autograd import Tensor, softmax
from minirc.nn.cache import KVCache
from minirc.nn.causal_attention import causal_mask
from minirc.nn.linear import Linear
from minirc.nn.module import Module
from minirc.nn.multi_head import merge_heads, split_heads
from minirc.nn.norms import RMSNorm
from minirc.nn.positional import rotate
from minirc.nn.probes.taps import tap
from minirc.nn.slots import part


@part("attention", "latent")
class LatentAttention(Module):
    """c = norm(x·W);  k = c·W_K;  v = c·W_V;  scoreᵢⱼ = (qᵢ·kⱼ + RoPE(q'ᵢ)·RoPE(k'ⱼ))/√(D + P).

    R is `rank`, by default a quarter of `dim`. P is half of D.
    """

    attention_maps = ("weights",)

    def __init__(
        self,
        dim: int,
        heads: int,
        *,
        window: int | None = None,
        rotary_base: float | None = None,
        rank: int | None = None,
    ) -> None:
        self.heads, self.window, self.rotary_base = heads, window, rotary_base
        rank, rotary = rank or max(dim // 4, 2), 2 * max(dim // heads // 4, 1)
        self.query, self.rotary_query = Linear(dim, dim, False), Linear(dim, heads * rotary, False)
        self.latent, self.rotary_key = Linear(dim, rank, False), Linear(dim, rotary, False)
        self.norm = RMSNorm(rank, 1e-6)
        self.key, self.value = Linear(rank, dim, False), Linear(rank, dim, False)  # W_K, W_V
        self.output = Linear(dim, dim, False)

    def forward(self, x: Tensor, cache: KVCache | None = None) -> tuple[Tensor, Tensor]:
        queries = split_heads(self.query(x), self.heads)  # (B, H, N, D)
        latents = self.norm(self.latent(x))[:, None]  # (B, 1, N, R)
        rotary_queries = split_heads(self.rotary_query(x), self.heads)  # (B, H, N, P)
        rotary_keys = self.rotary_key(x)[:, None]  # (B, 1, N, P)
        if self.rotary_base is not None:
            start = len(cache) if cache else 0
            rotary_queries = rotate(rotary_queries, self.rotary_base, start)
            rotary_keys = rotate(rotary_keys, self.rotary_base, start)
        scale = 1 / math.sqrt(queries.shape[-1] + rotary_keys.shape[-1])

        if cache:  # the latents stand in for keys and values
            latents, rotary_keys = cache.extend(latents, rotary_keys, self.window)  # M of each
            identity = Tensor(np.eye(latents.shape[-1], dtype=x.dtype)[None, None]).to(x.device)
            w_key, w_value = self.expand(identity)  # (1, H, R, D) each, with any LoRA in them
            queries, keys, values = queries @ w_key.mT, latents, latents
        else:
            keys, values = self.expand(latents)  # (B, H, M, D) each

        scores = queries * scale @ keys.mT + rotary_queries * scale @ rotary_keys.mT  # (B, H, N, M)
        mask = causal_mask(x.shape[1], latents.shape[2], self.window)[None, None]
        weights = tap(softmax(scores, mask=mask))
        attended = weights @ values @ w_value if cache else weights @ values  # (B, H, N, D)
        return self.output(merge_heads(attended)), weights

    def expand(self, latents: Tensor) -> list[Tensor]:
        """(B, 1, M, R) to each head's keys and values."""
        return [split_heads(up(latents[:, 0]), self.heads) for up in (self.key, self.value)]
