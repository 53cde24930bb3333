"""A table with one vector for each id."""

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Array, Tensor
from minirc.autograd.support import random
from minirc.autograd.support.indexing import as_ids
from minirc.nn.checks import arguments
from minirc.nn.module import Module, Parameter


class Embedding(Module):
    """A table of vectors, like `torch.nn.Embedding`: ids of any shape (...) to (..., D)."""

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        shape = (num_embeddings, embedding_dim)
        self.weight = Parameter(random.generator.standard_normal(shape, dtype=np.float32))

    @classmethod
    def from_pretrained(cls, vectors: Array, freeze: bool = True) -> "Embedding":
        """Use the rows of `vectors`, such as GloVe's. Training leaves frozen ones alone."""
        arguments.check_shape("Embedding table", vectors, ("words", None), ("features", None))
        embedding = cls(0, vectors.shape[1])
        embedding.weight = Parameter(vectors, requires_grad=not freeze)
        return embedding

    def forward(self, ids: ArrayLike) -> Tensor:
        return self.weight[as_ids("Embedding ids", ids, len(self.weight))]
