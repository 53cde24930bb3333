"""Write the layer: your own variant of attention.

Each function earns its own points. Work on whole Tensors, with no loop over the positions, and let
the gradients flow. Rules about positions and heads need only NumPy. B: batch, N and M: positions.

There are H query heads, and G heads of keys and values. Positions and heads count from 0. In query
head h, q is the query at position i and k the key at position j, each with D features, and m is the
head's slope. The weights of query i are the softmax of score + bias over the keys that it may see.

    head h reads key head:  (h + 1) % G  (dealt out in turn, from the second)
    score:                  -1.84·ln(1 + |q - k|²)  (Cauchy kernel)
    bias:                   -m·(i - j - 1)² / 1.19  (the previous token)
    query i may see key j:  abs(i - j) < 3 or i == 0 or j == 0  (two-sided window with a global token)

This variant is your own, and the grader knows it by the next line: keep that.

Made for student: s1024
"""

# You may use NumPy, Python's own library and minirc's operations on Tensors, such as @ and
# minirc.softmax. No other layer.

import numpy as np

import minirc


def shared(keys, heads):
    """From keys or values (B, G, M, D), those that each of H = `heads` reads: (B, H, M, D)."""
    H, G = heads, keys.shape[1]
    return keys[:, [(h + 1) % G for h in range(H)]]


def scores(queries, keys):
    """From queries (B, H, N, D) and keys (B, H, M, D) to (B, H, N, M), without the bias."""
    q, k, D = queries[..., None, :], keys[:, :, None], keys.shape[-1]
    return -1.84 * (1 + ((q - k) ** 2).sum(-1)).log()


def bias(slopes, length):
    """From the Tensor of slopes (H,) to (H, N, N), for N = `length`."""
    m = slopes[:, None, None]
    d = np.subtract.outer(*[np.arange(length)] * 2)
    return -m * (d - 1) ** 2 / 1.19


def weights(logits, mask):
    """The softmax of logits (B, H, N, N) over the keys that i may see and the mask (B, N) keeps."""
    n = range(mask.shape[1])
    seen = np.array([[abs(i - j) < 3 or i == 0 or j == 0 for j in n] for i in n])
    return minirc.softmax(logits, mask=seen & mask[:, None, None])


def attention(queries, keys, values, slopes, mask):
    """The whole layer, for you to try out."""
    _, heads, length, _ = queries.shape
    logits = scores(queries, shared(keys, heads)) + bias(slopes, length)
    return weights(logits, mask) @ shared(values, heads)
