"""Multi-head attention for the twins of the two blocks, a tile of scores at a time.

A tile stays in the cache. B: batch, N: tokens, H: heads, G: key-value heads, W: a head's features.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from minirc.autograd import Array
from minirc.autograd.support.matrices import sum_rows

SCORES = 2**17  # in a tile
SAFE = 30  # scores between -30 and 30 need no shift before exp

# In an array (B, G, heads in a group, N): the index of some queries, and that of the keys which
# they see. Then an array (..., keys, queries) with 1 where a key is visible, or None if all are.
Tile = tuple[Any, Any, Array | None]


def attend(joined: Array, H: int, tiles: Iterable[Tile]) -> tuple[Array, Any]:
    """Y = EV/t, where E = exp(S), t is the sum of its row, and S = QKᵀ.

    `joined` (B, N, H + 2G, W) holds the queries, already scaled, the keys and the values.
    With U = dY/t: dV = EᵀU and dS = E∘(UVᵀ - Σ U∘Y), so dQ = dS·K and dK = dSᵀ·Q. We hold Eᵀ and
    dSᵀ, since NumPy is quicker down columns than along short rows.
    """
    (B, N, _, W), G = joined.shape, (joined.shape[2] - H) // 2

    def grouped(x: Array) -> Array:
        """A view (B, G, heads in a group, N, ...), in which keys and values broadcast."""
        return x.reshape(B, N, G, -1, x.shape[3]).transpose(0, 2, 3, 1, 4)

    q, k, v = map(grouped, np.split(joined, [H, H + G], axis=2))
    y, totals, kept = np.empty((B, N, H, W), q.dtype), np.empty((B, N, H, 1), q.dtype), []
    for own, seen, visible in tiles:
        e = k[seen] @ q[own].mT.copy()  # BLAS is quicker on a small matrix that is not transposed
        if not -SAFE < e.min() <= e.max() < SAFE:
            e = e if visible is None else np.where(visible, e, -np.inf)
            e -= e.max(axis=3, keepdims=True)
        np.exp(e, out=e)
        if visible is not None:
            e *= visible
        np.matmul(e.mT, v[seen], out=grouped(y)[own])
        grouped(totals)[own] = sum_rows(e)[..., None]
        kept.append((own, seen, e))
    y /= totals

    def backward(grad: Array) -> Array:
        u = grad / totals
        along = grouped(np.einsum("bnhw,bnhw->bnh", u, y)[..., None]).copy()
        u, result = grouped(u), np.empty_like(joined)
        grad_q, *others = map(grouped, np.split(result, [H, H + G], axis=2))
        grad_k, grad_v = np.zeros((2, *q.shape), q.dtype)
        for own, seen, e in kept:
            grad_s = v[seen] @ u[own].mT.copy()
            grad_s -= along[own].mT
            grad_s *= e
            np.matmul(grad_s.mT, k[seen], out=grad_q[own])
            grad_k[seen] += grad_s @ q[own]
            grad_v[seen] += e @ u[own]
        for place, found in zip(others, (grad_k, grad_v), strict=True):
            place[...] = found if G == H else found.sum(axis=2, keepdims=True)
        return result

    return y, backward
