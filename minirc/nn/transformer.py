"""The whole encoder-decoder of "Attention Is All You Need", from token ids to token ids.

B: batch, M: source tokens, N: target tokens, D: features, V: target vocabulary.
"""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Mask, Tensor, no_grad
from minirc.nn.blocks import BlockOptions, TransformerDecoder, TransformerEncoder
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.linear import Linear
from minirc.nn.module import Module
from minirc.nn.positional import SinusoidalPositions


class Transformer(Module):
    """The encoder reads the source once. The decoder predicts each target token from those before.

    The paper multiplies its embeddings by √D. Ours start out as large as the positions already.
    """

    def __init__(
        self,
        source_vocabulary: int,
        target_vocabulary: int,
        dim: int,
        heads: int,
        num_layers: int = 6,
        **options: Unpack[BlockOptions],
    ) -> None:
        self.source_embedding = Embedding(source_vocabulary, dim)
        self.target_embedding = Embedding(target_vocabulary, dim)
        self.positions = SinusoidalPositions(dim)
        self.dropout = Dropout(options.get("dropout", 0.0))
        self.encoder = TransformerEncoder(dim, heads, num_layers, **options)
        self.decoder = TransformerDecoder(dim, heads, num_layers, **options)
        self.output = Linear(dim, target_vocabulary)

    def forward(
        self, source: ArrayLike, target: ArrayLike, source_mask: Mask | None = None
    ) -> Tensor:
        """Logits (B, N, V) for the token that follows each of `target` (B, N).

        Padding at the end of a target needs no mask, since no token sees those after it.
        """
        return self.decode(target, self.encode(source, source_mask), source_mask)

    def encode(self, source: ArrayLike, source_mask: Mask | None = None) -> Tensor:
        x = self.dropout(self.positions(self.source_embedding(source)))  # (B, M, D)
        return self.encoder(x, source_mask)  # (B, M, D), the memory

    def decode(self, target: ArrayLike, memory: Tensor, source_mask: Mask | None = None) -> Tensor:
        x = self.dropout(self.positions(self.target_embedding(target)))  # (B, N, D)
        return self.output(self.decoder(x, memory, memory_mask=source_mask))  # (B, N, V)

    @no_grad()
    def greedy_decode(
        self,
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
