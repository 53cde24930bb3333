"""Text to token ids and back: by characters, or by the word pieces of a published model."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from minirc.errors import InputError
from minirc.files.reading import counted


def tidied(text: str) -> str:
    """The same text gets the same characters, however its line ends and accents were saved."""
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))


class Characters:
    """A token is a character, and its id is its place in `alphabet`."""

    unit = "characters"
    ends: Sequence[int] = ()  # no token ends the text

    def __init__(self, alphabet: str) -> None:
        self.alphabet = alphabet
        self._ids = {character: i for i, character in enumerate(alphabet)}
        self.start = self._ids.get("\n", 0)

    def __len__(self) -> int:
        return len(self.alphabet)

    def encode(self, text: str, whole: bool = True) -> list[int]:
        text = tidied(text)
        try:
            return [self._ids[character] for character in text]
        except KeyError:
            unknown = [repr(c) for c in dict.fromkeys(text) if c not in self._ids]
            raise InputError(
                f"characters that the model does not know: {counted(unknown, shown=8)}. It reads "
                f"only the {len(self)} of its training text, so leave out or replace the others"
            ) from None

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.alphabet[i] for i in ids)


class WordPieces:
    """A published model's tokeniser. `start` is the token that begins a text; `ends` end one."""

    unit = "tokens"

    def __init__(self, tokenizer: Any, start: int, ends: Sequence[int]) -> None:
        self.tokenizer, self.start, self.ends = tokenizer, start, ends

    def __len__(self) -> int:
        return self.tokenizer.get_vocab_size()

    def encode(self, text: str, whole: bool = True) -> list[int]:
        """Some tokenisers put their start token before a `whole` text. GPT-2's does not."""
        if broken := re.search("[\ud800-\udfff]", text):
            raise InputError(
                f"the text is not valid Unicode at character {broken.start() + 1}; "
                "type it again, in a terminal that is set to UTF-8"
            )
        return self.tokenizer.encode(text, add_special_tokens=whole).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)
