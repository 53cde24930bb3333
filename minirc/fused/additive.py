"""Additive scores without the (B, N, M, A) array: the twin of nn/additive.py.

B: batch, N: queries, M: keys, A: hidden features.

tanh(q + k) = 1 - 2s, where s = 1/(1 + exp(2q)·exp(2k)). That takes one exp for each query and each
key, where tanh takes one for each pair. We compute s in blocks that fit the cache, and compute it
again in the backward pass, which is quicker than fetching it from memory.
"""

from collections.abc import Iterator

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.autograd.support.device import device_of
from minirc.fused.twins import twin

BLOCK = {"cpu": 2**17, "cuda": 2**25}  # entries of s at a time
SAFE = 20  # while |q| and |k| stay below this, exp(2q)·exp(2k) fits a float32


@twin(nn.AdditiveScores)
def forward(layer: nn.AdditiveScores, queries: Tensor, keys: Tensor) -> Tensor:
    return additive_scores(layer.query(queries), layer.key(keys), layer.v)


@primitive
def additive_scores(queries: Array, keys: Array, v: Array) -> tuple[Array, Backward]:
    """eᵢⱼ = Σₐ vₐ·tanh(qᵢₐ + kⱼₐ) = Σₐ vₐ - 2 Σₐ vₐ·sₐᵢⱼ, and 1 - tanh² = 4s(1 - s)."""
    xp = array_module(queries)
    (B, N, A), M, dtype = queries.shape, keys.shape[1], queries.dtype

    weighted = xp.zeros((B, N * M), dtype)
    for items, features, s in _blocks(queries, keys):
        weighted[items] += v[features] @ s.reshape(*s.shape[:2], N * M)

    def backward(grad: Array) -> tuple[Array, Array, Array]:
        grad = xp.ascontiguousarray(grad)
        by_query, by_key = xp.empty((B, A, N), dtype), xp.empty((B, A, M), dtype)
        by_feature = xp.empty((B, A, 1), dtype)
        ones_n, ones_m = xp.ones(N, dtype), xp.ones(M, dtype)
        for items, features, s in _blocks(queries, keys):
            flat = s.reshape(*s.shape[:2], N * M)
            by_feature[items, features] = flat @ grad[items].reshape(len(s), N * M, 1)
            s -= s * s
            s *= grad[items, None]
            by_query[items, features] = s @ ones_m
            by_key[items, features] = ones_n @ s
        grad_v = grad.sum() - 2 * by_feature.sum(axis=(0, 2))
        return by_query.swapaxes(1, 2) * (4 * v), by_key.swapaxes(1, 2) * (4 * v), grad_v

    return (v.sum() - 2 * weighted).reshape(B, N, M), backward


def _blocks(queries: Array, keys: Array) -> Iterator[tuple[slice, slice, Array]]:
    """Yield some batch items, some features, and s for those: (items, features, N, M)."""
    xp = array_module(queries)
    (B, N, A), M = queries.shape, keys.shape[1]
    q, k = queries.swapaxes(1, 2), keys.swapaxes(1, 2)  # (B, A, N) and (B, A, M)
    safe = bool((abs(queries) < SAFE).all() & (abs(keys) < SAFE).all())
    if safe:  # 1 + u·w for all pairs is the matrix product of [1, u] and [1, w]
        left, right = xp.ones((B, A, 2, N), q.dtype), xp.ones((B, A, 2, M), k.dtype)
        left[:, :, 1], right[:, :, 1] = xp.exp(2 * q), xp.exp(2 * k)

    planes = max(1, BLOCK[device_of(q)] // max(1, N * M))  # how many (N, M) planes make a block
    item_step = max(1, planes // A)
    for b in range(0, B, item_step):
        for a in range(0, A, planes):
            block = slice(b, b + item_step), slice(a, a + planes)
            if safe:
                s = left[block].swapaxes(2, 3) @ right[block]
                xp.divide(1, s, out=s)
            else:
                s = 0.5 - 0.5 * xp.tanh(q[block][:, :, :, None] + k[block][:, :, None, :])
            yield *block, s
