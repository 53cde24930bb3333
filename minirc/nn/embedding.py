"""A table with one vector for each id."""

import numpy as np
from numpy.typing import ArrayLike

from minirc import fused
from minirc.autograd import Array, Tensor, random
from minirc.autograd.checks import as_ids, check_shape
from minirc.nn.module import Module, Parameter


class Embedding(Module):
    """Integer ids of any shape (...) to their vectors (..., D)."""

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        shape = (num_embeddings, embedding_dim)
        self.weight = Parameter(random.generator.standard_normal(shape, dtype=np.float32))

    @classmethod
    def from_pretrained(cls, vectors: Array, freeze: bool = True) -> "Embedding":
        """Use the rows of `vectors`, such as GloVe's. Training leaves frozen ones alone."""
        check_shape("Embedding table", vectors, words=None, features=None)
        embedding = cls(0, vectors.shape[1])
        embedding.weight = Parameter(vectors, requires_grad=not freeze)
        return embedding

    def forward(self, ids: ArrayLike) -> Tensor:
        ids = as_ids("Embedding ids", ids, len(self.weight))
        return take_rows(self.weight, ids)


def take_rows(table: Tensor, ids: Array) -> Tensor:
    """Row `ids[...]` of the table in each place: (rows, D) to (..., D)."""
    return fused.take_rows(table, ids=ids) if fused.enabled() else table[ids]
