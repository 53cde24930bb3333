"""The char-CNN as one primitive: the twin of nn/comprehension/char_cnn.py.

W: words, L: characters a word, V: the alphabet, C: features a character, K: width, F: filters.

An alphabet is small, so we work out once what each character adds to each filter from each place
in the window. The convolution is then K look-ups. Only the winning window has a gradient.
"""

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.autograd.support.device import beside, to_device
from minirc.fused.twins import twin


@twin(nn.CharCNN)
def forward(layer: nn.CharCNN, char_ids: Array) -> Tensor:
    char_ids = to_device(char_ids, "cpu")
    words = char_ids.reshape(-1, char_ids.shape[-1])
    vectors = char_cnn(layer.embedding.weight, layer.weight, layer.bias, words=words)
    return vectors.reshape(*char_ids.shape[:-1], len(layer.bias))


@primitive
def char_cnn(
    alphabet: Array, weight: Array, bias: Array, *, words: Array
) -> tuple[Array, Backward]:
    """`alphabet` is (V, C), `weight` is (K, C, F), and `words` holds (W, L) ids on the host."""
    xp = array_module(alphabet)
    (K, _, F), (W, L), V = weight.shape, words.shape, len(alphabet)
    alphabet = alphabet * (xp.arange(V) > 0)[:, None]  # padding reads as zeros
    tables = alphabet @ weight  # (K, V, F)

    padded = np.pad(words.astype(np.intp), [(0, 0), ((K - 1) // 2, K // 2)])  # (W, L + K - 1)
    ids = beside(padded, weight)
    best = xp.full((W, F), -np.inf, tables.dtype)
    winner = xp.zeros((W, F), np.int32)
    for position in range(L):
        rows = beside(np.flatnonzero(words[:, position]), weight)  # the words that reach this far
        response = sum(tables[k].take(ids[rows, position + k], axis=0) for k in range(K))
        so_far = best[rows]
        winner[rows] = xp.maximum(winner[rows], (response > so_far) * np.int32(position))
        best[rows] = xp.maximum(so_far, response)
    real = beside(words.any(axis=1), weight)[:, None]  # (W, 1)

    def backward(grad: Array) -> tuple[Array, Array, Array]:
        grad = grad * real
        starts = winner + xp.arange(W)[:, None] * padded.shape[1]  # (W, F), into the flat ids
        offsets = (ids * F).reshape(-1)
        grad_tables = xp.zeros((K, V * F), grad.dtype)
        for k in range(K):
            cells = offsets[k:].take(starts) + xp.arange(F)
            xp.add.at(grad_tables[k], cells.reshape(-1), grad.reshape(-1))
        grad_tables[:, :F] = 0
        grad_tables = grad_tables.reshape(K, V, F)
        grad_alphabet = (grad_tables @ weight.swapaxes(1, 2)).sum(axis=0)
        return grad_alphabet, alphabet.T @ grad_tables, grad.sum(axis=0)

    return xp.where(real, best + bias, 0), backward
