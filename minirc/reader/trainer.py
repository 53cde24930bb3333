"""Training itself: a batch, its loss, the gradients, a step. training/run.py does the rest."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from minirc.autograd import Tensor
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, evaluate
from minirc.squad.batches import shuffled_groups
from minirc.squad.cropping import cropped
from minirc.squad.examples import Example
from minirc.training.checkpoints import Checkpoint
from minirc.training.settings import TrainSettings
from minirc.training.stepping import descend, new_optimizer
from minirc.training.workers import Workers, one_thread_beside


@dataclass(frozen=True)
class Group:
    """The examples of one step, and the most words that a passage keeps."""

    examples: list[Example]
    length: int


def loss_of(reader: WordReader, group: Group, rows: range) -> Tensor:
    """The mean loss of some examples of a group. They are padded as the whole group would be."""
    passage = min(group.length, max(len(example.passage) for example in group.examples))
    question = max(len(example.question) for example in group.examples)
    examples = [cropped(group.examples[row], group.length) for row in rows]
    return reader.model.loss(reader.batcher(examples, (passage, question)))


class Trainer:
    """Trains `reader` in place, one `step()` at a time, starting after `steps` batches."""

    def __init__(
        self,
        reader: WordReader,
        examples: Sequence[Example],
        settings: TrainSettings,
        steps: int = 0,
        held_out: Sequence[Question] = (),
    ) -> None:
        self.reader, self.examples, self.settings, self.steps = reader, examples, settings, steps
        self.held_out, self.optimizer = held_out, new_optimizer(reader.model.train(), settings)
        self.workers: Workers | None = None  # other processes that take a part of each batch
        self._order: dict[tuple[int, bool], list[list[Example]]] = {}

    def step(self, share_done: float = 0.0) -> tuple[float, int]:
        """Learn from the next batch. Returns its loss and its number of questions."""
        group = self.next_group(share_done)
        backward = partial(self.backward, group)
        with one_thread_beside(self.workers):
            loss = descend(self.optimizer, backward, self.settings, self.steps + 1, share_done)
        self.steps += 1
        return loss, len(group.examples)

    def backward(self, group: Group) -> float:
        """Fill in each parameter's `.grad`. Returns the loss."""
        if self.workers is not None:
            return self.workers.backward(group, len(group.examples))
        loss = loss_of(self.reader, group, range(len(group.examples)))
        loss.backward()
        return loss.item()

    def next_group(self, share_done: float) -> Group:
        """An epoch's order follows from the seed and its number, so a run can resume anywhere."""
        settings, cropping = self.settings, share_done < self.settings.crop
        epoch, done = divmod(self.steps, math.ceil(len(self.examples) / settings.batch_size))
        if (epoch, cropping) not in self._order:
            rng, by = (
                np.random.default_rng([settings.seed, epoch]),
                "question" if cropping else "passage",
            )
            self._order = {
                (epoch, cropping): shuffled_groups(self.examples, settings.batch_size, rng, by)
            }
        length = settings.crop_length if cropping else sys.maxsize
        return Group(self._order[epoch, cropping][done], length)

    def score(self) -> dict[str, float]:
        return evaluate(self.held_out, self.reader.predict(self.held_out))

    def checkpoint(self) -> Checkpoint:
        return self.reader.checkpoint()
