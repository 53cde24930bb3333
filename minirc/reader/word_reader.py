"""The readers that minirc trains: a ReaderModel with its vocabularies."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import Any, Self

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor
from minirc.reader.base import Reader
from minirc.reader.config import ReaderConfig
from minirc.reader.explain.labels import Words
from minirc.reader.model import ReaderModel
from minirc.reader.windows import Passage, Window, split_windows
from minirc.squad import Tokens, WordVectors, tokenize
from minirc.squad.batches import Batcher, sorted_groups
from minirc.squad.examples import Example, count_words
from minirc.squad.forms import COMMON
from minirc.squad.unknown import UnknownTextNotice
from minirc.squad.vocabulary import UNKNOWN, Vocabulary, fold

logger = logging.getLogger(__name__)

BATCH_TOKENS = 16_384  # at prediction; with fewer, the threads spend longer waiting for each other
LENGTH = 128  # tokens in a checkpoint's example, until a trainer knows better


class WordReader(Reader):
    model: ReaderModel
    kind = None
    how_to_store = "Register yours with @minirc.reader.part(slot, name), and choose it by that name"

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
        self._unknown, self.length = UnknownTextNotice(), min(config.max_context, LENGTH)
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

    def description(self) -> dict[str, Any]:
        return {
            "config": asdict(self.config),
            "words": self.batcher.words.items,
            "chars": self.batcher.chars.items,
            "common": self.batcher.common.items,
            "frozen_words": not self.model.words.weight.requires_grad,
        }

    @classmethod
    def described(cls, description: Mapping[str, Any], weights: Mapping[str, Array]) -> Self:
        words, chars = Vocabulary(description["words"]), Vocabulary(description["chars"])
        table = nn.Embedding.from_pretrained(weights["words.weight"], description["frozen_words"])
        if len(words) != len(table.weight):
            raise ValueError("its words and their vectors differ in number")
        common = Vocabulary(description.get("common", []))
        return cls(ReaderConfig(**description["config"]), words, chars, table, common)

    def example_input(self, text: list[str]) -> list[list[str]]:
        return [list(tokenize(part).words[: self.length]) for part in text]

    def example_output(self, tokens: list[list[str]]) -> Tensor:
        return self._forward([Example(tuple(tokens[0]), tuple(tokens[1]))])

    def _words_known(self) -> Iterable[str]:
        return self.batcher.words.items[:1000]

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

    def _words(self, window: Window, tokens: Tokens, question: str) -> Words:
        asked = window.input.question
        words = [*asked, *window.input.passage]
        ids = map(self.batcher.words.word_id, words)
        unknown = frozenset(place for place, number in enumerate(ids) if number == UNKNOWN)
        clues = self.model.chars is not None or self.model.forms is not None
        return Words(words, range(len(asked)), range(len(asked), len(words)), unknown, clues)
