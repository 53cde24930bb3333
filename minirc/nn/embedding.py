"""A table with one vector for each id."""

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Array, Tensor, where
from minirc.autograd.support import random
from minirc.autograd.support.indexing import as_ids
from minirc.nn.checks import arguments
from minirc.nn.module import Module, Parameter


class Embedding(Module):
    """A table of vectors, like `torch.nn.Embedding`: ids of any shape (...) to (..., D).

    The vector of the id `padding_idx` starts at 0, and gets no gradient.
    """

    padding_idx: int | None = None

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None
    ) -> None:
        shape = (num_embeddings, embedding_dim)
        self.weight = Parameter(random.generator.standard_normal(shape, dtype=np.float32))
        if padding_idx is not None:
            self.padding_idx = _row(padding_idx, num_embeddings)
            self.weight.data[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls, vectors: Array, freeze: bool = True, padding_idx: int | None = None
    ) -> "Embedding":
        """Use the rows of `vectors`, such as GloVe's. Training leaves frozen ones alone."""
        arguments.check_shape("Embedding table", vectors, ("words", None), ("features", None))
        embedding = cls(0, vectors.shape[1])
        embedding.weight = Parameter(vectors, requires_grad=not freeze)
        embedding.padding_idx = _row(padding_idx, len(vectors))
        return embedding

    def forward(self, ids: ArrayLike) -> Tensor:
        ids = as_ids("Embedding ids", ids, len(self.weight))
        vectors = self.weight[ids]  # (..., D)
        if self.padding_idx is None:
            return vectors
        return where(np.expand_dims(ids == self.padding_idx, -1), vectors.detach(), vectors)


def _row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is not None and padding_idx not in range(-rows, rows):
        raise ValueError(f"padding_idx must be in 0..{rows - 1}, got {padding_idx!r}")
    return None if padding_idx is None else int(padding_idx) % rows
