"""Text to token ids and back, in the one form that a LanguageModel uses for every tokenizer."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minirc import nn
from minirc.errors import InputError
from minirc.files.hub import tokenizer_from
from minirc.files.reading import counted, from_extra
from minirc.files.writing import PathLike
from minirc.lm.bpe import BPE, BYTES, LETTERS
from minirc.models import huggingface

INCOMPLETE = "\ufffd"  # what the first bytes of a character decode to, until the rest arrive
MOST_TRIED = 2048  # kinds of token in a made-up text


def tidied(text: str) -> str:
    """The same text gets the same characters, however its line ends and accents were saved."""
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))


class Tokenizer(ABC):
    unit = "tokens"
    start = 0  # the token that begins a text
    ends: Sequence[int] = ()  # those that end one
    kept: Mapping[str, Any] = {}  # a published model's settings, such as its chat template

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, text: str, after: str | None = None) -> list[int]:
        """The ids of a whole text, or of one that comes `after` another."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    def opening(self, ids: Sequence[int]) -> int:
        """How many of these ids mark the beginning of a text, and stay when the rest slides on."""
        return 0

    def label(self, ids: Sequence[int]) -> str:
        """How these tokens read inside a text. Part of a character is its bytes: <0xE4><0xB8>."""
        return self.decode(ids)

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """What a checkpoint stores, and `described` reads."""

    def in_library(self) -> Any:
        """One of the tokenizers library that gives the same ids."""
        raise InputError("a folder holds no code, so your own tokenizer cannot be exported")

    def export(self, model: nn.GPT, out: PathLike) -> None:
        """Write both as a folder that transformers opens."""
        ours = huggingface.Published(model, self.in_library(), self.start, self.ends, self.kept)
        huggingface.export(ours, self.encode, self.made_up_text(MOST_TRIED), out)

    def made_up_text(self, length: int) -> str:
        """The vocabulary in a random order. If texts are split in another way, this shows it."""
        tried = np.random.default_rng(0).permutation(len(self))[:MOST_TRIED]
        return self.decode(np.resize(tried, max(len(tried), 2 * length)).tolist())


class Characters(Tokenizer):
    """A token is a character, and its id is its place in `alphabet`."""

    unit = "characters"

    def __init__(self, alphabet: str) -> None:
        self.alphabet = alphabet
        self._ids = {character: i for i, character in enumerate(alphabet)}
        self.start = self._ids.get("\n", 0)

    def __len__(self) -> int:
        return len(self.alphabet)

    def encode(self, text: str, after: str | None = None) -> list[int]:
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

    def description(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet}

    def made_up_text(self, length: int) -> str:
        """A letter and an accent may join into a character that is not in the alphabet."""
        text = super().made_up_text(length)
        while text != (known := "".join(c for c in tidied(text) if c in self._ids)):
            text = known
        return text

    def in_library(self) -> Any:
        library = from_extra("tokenizers")
        words = library.models.WordLevel(self._ids, "a character that it does not know")
        theirs, line_ends = library.Tokenizer(words), library.Regex("\r\n?")
        theirs.normalizer = library.normalizers.Sequence(
            [library.normalizers.Replace(line_ends, "\n"), library.normalizers.NFC()]
        )
        theirs.pre_tokenizer = library.pre_tokenizers.Split(library.Regex(r"[\s\S]"), "isolated")
        theirs.decoder = library.decoders.Fuse()
        return theirs


class BytePairs(Tokenizer):
    """minirc's own byte-pair encoding."""

    def __init__(self, bpe: BPE) -> None:
        self.bpe, self.start = bpe, bpe.encode("\n")[0]
        self.ends = list(bpe.special_tokens.values())

    def __len__(self) -> int:
        return len(self.bpe)

    def encode(self, text: str, after: str | None = None) -> list[int]:
        return self.bpe.encode(_valid(text))

    def decode(self, ids: Sequence[int]) -> str:
        return self.bpe.decode(ids)

    def label(self, ids: Sequence[int]) -> str:
        return _readable(b"".join(self.bpe.pieces[i] for i in ids))

    def description(self) -> dict[str, Any]:
        return {"merges": self.bpe.merges, "special_tokens": list(self.bpe.special_tokens)}

    def in_library(self) -> Any:
        library, names = from_extra("tokenizers"), list(LETTERS)
        for first, second in self.bpe.merges:
            names.append(names[first] + names[second])
        merges = [(names[first], names[second]) for first, second in self.bpe.merges]
        theirs = library.Tokenizer(library.models.BPE({n: i for i, n in enumerate(names)}, merges))
        theirs.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
        theirs.decoder = library.decoders.ByteLevel()
        theirs.add_special_tokens(list(self.bpe.special_tokens))
        return theirs


