"""An nn.BERT with the answer head, as a reader.

It reads the question and the passage as one sequence, "[CLS] question [SEP] passage [SEP]", so
self-attention is all that it needs. B: batch, N: word pieces.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor
from minirc.errors import InputError
from minirc.files.hub import tokenizer_from
from minirc.files.reading import from_extra
from minirc.files.writing import PathLike
from minirc.models import huggingface
from minirc.reader.base import Reader
from minirc.reader.explain.labels import Words
from minirc.reader.windows import Passage, Window, split_windows
from minirc.squad import Tokens
from minirc.squad.batches import padded, sorted_groups
from minirc.squad.unknown import UnknownTextNotice

logger = logging.getLogger(__name__)

ENCODER = "cross-encoder/ms-marco-MiniLM-L12-v2"  # an example that was never trained on SQuAD
# In word pieces. These are the limits with which BERT's family is usually run on SQuAD.
WINDOW, MAX_QUESTION, MAX_ANSWER = 384, 64, 30
BATCH_PIECES = 1024  # larger batches are no quicker, and leave a core idle for longer at the end


@dataclass(frozen=True)
class Pieces:
    """A text cut into word pieces: where each stands, and its row in the embedding."""

    tokens: Tokens
    ids: list[int]


class PretrainedReader(Reader):
    """An nn.BERT with its tokenizer, which is one of the tokenizers library."""

    model: nn.BERT
    kind, max_answer = "BERT reader", MAX_ANSWER

    def __init__(self, model: nn.BERT, tokenizer: Any, kept: Mapping[str, Any] = {}) -> None:
        """`kept` are the settings of the published model, which an export hands on."""
        if not hasattr((library := from_extra("tokenizers")).Encoding, "offsets"):
            raise InputError(
                f"tokenizers {library.__version__} does not say where each word piece is in the "
                'text, so an answer cannot be extracted; run `pip install "tokenizers<1"`'
            )
        self.model, self.tokenizer, self.kept = model, tokenizer, kept
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
        self.window_size = self.length = min(WINDOW, model.options.context)
        self.max_question = min(MAX_QUESTION, self.window_size // 2)
        self._unknown = UnknownTextNotice()

    def description(self) -> dict[str, Any]:
        config = asdict(self.model.options)
        return {"config": config, "tokenizer": self.tokenizer.to_str(), "kept": self.kept}

    @classmethod
    def described(cls, description: Mapping[str, Any], weights: Mapping[str, Array]) -> Self:
        tokenizer = tokenizer_from(description["tokenizer"])
        return cls(nn.BERT(**description["config"]), tokenizer, description.get("kept", {}))

    def example_input(self, text: list[str]) -> list[list[int]]:
        passage, question = (self.pieces(part).ids for part in text)
        cls, sep = map(self.tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        return [[*[cls, *question[: self.max_question], sep, *passage][: self.length - 1], sep]]

    def example_output(self, tokens: list[list[int]]) -> Tensor:
        return self.model(np.array(tokens))

    def _words_known(self) -> Iterable[str]:
        return sorted(self.tokenizer.get_vocab())

    def export(self, out: PathLike) -> None:
        ours = huggingface.Published(self.model, self.tokenizer, kept=self.kept)
        text = " ".join(["[SEP]", *self._words_known()])
        huggingface.export(ours, lambda text: self.tokenizer.encode(text).ids, text, out)

    def pieces(self, text: str) -> Pieces:
        legible = re.sub("[\ud800-\udfff]", "\ufffd", text)  # half a surrogate pair is no UTF-8
        encoding = self.tokenizer.encode(legible, add_special_tokens=False)
        offsets = encoding.offsets
        starts, ends = np.array(offsets, dtype=np.int32).reshape(-1, 2).T
        return Pieces(Tokens([text[i:j] for i, j in offsets], starts, ends), encoding.ids)

    def windows(self, passage: Pieces, question: Pieces) -> list[Window]:
        """The model's inputs: the question with each part of the passage in turn."""
        if not passage.ids:
            raise InputError("the passage holds nothing that the model can read; give it a word")
        if len(question.ids) > (limit := self.max_question):
            opening = " ".join(question.tokens.words[:6])
            logger.warning("the model reads only %d word pieces of the question %r", limit, opening)
        cls, sep = map(self.tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        prefix = [cls, *question.ids[:limit], sep]
        windows = []
        for part in split_windows(len(passage.ids), self.window_size - len(prefix) - 1):
            ids = [*prefix, *passage.ids[part], sep]
            windows.append(Window(ids, part, inside=slice(len(prefix), len(ids) - 1)))
        return windows

    @classmethod
    def from_published(cls, source: PathLike) -> Self:
        found = huggingface.load(source, nn.BERT)
        if found.model.output is None:
            raise InputError(
                f"{source} has no answer head, so it cannot answer questions yet; fine-tune it "
                f"with `minirc train --model {source}`"
            )
        return cls(found.model, found.tokenizer, found.kept)

    def _tokeniser(self) -> object:
        return self.tokenizer.to_str()

    def _prepare(self, pairs: Sequence[tuple[str, str]]) -> list[Passage]:
        pieces = cache(self.pieces)  # a passage has several questions
        texts = map(pieces, dict.fromkeys(text for pair in pairs for text in pair))
        unknown = self.tokenizer.token_to_id("[UNK]")
        self._unknown.check_pieces(((text.tokens.words, text.ids) for text in texts), unknown)
        return [
            Passage(context, pieces(context).tokens, self.windows(pieces(context), pieces(asked)))
            for context, asked in pairs
        ]

    def _groups(self, inputs: Sequence[list[int]]) -> Iterator[list[int]]:
        return sorted_groups([len(ids) for ids in inputs], BATCH_PIECES)

    def _forward(self, inputs: Sequence[list[int]]) -> Tensor:
        return self.model(*padded(inputs))

    def _words(self, window: Window, tokens: Tokens, question: str) -> Words:
        """Each piece as it was written, and not as "[UNK]". "##" marks the rest of a word."""
        start, stop = window.inside.start, window.inside.stop
        asked = self.pieces(question).tokens.words[: start - 2]
        written = ["[CLS]", *asked, "[SEP]", *tokens.words[window.part], "[SEP]"]
        words = [
            "##" * self.tokenizer.id_to_token(number).startswith("##") + word
            for number, word in zip(window.input, written, strict=True)
        ]
        unk = self.tokenizer.token_to_id("[UNK]")
        unknown = frozenset(place for place, number in enumerate(window.input) if number == unk)
        return Words(words, range(1, start - 1), range(start, stop), unknown)


def load_bert(source: PathLike) -> tuple[nn.BERT, Any]:
    """A BERT or DistilBERT from a folder or by Hugging Face's owner/name, and its tokenizer.

    It has the answer head or the masked-token head if its files do. Other heads are left out.
    """
    published = huggingface.load(source, nn.BERT)
    return published.model, published.tokenizer
