"""Training a language model: at every position in a sequence, predict the next token.

training/trainer.py takes the steps. B: batch, N: tokens in a sequence.
"""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, no_grad
from minirc.lm.language_model import LanguageModel
from minirc.lm.sampling import Sampling, continuation
from minirc.lm.settings import TextSettings
from minirc.lm.tokens import Characters
from minirc.models.same_code import restored
from minirc.nn.module import evaluating
from minirc.training.trainer import Goal, Trainer

SCORED = 32_768  # held-out tokens at most
SCORING_WORK = 4 * 10**11  # tokens × weights at most, so that a large model is scored on fewer
SAMPLE = 160  # characters, or a third as many tokens
MOST_WEIGHTS = 5e7  # above this, a worker's copy of the model costs too much memory
FEWEST_TOKENS = 256  # for a worker; with fewer, it mostly waits for Python
LEAST_WORK = 1e7  # tokens × weights in a step, below which a worker costs more than it saves


def loss_of(model: nn.GPT, stretches: Array, rows: range) -> Tensor:
    """The mean loss of some rows of (B, N + 1). The targets are the inputs, moved on by one."""
    ids = stretches[rows].astype(np.intp)  # a corpus keeps its ids in as few bytes as it can
    return nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:])


class TextTrainer(Trainer):
    """`text` and `held_out` are token ids."""

    settings: TextSettings
    goal = Goal(
        score="held_out_loss",
        sign=-1,
        summary="held-out loss %(held_out_loss).3f\n%(sample)s\n",
        unit="tokens",
        curves={"held_out_loss": "held out"},
    )

    def __init__(
        self, lm: LanguageModel, text: Array, held_out: Array, settings: TextSettings
    ) -> None:
        self.lm, self.text, self.held_out = lm, text, held_out
        self.length = lm.length = settings.length or lm.context
        self.weights = sum(p.size for p in lm.model.parameters())
        super().__init__(lm, partial(loss_of, lm.model), len(text) // self.length, settings)

    def next_batch(self, share_done: float) -> Array:
        rng = np.random.default_rng([self.settings.seed, self.steps])
        starts = rng.integers(len(self.text) - self.length, size=self.settings.batch_size)
        return self.text[starts[:, None] + np.arange(self.length + 1)]  # (B, N + 1)

    def size(self, batch: Array) -> int:
        return batch[:, 1:].size

    def most_workers(self) -> int:
        batch = self.next_batch(0.0)
        work = int(batch.size * self.weights / LEAST_WORK) if self.weights < MOST_WEIGHTS else 1
        return min(len(batch), batch.size // FEWEST_TOKENS, work)

    def held_out_loss(self) -> float:
        """On stretches that are spread evenly over the held-out text."""
        length, most = min(self.length, len(self.held_out) - 1), SCORING_WORK // self.weights
        starts = np.arange(0, len(self.held_out) - length, length)
        starts = starts[:: -(-len(starts) * length // min(SCORED, max(most, 2048)))]
        stretches = self.held_out[starts[:, None] + np.arange(length + 1)]
        rows, size = range(len(stretches)), self.settings.batch_size
        with no_grad(), evaluating(self.model):
            groups = [rows[first : first + size] for first in rows[::size]]
            return sum(len(g) * self.loss(stretches, g).item() for g in groups) / len(rows)

    def sample(self, count: int) -> str:
        """What the model writes after the first held-out token."""
        prompt, sampling = self.held_out[:1].tolist(), Sampling(seed=self.settings.seed)
        with evaluating(self.model):
            written = islice(continuation(self.lm.model, prompt, sampling), count)
            return self.lm.decode([*prompt, *written])

    def score(self) -> dict[str, Any]:
        count = SAMPLE if isinstance(self.lm.tokenizer, Characters) else SAMPLE // 3
        return {"held_out_loss": self.held_out_loss(), "sample": self.sample(count)}

    def rehearse(self) -> None:
        super().rehearse()
        with restored(self.model):
            self.sample(2)  # only writing uses a part's cache