class WordPieces(Tokenizer):
    """A published model's tokenizer, run by the tokenizers library."""

    def __init__(
        self, tokenizer: Any, start: int | None, ends: Sequence[int], kept: Mapping[str, Any] = {}
    ) -> None:
        self.tokenizer, self.ends, self.kept = tokenizer, ends, kept
        self.start = (
            start if start is not None and start in range(tokenizer.get_vocab_size()) else 0
        )

    def __len__(self) -> int:
        """Without any special tokens that were added later, which a model may not have."""
        return self.tokenizer.get_vocab_size(with_added_tokens=False)

    def encode(self, text: str, after: str | None = None) -> list[int]:
        """Llama 2's tokenizer puts a start token and a space before a whole text."""
        if after is None:
            return self.tokenizer.encode(_valid(text)).ids
        # "walk" and "ing" may merge into one token. A line end and "ing" do not.
        for before in (after, "\n", ""):
            old, both = (
                self.tokenizer.encode(part, add_special_tokens=False).ids
                for part in (before, before + _valid(text))
            )
            if both[: len(old)] == old:
                break
        return both[len(old) :]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def opening(self, ids: Sequence[int]) -> int:
        return int(ids[0] == self.start and self.start in self.tokenizer.get_added_tokens_decoder())

    def label(self, ids: Sequence[int]) -> str:
        text = self._inside_a_text(ids)
        return _readable(b"".join(map(self._bytes, ids))) if INCOMPLETE in text else text

    def _inside_a_text(self, ids: Sequence[int]) -> str:
        """At the start of a text, `decode` may drop a space."""
        return self.decode([self.start, *ids])[len(self.decode([self.start])) :]

    def _bytes(self, token: int) -> bytes:
        """Llama 2 names a byte as `<0xE4>`, and GPT-2 as a letter."""
        text, name = self._inside_a_text([token]), self.tokenizer.id_to_token(token)
        if INCOMPLETE not in text or not set(name) <= set(LETTERS):
            return text.encode()
        if byte := re.fullmatch("<0x(..)>", name):
            return bytes.fromhex(byte[1])
        return bytes(BYTES[LETTERS.index(letter)] for letter in name)

    def description(self) -> dict[str, Any]:
        ids = {"start": self.start, "ends": list(self.ends)}
        return {"tokenizer": self.tokenizer.to_str(), **ids, "kept": self.kept}

    def in_library(self) -> Any:
        return self.tokenizer


class UsersOwn(Tokenizer):
    """Any other object with `encode(text)` and `decode(ids)`."""

    def __init__(self, tokenizer: Any, size: int) -> None:
        self.tokenizer, self.size = tokenizer, size

    def __len__(self) -> int:
        return self.size

    def encode(self, text: str, after: str | None = None) -> list[int]:
        return [int(i) for i in self.tokenizer.encode(text)]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids)

    def description(self) -> dict[str, Any]:
        raise InputError(
            f"a checkpoint holds no code, so it cannot hold a {type(self.tokenizer).__name__}. "
            "Use a minirc.lm.BPE, or keep the weights alone with minirc.save(lm.model, path)"
        )


def as_tokenizer(given: Any, vocabulary: int) -> Tokenizer:
    """From an alphabet, a BPE, a tokenizer of Hugging Face's, or one of the user's own."""
    if isinstance(given, Tokenizer):
        return given
    if isinstance(given, str):
        return Characters(given)
    if type(given) is BPE:  # a subclass may encode differently
        return BytePairs(given)
    if hasattr(backend := getattr(given, "backend_tokenizer", given), "to_str"):
        start, end = (getattr(given, f"{name}_token_id", None) for name in ("bos", "eos"))
        names = ("chat_template", "pad_token", "unk_token", "padding_side")
        kept = {"tokenizer_config": {k: v for k in names if (v := getattr(given, k, None))}}
        return WordPieces(
            tokenizer_from(backend.to_str()), start, [] if end is None else [end], kept
        )
    if hasattr(given, "encode") and hasattr(given, "decode"):
        return UsersOwn(given, len(given) if hasattr(given, "__len__") else vocabulary)
    raise TypeError(
        "the tokenizer must be a string of characters, or have encode(text) and decode(ids); "
        f"got {type(given).__name__}"
    )


def load_gpt(source: PathLike) -> tuple[nn.GPT, Tokenizer]:
    """A published language model, from a folder or by Hugging Face's owner/name."""
    found = huggingface.load(source, nn.GPT)
    if isinstance(found.tokenizer.model, from_extra("tokenizers").models.WordLevel):
        ids = found.tokenizer.get_vocab()
        own = Characters("".join(sorted(ids, key=ids.get)))
        if own.in_library().to_str() == found.tokenizer.to_str():  # minirc exported it
            return found.model, own
    return found.model, WordPieces(found.tokenizer, found.start, found.ends, found.kept)


def described(saved: Mapping[str, Any]) -> Tokenizer:
    if "alphabet" in saved:
        return Characters(saved["alphabet"])
    if "merges" in saved:
        return BytePairs(BPE(saved["merges"], saved.get("special_tokens", ())))
    return WordPieces(
        tokenizer_from(saved["tokenizer"]), saved["start"], saved["ends"], saved.get("kept", {})
    )


def _readable(data: bytes) -> str:
    text = data.decode(errors="surrogateescape")  # a stray byte becomes U+DC00 plus its value
    return re.sub("[\udc80-\udcff]", lambda byte: f"<0x{ord(byte[0]) - 0xDC00:X}>", text)


def _valid(text: str) -> str:
    if broken := re.search("[\ud800-\udfff]", text):
        raise InputError(
            f"the text is not valid Unicode at character {broken.start() + 1}; "
            "type it again, in a terminal that is set to UTF-8"
        )
    return text
