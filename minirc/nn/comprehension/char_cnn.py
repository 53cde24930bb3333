"""A vector for a word from its spelling (after Kim, 2014).

W: words, L: characters a word, C: features a character, K: window width, F: filters.
"""

import numpy as np

from minirc.autograd import Array, Tensor, where
from minirc.autograd.support.device import to_device
from minirc.nn.checks import arguments
from minirc.nn.checks.takes import takes
from minirc.nn.embedding import Embedding
from minirc.nn.module import Module, uniform


class CharCNN(Module):
    """A character-level CNN, which gives a word a vector from its spelling.

    y = max over the word's characters of ([the K characters around it]·W + b).

    Character ids (..., L) become (..., F). Id 0 is padding: it reads as zeros, and no window is
    centred on it, so that a word's vector does not depend on how far it was padded.
    """

    def __init__(
        self, num_chars: int, char_dim: int = 20, filters: int = 50, width: int = 5
    ) -> None:
        bound = (width * char_dim) ** -0.5
        self.embedding = Embedding(num_chars, char_dim)
        self.weight = uniform(width, char_dim, filters, bound=bound)
        self.bias = uniform(filters, bound=bound)

    @takes(char_ids=arguments.spellings)
    def forward(self, char_ids: Array) -> Tensor:
        width, _, filters = self.weight.shape
        char_ids = to_device(char_ids, "cpu")
        words = char_ids.reshape(-1, char_ids.shape[-1])  # (W, L)

        padded = np.pad(words, [(0, 0), ((width - 1) // 2, width // 2)])  # (W, L + K - 1)
        chars = self.embedding(padded) * (padded != 0)[:, :, None]  # (W, L + K - 1, C)
        responses: Tensor = self.bias
        for k in range(width):  # the convolution: each place in the window has its own matrix
            responses = responses + chars[:, k : k + words.shape[1]] @ self.weight[k]  # (W, L, F)

        real = (words != 0)[:, :, None]  # (W, L, 1)
        strongest = where(real, responses, -np.inf).max(axis=1)  # (W, F)
        vectors = where(real.any(axis=1), strongest, 0)  # a word that is all padding gets zeros
        return vectors.reshape(*char_ids.shape[:-1], filters)
