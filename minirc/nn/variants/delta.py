"""The gated delta rule (Yang, Kautz and Hatamizadeh, 2024: "Gated Delta Networks").

Linear attention only ever adds to its matrix S, so old values blur new ones. This layer *forgets*,
by a factor α, and *overwrites*: it looks up what S holds for a key, and corrects a share β of the
error. `step` is that recurrence. `chunk` computes the same for many tokens at once, for training.

B: batch, H: heads, N: new tokens, C: those in a chunk, D: a head's features.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from minirc.autograd import Tensor, concatenate, silu, stack
from minirc.autograd.further.arranging import split, zeros
from minirc.autograd.further.numeric import logsumexp
from minirc.nn.cache import KVCache
from minirc.nn.convolution import Conv1d
from minirc.nn.linear import Linear
from minirc.nn.module import Module, Parameter
from minirc.nn.multi_head import merge_heads, split_heads
from minirc.nn.norms import RMSNorm
from minirc.nn.probes.taps import tap
from minirc.nn.slots import part

CHUNK, REACH = 32, 4  # tokens in a chunk, and in the convolution's window


def step(
    q: Tensor, k: Tensor, v: Tensor, log_alpha: Tensor, beta: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor, None]:
    """One token: S ← αS, then S ← S + βkᵀ(v - kS). Returns qS and S, and no weights."""
    memory = log_alpha.exp() * memory  # (B, H, D, D)
    memory = memory + k.mT @ (beta * (v - k @ memory))
    return q @ memory, memory, None


def chunk(
    q: Tensor, k: Tensor, v: Tensor, log_alpha: Tensor, beta: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """C steps at once. Returns the outputs, S, and each value's weight in each output.

    Token i writes uᵢ = βᵢ(errorᵢ - Σⱼ<ᵢ decayᵢⱼ·(kᵢ·kⱼ)·uⱼ): a triangular system of equations.
    """
    total, past = log_alpha.cumsum(axis=2), np.tri(q.shape[2])  # (B, H, C, 1), (C, C)
    decay = ((total - total.mT) * past).exp() * past  # (B, H, C, C), Π α from j + 1 to i
    left = total.exp()  # how much of the old S is left at each token
    errors = v - left * (k @ memory)  # (B, H, C, D)
    solve = inverse_of_one_plus(beta * k @ k.mT * decay) * beta.mT  # u = solve @ errors
    weights = tap((q @ k.mT * decay) @ solve)  # (B, H, C, C)
    output = weights @ errors + left * (q @ memory)
    return output, left[:, :, -1:] * memory + (k.mT * decay[:, :, -1:]) @ (solve @ errors), weights


def inverse_of_one_plus(matrix: Tensor) -> Tensor:
    """(I + L)⁻¹, where L is the part of `matrix` below its diagonal.

    The blocks on the diagonal double in size: [[A, 0], [B, C]]⁻¹ = [[A⁻¹, 0], [-C⁻¹BA⁻¹, C⁻¹]].
    """
    i, j = np.indices(matrix.shape[-2:])
    inverse, size = (i == j) - matrix * ((i == j + 1) & (i % 2 == 1)), 2
    while size < len(i):
        corners = (i // size == j // size + 1) & (i // size % 2 == 1)  # each B
        inverse, size = inverse - inverse @ (matrix * corners) @ inverse, 2 * size
    return inverse


@part("attention", "delta")
class DeltaAttention(Module):
    """The rule, between a short convolution and a gated norm, as in Qwen3-Next."""

    attention_maps = ("weights",)
    needs_positions = False  # the convolution and the decay tell the order
    weights_sum_to_one = False

    def __init__(self, dim: int, heads: int) -> None:
        self.heads = heads
        self.inputs = Linear(dim, 3 * dim, bias=False)  # queries, keys and values
        self.convolution = Conv1d(3 * dim, 3 * dim, REACH, groups=3 * dim, bias=False)
        self.write, self.forget = Linear(dim, heads, bias=False), Linear(dim, heads)  # β, α
        self.log_rate = Parameter(np.linspace(-1, -5, heads, dtype=np.float32))  # from fast to slow
        self.norm, self.gate = RMSNorm(dim // heads, 1e-6), Linear(dim, dim, bias=False)
        self.output = Linear(dim, dim, bias=False)

    def forward(
        self, x: Tensor, cache: KVCache | None = None, need_weights: bool = True
    ) -> tuple[Tensor, Tensor | None]:
        (B, N, dim), H = x.shape, self.heads
        memory, recent = (cache and cache.state) or (
            zeros(B, H, dim // H, dim // H, dtype=x.dtype, device=x.device),  # S
            zeros(B, REACH - 1, 3 * dim, dtype=x.dtype, device=x.device),
        )
        recent = concatenate([recent, self.inputs(x)], axis=1)
        q, k, v = split(split_heads(silu(self.convolution(recent)), 3 * H), 3, axis=1)
        q, k = unit_length(q) * (dim // H) ** -0.5, unit_length(k)  # (B, H, N, D) each
        beta, forget = split_heads(self.write(x), H).sigmoid(), self.forget(x)  # (B, H, N, 1)
        softplus = logsumexp(stack([forget, 0 * forget]), axis=0)  # ln(1 + eˣ), above 0
        log_alpha = split_heads(-self.log_rate.exp() * softplus, H)  # (B, H, N, 1)

        outputs, size = [], N if need_weights else CHUNK
        rule: Callable[..., Any] = step if N == 1 and not need_weights else chunk
        for first in range(0, N, size):
            pieces = [y[:, :, first : first + size] for y in (q, k, v, log_alpha, beta)]
            output, memory, weights = rule(*pieces, memory)
            outputs.append(output)
        if cache:
            cache.state = memory, recent[:, N:] * 1  # times 1 makes a copy, and lets go of the rest
            cache.length += N
        attended = merge_heads(self.norm(concatenate(outputs, axis=2))) * silu(self.gate(x))
        return self.output(attended), weights if need_weights else None


def unit_length(x: Tensor) -> Tensor:
    """With keys of length 1, a write with β = 1 replaces exactly what S held for that key."""
    return x * ((x * x).sum(axis=-1, keepdims=True) + 1e-6) ** -0.5
