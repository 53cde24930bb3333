"""Training itself: a batch, its loss, the gradients, a step. training/run.py does the rest."""

import math
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from minirc import optim
from minirc.errors import InputError
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, evaluate
from minirc.squad.batches import shuffled_groups
from minirc.squad.examples import Example
from minirc.training.checkpoints import Checkpoint
from minirc.training.settings import TrainSettings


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
        self.held_out = held_out
        self.optimizer = optim.Adam(reader.model.train().parameters(), settings.lr)
        self._groups = self._all_groups()

    def step(self, share_done: float = 0.0) -> tuple[float, int]:
        """Learn from the next batch. Returns its loss and its number of questions."""
        group = next(self._groups)
        self.optimizer.zero_grad()
        with np.errstate(all="ignore"):  # the check below says it better than NumPy's warnings
            loss = self.reader.model.loss(self.reader.batcher(group))
            loss.backward()
            norm = optim.clip_grad_norm(self.optimizer.parameters, self.settings.clip)
        if not math.isfinite(loss.item() + norm):
            raise InputError(
                f"training stopped at step {self.steps + 1}: the loss is {loss.item():g} and the "
                f"gradient's length {norm:g}. Earlier checkpoints are kept; try a lower --lr"
            )
        factor = optim.cooldown_schedule(share_done, self.settings.cooldown)
        self.optimizer.lr = factor * self.settings.lr
        self.optimizer.step()
        self.steps += 1
        return loss.item(), len(group)

    def score(self) -> dict[str, float]:
        return evaluate(self.held_out, self.reader.predict(self.held_out))

    def checkpoint(self) -> Checkpoint:
        return self.reader.checkpoint()

    def _all_groups(self) -> Iterator[list[Example]]:
        """An epoch's order follows from the seed and its number, so a run can resume anywhere."""
        size = self.settings.batch_size
        first_epoch, done = divmod(self.steps, math.ceil(len(self.examples) / size))
        for epoch in count(first_epoch):
            rng = np.random.default_rng([self.settings.seed, epoch])
            yield from shuffled_groups(self.examples, size, rng)[done:]
            done = 0
