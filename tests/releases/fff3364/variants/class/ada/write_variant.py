"""Write the layer: your own variant of attention.

Each function earns its own points. Work on whole Tensors, with no loop over the positions, and let
the gradients flow. Rules about positions and heads need only NumPy. B: batch, N and M: positions.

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

# You may use NumPy, Python's own library and minirc's operations on Tensors, such as @ and
# minirc.softmax. No other layer.

import numpy as np

import minirc


def shared(keys, heads):
    """From keys or values (B, G, M, D), those that each of H = `heads` reads: (B, H, M, D)."""
    H, G = heads, keys.shape[1]
    return keys[:, [h % G for h in range(H)]]


def scores(queries, keys):
    """From queries (B, H, N, D) and keys (B, H, M, D) to (B, H, N, M), without the bias."""
    q, k, D = queries[..., None, :], keys[:, :, None], keys.shape[-1]
    return 1.83 * (q * k).sum(-1) / (1 + (k * k).sum(-1)) ** 0.5


def bias(slopes, length):
    """From the Tensor of slopes (H,) to (H, N, N), for N = `length`."""
    m = slopes[:, None, None]
    d = np.subtract.outer(*[np.arange(length)] * 2)
    return -m * np.log(1 + 1.91 * abs(d))


def weights(logits, mask):
    """The softmax of logits (B, H, N, N) over the keys that i may see and the mask (B, N) keeps."""
    n = range(mask.shape[1])
    seen = np.array([[0 <= i - j < 2 for j in n] for i in n])
    return minirc.softmax(logits, mask=seen & mask[:, None, None])


def attention(queries, keys, values, slopes, mask):
    """The whole layer, for you to try out."""
    _, heads, length, _ = queries.shape
    logits = scores(queries, shared(keys, heads)) + bias(slopes, length)
    return weights(logits, mask) @ shared(values, heads)
