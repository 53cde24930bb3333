"""Training a language model: at every place in a stretch of text, predict the next token.

training/run.py does the saving and resuming. B: batch, N: tokens in the context.
"""

from functools import partial
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, no_grad
from minirc.lm.language_model import LanguageModel
from minirc.lm.storage import checkpoint_of
from minirc.nn.module import evaluating
from minirc.training.checkpoints import Checkpoint
from minirc.training.settings import TrainSettings
from minirc.training.stepping import descend, new_optimizer
from minirc.training.workers import Workers, one_thread_beside

SCORED = 32_768  # held-out tokens at most, spread evenly over that part of the text
SAMPLE = 160  # tokens


def loss_of(model: nn.GPT, stretches: Array, rows: range) -> Tensor:
    """The mean loss of some rows of (B, N + 1). The targets are the inputs, moved on by one."""
    ids = stretches[rows]
    return nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:])


class Trainer:
    """Trains `lm` in place on the token ids `text`, one `step()` at a time, after `steps` steps."""

    def __init__(
        self,
        lm: LanguageModel,
        text: Array,
        held_out: Array,
        settings: TrainSettings,
        steps: int = 0,
    ) -> None:
        self.lm, self.text, self.held_out = lm, text, held_out
        self.settings, self.steps = settings, steps
        self.examples = range(len(text) // lm.context)  # so many stretches make an epoch
        self.optimizer = new_optimizer(lm.model.train(), settings)
        self.workers: Workers | None = None  # other processes that take a part of each batch

    def step(self, share_done: float = 0.0) -> tuple[float, int]:
        """Learn from the next batch. Returns its loss and its number of tokens."""
        batch = self.next_batch()
        backward = partial(self.backward, batch)
        with one_thread_beside(self.workers):
            loss = descend(self.optimizer, backward, self.settings, self.steps + 1, share_done)
        self.steps += 1
        return loss, batch[:, 1:].size

    def backward(self, batch: Array) -> float:
        """Fill in each parameter's `.grad`. Returns the loss."""
        if self.workers is not None:
            return self.workers.backward(batch, len(batch))
        loss = loss_of(self.lm.model, batch, range(len(batch)))
        loss.backward()
        return loss.item()

    def next_batch(self) -> Array:
        """Its places follow from the seed and the step, so a run can resume anywhere."""
        rng, length = np.random.default_rng([self.settings.seed, self.steps]), self.lm.context
        starts = rng.integers(len(self.text) - length, size=self.settings.batch_size)
        return self.text[starts[:, None] + np.arange(length + 1)]  # (B, N + 1)

    def score(self) -> dict[str, Any]:
        """The loss on the held-out text, and what the model writes after its first token."""
        length = min(self.lm.context, len(self.held_out) - 1)
        starts = np.arange(0, len(self.held_out) - length, length)
        starts = starts[:: -(-len(starts) * length // SCORED)]
        stretches = self.held_out[starts[:, None] + np.arange(length + 1)]
        rows, size = range(len(stretches)), self.settings.batch_size
        with no_grad(), evaluating(self.lm.model):
            groups = [rows[first : first + size] for first in rows[::size]]
            total = sum(len(g) * loss_of(self.lm.model, stretches, g).item() for g in groups)
        prompt = self.lm.decode(self.held_out[:1])
        sample = prompt + self.lm.generate(prompt, SAMPLE, seed=self.settings.seed)
        return {"held_out_loss": total / len(rows), "sample": sample}

    def checkpoint(self) -> Checkpoint:
        return checkpoint_of(self.lm.model, self.lm.tokenizer)
