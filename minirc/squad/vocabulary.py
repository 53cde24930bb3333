"""Numbering words and characters."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

PADDING, UNKNOWN = 0, 1
SENTENCE_ENDS = frozenset(".?!")
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Vocabulary:
    """Ids from 2 upwards. Padding and unknown have no spelling, so no text is taken for them."""

    def __init__(self, items: Iterable[str]) -> None:
        self.items = list(items)
        self._ids = {item: i for i, item in enumerate(self.items, start=2)}

    @classmethod
    def most_common(cls, counts: Counter[str], size: int) -> "Vocabulary":
        """Ties go by spelling, so that the ids depend on nothing but the counts."""
        return cls(sorted(counts, key=lambda item: (-counts[item], item))[:size])

    def __len__(self) -> int:
        return len(self.items) + 2

    def char_id(self, char: str) -> int:
        return self._ids.get(char, UNKNOWN)

    def word_id(self, word: str) -> int:
        """The word as it stands, or else its folded form: "Paris" finds "paris" in GloVe."""
        return self._ids.get(word) or self._ids.get(fold(word), UNKNOWN)


def fold(word: str) -> str:
    """One spelling for all that differ only in case, curly quotes or how accents are stored."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", word).translate(_PLAIN_QUOTES)
    return word.lower()


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """A rough root, the same for "invented" and "Inventor", or for "plays" and "played"."""
    folded = fold(word)
    for ending in ("ing", "ed", "es", "s", "e"):
        if folded.endswith(ending) and len(folded) > len(ending) + 2:
            return folded.removesuffix(ending)[:5]
    return folded[:5]
