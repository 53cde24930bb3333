"""Saying when a model cannot read a text. It would still answer, and the answer would be noise."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache

from minirc.squad.vocabulary import UNKNOWN, Vocabulary

logger = logging.getLogger(__name__)

# The packaged reader lacks a tenth of the words of a usual SQuAD passage, and 58% at the worst.
# Word pieces can spell any English word, so for them a half is safe.
MOST_WORDS, MOST_PIECES = 2 / 3, 1 / 2


class UnknownTextNotice:
    """One for each reader. Give it all the passages and questions of a call together.

    It never says the same twice running, so a run that scores one set again and again hears once.
    """

    def __init__(self) -> None:
        self._last = ""

    def check_words(
        self, texts: Iterable[Sequence[str]], words: Vocabulary, chars: Vocabulary
    ) -> None:
        """For a reader with a vocabulary of words and another of characters."""
        word_id, verdicts = cache(words.word_id), []
        for text in texts:
            unknown = _if_most(
                [word for word in text if word_id(word) == UNKNOWN], text, MOST_WORDS
            )
            # A few rare names can be most of a short text in English, so ask for more evidence.
            not_names = sum(not word[0].isupper() for word in unknown)
            other_script = any(all(chars.char_id(c) == UNKNOWN for c in word) for word in unknown)
            verdicts.append(unknown if not_names >= 5 or other_script else [])
        self._report(verdicts)

    def check_pieces(
        self, texts: Iterable[tuple[Sequence[str], Sequence[int]]], unknown_id: int | None
    ) -> None:
        """For a model of word pieces, given each text's pieces as written and their ids."""
        verdicts = []
        for pieces, ids in texts:
            unknown = [piece for piece, i in zip(pieces, ids, strict=True) if i == unknown_id]
            verdicts.append(_if_most(unknown, pieces, MOST_PIECES))
        self._report(verdicts)

    def _report(self, verdicts: list[list[str]]) -> None:
        """Each text has a list of its unknown words, which is empty if the text is legible."""
        notice, illegible = "", [unknown for unknown in verdicts if unknown]
        if 100 * len(illegible) > len(verdicts):  # any large file has a question of Latin names
            shown = ", ".join(repr(word[:20]) for word in list(dict.fromkeys(illegible[0]))[:3])
            notice = (
                f"in {len(illegible):,} of {len(verdicts):,} passages and questions, most words "
                f"are unknown to the model, such as {shown}, so its answers mean little; use a "
                "model that was trained on this kind of text"
            )
            if notice != self._last:
                logger.warning("%s", notice)
        self._last = notice


def _if_most(unknown: list[str], tokens: Sequence[str], share: float) -> list[str]:
    """The unknown words, if they are over that share of all. Numbers and signs do not count."""
    unknown = [token for token in unknown if token[:1].isalpha()]
    most = unknown and len(unknown) > share * sum(token[:1].isalpha() for token in tokens)
    return unknown if most else []
