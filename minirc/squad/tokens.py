"""Splitting text into words that remember where they came from."""

import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

# A joiner and what follows it, a skin tone, and the later letters of a decomposed Korean syllable
_JOINED = re.compile("(?<=\u200d)\\S|[\u200d\U0001f3fb-\U0001f3ff\u1160-\u11ff]")


@dataclass(frozen=True)
class Tokens:
    """The words of a text, where `text[starts[i]:ends[i]] == words[i]`."""

    words: list[str]
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.words)

    def covering(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last word that overlap `text[start:end]`, or None if no word does."""
        first = int(np.searchsorted(self.ends, start, side="right"))
        last = int(np.searchsorted(self.starts, end, side="left")) - 1
        return (first, last) if first <= last and start < end else None


def tokenize(text: str) -> Tokens:
    """Split a text into words, numbers and single symbols, each with its position in the text."""
    spans = [match.span() for match in _token_pattern().finditer(text)]
    starts, ends = np.array(spans, dtype=np.int32).reshape(-1, 2).T
    return Tokens([sys.intern(text[start:end]) for start, end in spans], starts, ends)


def cuts_a_token(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` starts or ends inside a token, as "1990" does in "1990s"."""
    return _inside_token(text, start) or _inside_token(text, end)


def whole_characters(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen `text[start:end]` until it splits no accented letter, syllable or emoji."""

    def continues(i: int) -> bool:
        return 0 < i < len(text) and (
            unicodedata.category(text[i])[0] == "M" or bool(_JOINED.match(text, i))
        )

    while continues(start):
        start -= 1
    while continues(end):
        end += 1
    return start, end


def _inside_token(text: str, position: int) -> bool:
    """Only the neighbourhood is split, which is far quicker than the whole text."""
    if not 0 < position < len(text) or " " in text[position - 1 : position + 1]:
        return False
    near = max(0, position - 50)
    tokens = _token_pattern().finditer(
        text, max(near, text.rfind(" ", near, position)), position + 4
    )
    return any(token.start() < position < token.end() for token in tokens)


@cache
def _token_pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which would cut up Hindi, or an é saved as e and an accent.
    marks = "".join(chr(c) for c in range(0x300, 0x3100) if unicodedata.category(chr(c))[0] == "M")
    unspaced = r"\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: a character is a word
    letter = rf"(?:[^\W{unspaced}]|[{marks}])"
    return re.compile(
        rf"""
          \d+(?:[.,]\d+)+              # 1,000 and 3.14
        | (?:[A-Za-z]\.){{2,}}         # U.S. and e.g.
        | (?<=\w)['’]s\b               # the possessive, a word of its own in GloVe
        | {letter}+
        | [^\s\ufeff\u200b][{marks}]*  # any other visible character
        """,
        re.VERBOSE,
    )
