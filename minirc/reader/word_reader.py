"""The readers that minirc trains: a ReaderModel with its vocabularies."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from minirc import nn
from minirc.autograd import Array, no_grad
from minirc.reader.base import Reader
from minirc.reader.config import ReaderConfig
from minirc.reader.model import ReaderModel
from minirc.reader.spans import Reading
from minirc.reader.windows import join_windows, split_windows
from minirc.squad import Tokens, WordVectors, tokenize
from minirc.squad.batches import Batcher, sorted_groups
from minirc.squad.examples import Example, count_words
from minirc.squad.vocabulary import UNKNOWN, Vocabulary, fold

logger = logging.getLogger(__name__)

BATCH_TOKENS = 8192  # at prediction


class WordReader(Reader):
    model: ReaderModel

    def __init__(
        self, config: ReaderConfig, words: Vocabulary, chars: Vocabulary, embedding: nn.Embedding
    ) -> None:
        self.config = config
        self.batcher = Batcher(words, chars, config.max_word)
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
        return cls(config, words, Vocabulary.most_common(char_counts, config.max_chars), embedding)

    def read(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[int, Reading]]:
        split = cache(self._split)
        examples, owners = [], []  # one for each window of each pair
        for index, (context, question) in enumerate(pairs):
            words = tuple(tokenize(question).words)
            for number, passage in enumerate(split(context)[2]):
                examples.append(Example(passage, words))
                owners.append((index, number))

        done: dict[int, dict[int, Array]] = defaultdict(dict)
        for group in sorted_groups(examples, BATCH_TOKENS):
            for i, logits in zip(group, self.logits([examples[i] for i in group]), strict=True):
                index, number = owners[i]
                done[index][number] = logits[:, : len(examples[i].passage)]
                context = pairs[index][0]
                tokens, windows, _ = split(context)
                if len(done[index]) == len(windows):
                    parts = done.pop(index)
                    joined = join_windows(windows, [parts[n] for n in range(len(windows))])
                    yield index, Reading(context, tokens, joined, self.config.max_answer)

    def _split(self, context: str) -> tuple[Tokens, list[slice], list[tuple[str, ...]]]:
        """A passage's tokens, its windows, and the words of each window."""
        tokens = tokenize(context)
        windows = split_windows(len(tokens), self.config.max_context)
        return tokens, windows, [tuple(tokens.words[window]) for window in windows]

    @no_grad()
    def logits(self, examples: Sequence[Example]) -> Array:
        """(B, 2, N), without dropout."""
        training = self.model.training
        try:
            return self.model.eval()(self.batcher(examples)).numpy()
        finally:
            self.model.train(training)
