"""Training a reader: its batches, its loss and its score. training/trainer.py takes the steps."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Tensor
from minirc.reader.config import TrainSettings
from minirc.reader.model import ReaderModel
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, evaluate
from minirc.squad.batches import Ids, shuffled_groups
from minirc.squad.corpus import Corpus
from minirc.squad.examples import Example
from minirc.training.trainer import Goal, Trainer
from minirc.training.workers import Loss

FEWEST_ROWS = 8  # for a worker; with fewer, it mostly waits for Python
LEAST_WORK = 1e6  # tokens × hidden² in a step, below which a worker costs more than it saves
TOKENS_AT_ONCE = 768  # of a BERT on a CPU. Each takes most of a megabyte until the backward pass


@dataclass(frozen=True)
class Group:
    """The numbers of one step's questions, and the most words that a passage keeps."""

    questions: Ids
    length: int | None
    rows_at_once: int = sys.maxsize

    def __len__(self) -> int:
        return len(self.questions)


def loss_of(model: ReaderModel, corpus: Corpus, group: Group, rows: range) -> Tensor:
    """The mean loss of some questions of a group."""
    return model.loss(corpus.batch(group.questions, group.length, rows))


class ReaderTrainer(Trainer):
    settings: TrainSettings
    goal = Goal(
        score="f1",
        sign=1,
        summary="held-out F1 %(f1).1f, exact match %(exact_match).1f",
        unit="questions",
        curves={"f1": "F1", "exact_match": "exact match"},
        axis="held-out score (%)",
    )

    def __init__(
        self,
        reader: WordReader,
        examples: Sequence[Example],
        settings: TrainSettings,
        held_out: Sequence[Question] = (),
    ) -> None:
        corpus = Corpus(examples, reader.batcher)
        reader.length = int(corpus.passage_lengths.max())
        self.start(reader, corpus, partial(loss_of, reader.model, corpus), settings, held_out)

    def start(
        self,
        reader: Any,
        corpus: Any,
        loss: Loss,
        settings: TrainSettings,
        held_out: Sequence[Question],
    ) -> None:
        """For a reader of words or of word pieces. `corpus` knows the lengths of its texts."""
        super().__init__(reader, loss, len(corpus), settings)
        self.reader, self.corpus, self.held_out = reader, corpus, held_out
        self._order: dict[tuple[int, bool], list[Ids]] = {}

    def next_batch(self, share_done: float) -> Group:
        """An epoch's order follows from the seed and the epoch's number."""
        settings, corpus, cropping = self.settings, self.corpus, share_done < self.settings.crop
        epoch, done = divmod(self.steps, math.ceil(len(corpus) / settings.batch_size))
        if (epoch, cropping) not in self._order:
            # Cropped passages have one length anyway, so then the questions are grouped by theirs.
            lengths = corpus.question_lengths if cropping else corpus.passage_lengths
            rng = np.random.default_rng([settings.seed, epoch])
            self._order = {(epoch, cropping): shuffled_groups(lengths, settings.batch_size, rng)}
        questions = self._order[epoch, cropping][done]
        group = Group(questions, settings.crop_length if cropping else None)
        if not (isinstance(self.model, nn.BERT) and self.optimizer.parameters[0].device == "cpu"):
            return group
        passage = corpus.passage_lengths[questions].clip(max=group.length or self.reader.length)
        tokens = int(passage.max() + corpus.question_lengths[questions].max())
        return replace(group, rows_at_once=max(1, TOKENS_AT_ONCE // tokens))

    def time_done(self, share_done: float) -> float:
        """A step's time is about proportional to its passages' length."""
        settings, lengths = self.settings, self.corpus.passage_lengths
        if settings.minutes is not None:
            return share_done
        saving = 1 - lengths.clip(max=settings.crop_length).sum() / lengths.sum()
        return (share_done - saving * min(share_done, settings.crop)) / (1 - saving * settings.crop)

    def most_workers(self) -> int:
        rows = min(self.settings.batch_size, len(self.corpus))
        tokens = rows * self.corpus.passage_lengths.mean()
        return min(rows // FEWEST_ROWS, int(tokens * self.reader.config.hidden**2 / LEAST_WORK))

    def score(self) -> dict[str, float]:
        return evaluate(self.held_out, self.reader.predict(self.held_out))
