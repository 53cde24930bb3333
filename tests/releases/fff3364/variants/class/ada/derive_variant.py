"""Derive the backward: your own variant of attention.

The layer is mix(weights(scores(queries, keys), slopes), values). Each gradient has the shape of its
argument and earns its own points; return None for one that you have not got yet. Loops are fine.

There are H query heads, and G heads of keys and values. Positions and heads count from 0. In query
head h, q is the query at position i and k the key at position j, each with D features, and m is the
head's slope. The weights of query i are the softmax of score + bias over the keys that it may see.

    head h reads key head:  h % G  (dealt out in turn)
    score:                  1.83·q·k / √(1 + |k|²)  (normalised keys)
    bias:                   -m·ln(1 + 1.91·|i - j|)  (logarithmic)
    query i may see key j:  0 <= i - j < 2  (sliding window)

This variant is your own, and the grader knows it by the next line: keep that.

Made for student: ada
"""

# You may use NumPy and Python's own library, but none of minirc's operations.

import numpy as np

from minirc import primitive


@primitive
def scores(queries, keys):
    """From queries (H, N, D) and keys (G, M, D) to (H, N, M)."""
    (H, N, D), (G, M, _) = queries.shape, keys.shape
    s = np.zeros((H, N, M))
    for h, i, j in np.ndindex(H, N, M):
        q, k = queries[h, i], keys[h % G, j]
        s[h, i, j] = 1.83 * (q @ k) / np.sqrt(1 + k @ k)

    def backward(grad):
        dq, dk = np.zeros(queries.shape), np.zeros(keys.shape)
        for h, i, j in np.ndindex(s.shape):
            q, k, y = queries[h, i], keys[h % G, j], s[h, i, j]
            dq[h, i] += grad[h, i, j] * (1.83 * k / (1 + k @ k) ** 0.5)
            dk[h % G, j] += grad[h, i, j] * (1.83 * q / (1 + k @ k) ** 0.5 - y * k / (1 + k @ k))
        return dq, dk

    return s, backward


@primitive
def weights(s, slopes):
    """From scores (H, N, N) and slopes (H,) to weights (H, N, N)."""
    e = np.zeros(s.shape)
    for h, i, j in np.ndindex(s.shape):
        m = slopes[h]
        if 0 <= i - j < 2:
            bias = -m * np.log(1 + 1.91 * abs(i - j))
            e[h, i, j] = np.exp(s[h, i, j] + bias)
    a = e / e.sum(axis=-1, keepdims=True)

    def backward(grad):
        ds = a * (grad - (grad * a).sum(-1, keepdims=True))
        m, length = slopes[:, None, None], s.shape[1]
        d = np.subtract.outer(*[np.arange(length)] * 2)
        return ds, (ds * (-np.log(1 + 1.91 * abs(d)))).sum((1, 2))

    return a, backward


@primitive
def mix(a, values):
    """From weights (H, N, M) and values (G, M, E) to (H, N, E)."""
    H, G = len(a), len(values)
    y = np.stack([a[h] @ values[h % G] for h in range(H)])

    def backward(grad):
        heads, dv = [h % G for h in range(H)], np.zeros(values.shape)
        np.add.at(dv, heads, a.mT @ grad)
        return grad @ values[heads].mT, dv

    return y, backward
