"""The readers that minirc trains: a ReaderModel with its vocabularies."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache

import numpy as np

from minirc import nn
from minirc.autograd import Tensor
from minirc.autograd.support import random
from minirc.errors import InputError
from minirc.models.checkpoints import Checkpoint
from minirc.models.same_code import changed_by_hand, check_example, example_of
from minirc.reader.base import Reader
from minirc.reader.config import ReaderConfig
from minirc.reader.explain.labels import Words
from minirc.reader.model import ReaderModel
from minirc.reader.parts import own_parts
from minirc.reader.windows import Passage, Window, split_windows
from minirc.squad import Tokens, WordVectors, tokenize
from minirc.squad.batches import Batcher, sorted_groups
from minirc.squad.examples import Example, count_words
from minirc.squad.forms import COMMON
from minirc.squad.unknown import UnknownTextNotice
from minirc.squad.vocabulary import UNKNOWN, Vocabulary, fold

logger = logging.getLogger(__name__)

BATCH_TOKENS = 16_384  # at prediction; with fewer, the threads spend longer waiting for each other


class WordReader(Reader):
    model: ReaderModel

    def __init__(
        self,
        config: ReaderConfig,
        words: Vocabulary,
        chars: Vocabulary,
        embedding: nn.Embedding,
        common: Vocabulary | None = None,
    ) -> None:
        self.config, self.max_answer = config, config.max_answer
        self.batcher = Batcher(words, chars, config.max_word, common)
        self._unknown = UnknownTextNotice()
        self.model = ReaderModel(config, embedding, len(chars))

    @classmethod
    def untrained(
        cls, config: ReaderConfig, examples: Sequence[Example], vectors: WordVectors | None = None
    ) -> "WordReader":
        """A reader with random weights, and vocabularies that suit `examples`.

        All of `vectors` are kept, frozen, so that words which training never saw have theirs too.
        """
        counts = count_words(examples)
        char_counts, folded_counts = Counter[str](), Counter[str]()
        for word, count in counts.items():
            folded_counts[fold(word)] += count
            for char in word:
                char_counts[char] += count

        if vectors is None:
            words = Vocabulary.most_common(folded_counts, config.max_words)
            embedding = nn.Embedding(len(words), config.word_dim)
            embedding.weight.data *= 0.3  # about the spread of GloVe's entries
        else:
            words, config = (
                Vocabulary(vectors.words),
                replace(config, word_dim=vectors.matrix.shape[1]),
            )
            table = np.pad(vectors.matrix, [(2, 0), (0, 0)])  # zeros for padding and unknown
            embedding = nn.Embedding.from_pretrained(table)
        known = sum(count for word, count in counts.items() if words.word_id(word) != UNKNOWN)
        logger.info("word vectors cover %.1f%% of the training text", 100 * known / counts.total())
        chars = Vocabulary.most_common(char_counts, config.max_chars)
        return cls(config, words, chars, embedding, Vocabulary.most_common(folded_counts, COMMON))

    def checkpoint(self) -> Checkpoint:
        table = nn.Embedding.from_pretrained(self.model.words.weight.data)
        with random.preserved():
            rebuilt = ReaderModel(self.config, table, len(self.batcher.chars))
        own = [slot.replace("encoding", "encoder") for slot in own_parts(self.config)]
        if change := changed_by_hand(self.model, rebuilt, own):
            raise InputError(
                f"cannot save this reader: {change}. A checkpoint stores only the names of its "
                "parts. Register yours with @minirc.reader.part(slot, name), and choose it by that "
                "name"
            )
        passage = [*self.batcher.words.items[:5], "Tom", "2", "owls", "in", "the", "wood", "."][:7]
        tiny = [passage, ["Who", passage[1], passage[4]]]
        description = {
            "config": asdict(self.config),
            "words": self.batcher.words.items,
            "chars": self.batcher.chars.items,
            "common": self.batcher.common.items,
            "frozen_words": not self.model.words.weight.requires_grad,
            "example": example_of(self.model, self._on_words, tiny),
        }
        return Checkpoint(description, self.model.state_dict())

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "WordReader":
        saved, weights = checkpoint.description, checkpoint.weights
        words, chars = Vocabulary(saved["words"]), Vocabulary(saved["chars"])
        embedding = nn.Embedding.from_pretrained(weights["words.weight"], saved["frozen_words"])
        if len(words) != len(embedding.weight):
            raise ValueError("its words and their vectors differ in number")
        with random.preserved():
            reader = cls(
                ReaderConfig(**saved["config"]),
                words,
                chars,
                embedding,
                Vocabulary(saved.get("common", [])),
            )
        try:
            reader.model.load_state_dict(weights)
        except ValueError as error:
            if own := own_parts(reader.config):
                raise InputError(
                    f"its weights do not fit your part {' or '.join(map(repr, own.values()))} as "
                    f"that is now written ({error}); use the plugin that it was trained with"
                ) from error
            raise
        check_example(saved, reader.model, reader._on_words)
        return reader

    def _prepare(self, pairs: Sequence[tuple[str, str]]) -> list[Passage]:
        split = cache(self._split)  # a passage has several questions
        passages = []
        for context, question in pairs:
            tokens, parts = split(context)
            asked = tuple(tokenize(question).words)
            windows = [
                Window(Example(words, asked), part, slice(0, len(words))) for part, words in parts
            ]
            passages.append(Passage(context, tokens, windows))
        texts = [split(context)[0].words for context in dict.fromkeys(c for c, _ in pairs)]
        questions = [passage.windows[0].input.question for passage in passages]
        self._unknown.check_words([*texts, *questions], self.batcher.words, self.batcher.chars)
        return passages

    def _split(self, context: str) -> tuple[Tokens, list[tuple[slice, tuple[str, ...]]]]:
        """A passage's tokens, and the place and the words of each of its windows."""
        tokens = tokenize(context)
        parts = split_windows(len(tokens), self.config.max_context)
        return tokens, [(part, tuple(tokens.words[part])) for part in parts]

    def _groups(self, inputs: Sequence[Example]) -> Iterator[list[int]]:
        return sorted_groups([max(len(e.passage), len(e.question)) for e in inputs], BATCH_TOKENS)

    def _forward(self, inputs: Sequence[Example]) -> Tensor:
        return self.model(self.batcher(inputs))

    def _on_words(self, texts: Sequence[Sequence[str]]) -> Tensor:
        passage, question = map(tuple, texts)
        return self._forward([Example(passage, question)])

    def _words(self, window: Window, tokens: Tokens, question: str) -> Words:
        asked = window.input.question
        words = [*asked, *window.input.passage]
        ids = map(self.batcher.words.word_id, words)
        unknown = frozenset(place for place, number in enumerate(ids) if number == UNKNOWN)
        clues = self.model.chars is not None or self.model.forms is not None
        return Words(words, range(len(asked)), range(len(asked), len(words)), unknown, clues)
