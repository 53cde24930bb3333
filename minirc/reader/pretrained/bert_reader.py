"""An nn.BERT with the answer head, as a reader.

It reads the question and the passage as one sequence, "[CLS] question [SEP] passage [SEP]", so
self-attention is all that it needs. B: batch, N: word pieces.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Tensor
from minirc.errors import InputError
from minirc.files.hub import is_hub_id, tokenizer_from
from minirc.files.reading import from_extra
from minirc.files.writing import PathLike
from minirc.models import huggingface
from minirc.models.checkpoints import Checkpoint
from minirc.models.same_code import check_example, example_of
from minirc.reader.base import Reader
from minirc.reader.explain.labels import Words
from minirc.reader.windows import Passage, Window, split_windows
from minirc.squad import Tokens
from minirc.squad.batches import padded, sorted_groups
from minirc.squad.unknown import UnknownTextNotice
from minirc.training.folder import METRICS
from minirc.training.published import check_rebuilt, holding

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

    def __init__(self, model: nn.BERT, tokenizer: Any) -> None:
        if not hasattr((library := from_extra("tokenizers")).Encoding, "offsets"):
            raise InputError(
                f"tokenizers {library.__version__} does not say where each word piece is in the "
                'text, so an answer cannot be extracted; run `pip install "tokenizers<1"`'
            )
        self.model, self.tokenizer = model, tokenizer
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
        self.window_size = min(WINDOW, model.options.context)
        self.max_question = min(MAX_QUESTION, self.window_size // 2)
        self._unknown = UnknownTextNotice()

    def checkpoint(self) -> Checkpoint:
        config, sep = asdict(self.model.options), self.tokenizer.token_to_id("[SEP]")
        check_rebuilt(self.model, lambda: nn.BERT(**config), "save")
        ids = np.random.default_rng(0).integers(config["vocabulary"], size=6).tolist()
        example = example_of(self.model, self.model, [[*ids[:2], sep, *ids[2:]]])
        description = {"config": config, "tokenizer": self.tokenizer.to_str(), "example": example}
        return Checkpoint({"kind": self.kind, **description}, self.model.state_dict())

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "PretrainedReader":
        saved = checkpoint.description
        model = holding(lambda: nn.BERT(**saved["config"]), checkpoint.weights)
        check_example(saved, model, model)
        return cls(model, tokenizer_from(saved["tokenizer"]))

    def export(self, out: PathLike) -> None:
        published = huggingface.Published(self.model, self.tokenizer)
        huggingface.export(published, lambda text: self.tokenizer.encode(text).ids, out)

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
    def _open_published(cls, source: PathLike) -> "PretrainedReader | None":
        if not is_published(source):
            return None
        model, tokenizer = load_bert(source)
        if model.output is None:
            raise InputError(
                f"{source} has no answer head, so it cannot answer questions yet; fine-tune it "
                f"with `minirc train --model {source}`"
            )
        return cls(model, tokenizer)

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


def is_published(source: PathLike) -> bool:
    path = Path(source).expanduser()  # a run's folder has a config.json too
    return is_hub_id(source) or ((path / "config.json").is_file() and not (path / METRICS).exists())
