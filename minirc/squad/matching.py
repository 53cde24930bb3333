"""Match features (after Chen et al., 2017): what a glance at both texts tells of each word.

An answer tends to stand among the words that the question repeats. A reader can learn to find them
by attention, but that takes most of an hour. These numbers tell it from the first step.

B: questions, N: words of this text, M: words of the other, S: sentences.
"""

import numpy as np
from numpy.typing import NDArray

from minirc.squad.batches import Batch, Ids

COUNT = 11
Floats = NDArray[np.float32]


def match_features(batch: Batch) -> tuple[Floats, Floats]:
    """(B, N, COUNT) for the passages and (B, M, COUNT) for the questions."""
    passages = batch.passages[batch.passage_of]
    return _of(batch, passages, batch.questions), _of(batch, batch.questions, passages)


def _of(batch: Batch, own: Ids, other: Ids) -> Floats:
    real = (own != 0)[:, :, None] & (other != 0)[:, None, :]  # (B, N, M)
    same_word = real & (batch.folded[own][:, :, None] == batch.folded[other][:, None, :])
    same_stem = real & (batch.stems[own][:, :, None] == batch.stems[other][:, None, :])
    rarity, capital, digit, stop = np.moveaxis(batch.traits[own], -1, 0)  # (B, N) each
    found = same_stem.any(axis=2)

    once = (same_stem & (same_stem.sum(axis=1, keepdims=True) == 1)).any(axis=2)  # only here

    # Two words in a row that stand so in the other text too
    pairs = (same_stem[:, 1:, 1:] & same_stem[:, :-1, :-1]).any(axis=2)  # (B, N - 1)

    # How much of the other text this word's sentence holds, with rare words counting most
    sentence = (stop.cumsum(axis=1) - stop).astype(np.intp)  # (B, N), its number
    member = (sentence[:, None, :] == np.arange(sentence.max() + 1)[:, None]).astype("f")
    holds = member @ same_stem.astype("f") > 0  # (B, S, M)
    worth = batch.traits[other][:, :, 0] ** 2  # (B, M)
    overlap = (holds * worth[:, None, :]).sum(axis=2)  # (B, S)
    here = np.take_along_axis(overlap, sentence, axis=1)  # (B, N)

    features = [
        same_word.any(axis=2),
        found,
        found * rarity,
        rarity * once,
        np.pad(pairs, [(0, 0), (1, 0)]),
        np.pad(pairs, [(0, 0), (0, 1)]),
        here / (worth.sum(axis=1, keepdims=True) + 1e-6),
        here / (overlap.max(axis=1, keepdims=True) + 1e-6),
        rarity,
        capital,
        digit,
    ]
    return np.stack(features, axis=-1, dtype=np.float32) * (own != 0)[:, :, None]
