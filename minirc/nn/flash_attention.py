"""Attention in blocks, with no N × M array (the idea of FlashAttention: Dao et al., 2022).

A softmax seems to need a whole row of scores s at once, for their maximum m and for the sum
l = Σⱼ exp(sⱼ - m). But both can be kept up as the keys come by, a block at a time. When a block
raises the maximum to m', all that was summed so far is multiplied by exp(m - m'). This *online
softmax* is exact. The backward pass computes each block's weights again, from m + ln l alone.

N: queries, M: keys, n and m: those in one block, D: features, E: features of a value.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.autograd.further.higher_order import composed
from minirc.autograd.habits import not_a_pair
from minirc.autograd.support.device import beside
from minirc.nn.causal_attention import causal_mask, within_window
from minirc.nn.checks.decoders import check_blockwise
from minirc.nn.multi_head import scaled_dot_product_attention
from minirc.nn.probes.taps import unwatched


def blockwise_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    *,
    causal: bool = False,
    window: int | None = None,
    block: int = 256,
) -> Tensor:
    """softmax(Q·Kᵀ/√D)·V, computed in blocks as in FlashAttention. It returns no weights.

    `causal` and `window` are as in `causal_mask`.
    """
    check_blockwise(queries, keys, values, causal=causal, window=window, block=block)
    y = attend_in_blocks(queries, keys, values, causal=causal, window=window, block=block)
    return not_a_pair(
        y, "blockwise_attention never holds the weights, and returns the output alone"
    )


@primitive
def attend_in_blocks(
    q: Array, k: Array, v: Array, *, causal: bool, window: int | None, block: int
) -> tuple[Array, Backward]:
    """y = PV with P = softmax(S). So dV = Pᵀ·dy, and dS = P∘(dy·Vᵀ - Σ dy∘y)."""
    xp, scale, N, M = array_module(q), q.shape[-1] ** -0.5, q.shape[-2], k.shape[-2]

    def blocks() -> Iterator[tuple[Any, Any, Array]]:
        """Each block in which a query sees a key: the index of both, and the scores (..., n, m)."""
        for row in range(0, N, block):
            i = np.arange(row, min(row + block, N)) + M - N  # the queries' positions
            first, stop = max(0, i[0] - (window or M) + 1), i[-1] + 1
            for column in range(first, stop, block) if causal else range(0, M, block):
                rows = np.s_[..., row : row + block, :]
                columns = np.s_[..., column : column + block, :]
                scores = q[rows] * scale @ k[columns].swapaxes(-1, -2)
                if causal:
                    seen = within_window(i, column + np.arange(scores.shape[-1]), window)
                    scores = scores if seen.all() else np.where(beside(seen, q), scores, -np.inf)
                yield rows, columns, scores

    largest = xp.full((*q.shape[:-1], 1), np.finfo(q.dtype).min, q.dtype)  # m, (..., N, 1)
    total = xp.zeros_like(largest)  # l, (..., N, 1)
    y = xp.zeros((*q.shape[:-1], v.shape[-1]), q.dtype)  # Σⱼ exp(sⱼ - m) vⱼ, (..., N, E)
    for rows, columns, scores in blocks():
        raised = np.maximum(largest[rows], scores.max(axis=-1, keepdims=True))
        shrink, exponentials = np.exp(largest[rows] - raised), np.exp(scores - raised)
        total[rows] = shrink * total[rows] + exponentials.sum(axis=-1, keepdims=True)
        y[rows] = shrink * y[rows] + exponentials @ v[columns]
        largest[rows] = raised
    y /= total
    log_total = largest + np.log(total)

    def backward(grad: Array) -> tuple[Array, Array, Array]:
        grad_q, grad_k, grad_v = (xp.zeros_like(x) for x in (q, k, v))
        expected = (grad * y).sum(axis=-1, keepdims=True)  # Σⱼ Pᵢⱼ·dPᵢⱼ, without P
        for rows, columns, scores in blocks():
            weights = np.exp(scores - log_total[rows])  # (..., n, m)
            grad_scores = weights * (grad[rows] @ v[columns].swapaxes(-1, -2) - expected[rows])
            grad_q[rows] += grad_scores @ k[columns] * scale
            grad_k[columns] += grad_scores.swapaxes(-1, -2) @ q[rows] * scale
            grad_v[columns] += weights.swapaxes(-1, -2) @ grad[rows]
        return grad_q, grad_k, grad_v

    return y, backward


@composed(attend_in_blocks)
def _plainly(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, window: int | None, block: int
) -> Tensor:
    """What `minirc.grad` differentiates in its place. That does take N × M."""
    mask = causal_mask(q.shape[-2], k.shape[-2], window) if causal else None
    with unwatched():
        return scaled_dot_product_attention(q, k, v, mask)[0]
