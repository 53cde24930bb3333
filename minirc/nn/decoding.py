"""Writing a target with an encoder-decoder. These are methods of transformer.py's Transformer.

B: batch, M: source words, D: features.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Array, Mask, log_softmax, no_grad
from minirc.nn.beam_search import beam_search
from minirc.nn.masks import masked


@no_grad()
def greedy_decode(
    self: Any,
    source: ArrayLike,
    source_mask: Mask | None = None,
    *,
    start: int,
    end: int,
    max_length: int,
) -> list[list[int]]:
    """Begin with the token `start`, and keep appending the likeliest next token.

    Each result holds what came between `start` and `end`, at most `max_length` tokens.
    Call `eval()` first on a model with dropout.
    """
    memory = self.encode(source, source_mask)
    target = np.full((len(memory), 1), start)  # (B, 1), and a column more each step
    for _ in range(max_length):
        likeliest = self.decode(target, memory, source_mask)[:, -1].numpy().argmax(axis=-1)
        target = np.column_stack([target, likeliest])
        if (target[:, 1:] == end).any(axis=1).all():
            break
    rows = target[:, 1:].tolist()
    return [row[: row.index(end)] if end in row else row for row in rows]


@no_grad()
def beam_decode(
    self: Any,
    source: ArrayLike,
    source_mask: Mask | None = None,
    *,
    start: int,
    end: int,
    max_length: int,
    beams: int,
) -> list[list[int]]:
    """As `greedy_decode`, but by beam search, for one source after the other."""
    memory, real = masked(self.encode(source, source_mask), source_mask)  # (B, M, D), (B, M)

    def search(row: int) -> list[int]:
        def next_log_p(targets: Array, _: Array) -> Array:
            rows = [row] * len(targets)  # every beam looks at the same source
            return log_softmax(self.decode(targets, memory[rows], real[rows, None])[:, -1]).numpy()

        return [t for t in beam_search(next_log_p, [start], beams, max_length, [end]) if t != end]

    return [search(row) for row in range(len(memory))]
