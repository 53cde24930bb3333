"""Examples to padded arrays of ids.

B: questions, P: distinct passages, N: passage words, M: question words, U: distinct words.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minirc.squad.examples import Example
from minirc.squad.forms import form, traits
from minirc.squad.vocabulary import PADDING, Vocabulary, fold, stem

Ids = NDArray[np.intp]


@dataclass(frozen=True)
class Batch:
    """Each distinct word and passage is listed once, so that a model need encode it only once.

    `passages` and `questions` hold row numbers of `word_ids` and `char_ids`. Row 0 is padding.
    """

    word_ids: Ids  # (U,)
    char_ids: Ids  # (U, characters)
    folded: Ids  # (U,), equal for words that differ only in case
    stems: Ids  # (U,), equal for words with one root
    forms: Ids  # (U,), see forms.py
    traits: NDArray[np.float32]  # (U, 4), likewise
    passages: Ids  # (P, N)
    passage_of: Ids  # (B,), each question's row of `passages`
    questions: Ids  # (B, M)
    spans: Ids  # (B, 2)

    @property
    def context_mask(self) -> NDArray[np.bool_]:
        return self.passages[self.passage_of] != PADDING  # (B, N)

    @property
    def question_mask(self) -> NDArray[np.bool_]:
        return self.questions != PADDING  # (B, M)

    @property
    def in_question(self) -> NDArray[np.bool_]:
        """(B, N): does this passage word occur in the question?"""
        passages, questions = (
            self.folded[self.passages[self.passage_of]],
            self.folded[self.questions],
        )
        return (passages[:, :, None] == questions[:, None, :]).any(axis=2) & self.context_mask


class Batcher:
    """Holds a reader's vocabularies, and turns examples into a Batch with them."""

    def __init__(
        self,
        words: Vocabulary,
        chars: Vocabulary,
        max_word: int = 15,
        common: Vocabulary | None = None,
    ) -> None:
        """`common` lists the commonest words of the training text, in order."""
        self.words, self.chars, self.max_word = words, chars, max_word
        self.common = common or Vocabulary([])
        self._seen: dict[str, tuple[bytes, bytes, str, str]] = {}

    def _describe(self, word: str) -> tuple[bytes, bytes, str, str]:
        """The ids of the word, its form and its characters; its traits; its fold; its stem.

        The numbers are kept as bytes, which are quickly joined into one array.
        """
        if known := self._seen.get(word):
            return known
        ids = np.zeros(2 + self.max_word, np.intp)
        spelling = unicodedata.normalize("NFC", word)[: self.max_word]
        if word:  # the empty word is the padding
            ids[:2] = self.words.word_id(word), form(word, self.common)
            ids[2 : 2 + len(spelling)] = [*map(self.chars.char_id, spelling)]
        numbers = np.array(traits(word, self.common), np.float32)
        described = ids.tobytes(), numbers.tobytes(), fold(word), stem(word)
        if len(self._seen) < 200_000:  # room for all of SQuAD, and a bound for a server
            self._seen[word] = described
        return described

    def table(self, words: Iterable[str]) -> dict[str, Any]:
        """Those of a Batch's arrays that have a row for each of these distinct words."""

        def numbered(spellings: Sequence[str]) -> Ids:
            numbers = {spelling: row for row, spelling in enumerate(spellings)}
            return np.array([numbers[spelling] for spelling in spellings])

        id_rows, trait_rows, folds, stems = zip(*map(self._describe, words), strict=True)
        ids = np.frombuffer(bytearray().join(id_rows), np.intp).reshape(len(folds), -1)
        return {
            "word_ids": ids[:, 0],
            "char_ids": ids[:, 2:],
            "folded": numbered(folds),
            "stems": numbered(stems),
            "forms": ids[:, 1],
            "traits": np.frombuffer(bytearray().join(trait_rows), np.float32).reshape(len(ids), -1),
        }

    def __call__(self, examples: Sequence[Example]) -> Batch:
        """Passages and questions are padded to the longest of each."""
        passages, passage_of, rows = distinct(examples)

        def as_rows(texts: Iterable[tuple[str, ...]]) -> Ids:
            return padded([[rows[word] for word in text] for text in texts])[0]

        return Batch(
            **self.table(rows),
            passages=as_rows(passages),
            passage_of=passage_of,
            questions=as_rows(e.question for e in examples),
            spans=np.array([e.span for e in examples]),
        )


def padded(texts: Sequence[list[int]]) -> tuple[Ids, NDArray[np.bool_]]:
    """One batch's ids, and the mask that is False at their padding."""
    lengths = np.array([len(ids) for ids in texts])
    mask = np.arange(lengths.max()) < lengths[:, None]  # (B, N)
    ids = np.zeros(mask.shape, dtype=np.intp)
    ids[mask] = np.concatenate(texts)
    return ids, mask


def distinct(examples: Sequence[Example]) -> tuple[list[tuple[str, ...]], Ids, dict[str, int]]:
    """The distinct passages, each example's number among them, and a row for each distinct word."""
    passages: dict[tuple[str, ...], int] = {}
    passage_of = np.array([passages.setdefault(e.passage, len(passages)) for e in examples])
    words = dict.fromkeys(chain([""], *passages, *(e.question for e in examples)))
    return list(passages), passage_of, {word: row for row, word in enumerate(words)}


def shuffled_groups(lengths: Ids, size: int, rng: np.random.Generator) -> list[Ids]:
    """One epoch's indices, in random groups of about one length, so that little is padding.

    Sorting the whole epoch would put a passage's questions together. We sort pools of 100 groups.
    """
    shuffled, groups = rng.permutation(len(lengths)), []
    for start in range(0, len(shuffled), 100 * size):
        pool = shuffled[start : start + 100 * size]
        pool = pool[np.argsort(lengths[pool], kind="stable")]
        groups += [pool[i : i + size] for i in range(0, len(pool), size)]
    return [groups[i] for i in rng.permutation(len(groups))]


def sorted_groups(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """For prediction: indices, longest texts first, in groups of up to `tokens` once padded."""
    order, start = sorted(range(len(lengths)), key=lambda i: -lengths[i]), 0
    while start < len(order):
        count = max(1, tokens // lengths[order[start]])
        yield order[start : start + count]
        start += count
