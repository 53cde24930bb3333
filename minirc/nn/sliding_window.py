"""Which tokens a language model may look at: those so far, or only the latest few.

With a window of W, a token costs W scores however long the text is. News still travels further,
since each layer carries it W - 1 tokens on. N: queries, M: keys.
"""

import numpy as np

from minirc.autograd import Array, Mask


def causal_mask(queries: int, keys: int, window: int | None = None) -> Mask:
    """(N, M): the token at position i sees the one at j if 0 ≤ i - j < window.

    The queries are the last N of the M tokens, so one new query sees all the keys in a cache.
    MultiheadAttention's `causal=True` takes them for the first N, and would show it only key 0.
    """
    return within_window(np.arange(keys - queries, keys), np.arange(keys), window)


def within_window(i: Array, j: Array, window: int | None) -> Mask:
    """The same for queries at the positions `i` and keys at the positions `j`."""
    past = j <= i[:, None]
    return past if window is None else past & (j > i[:, None] - window)
