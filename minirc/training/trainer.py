"""One step of training, for any model: a batch, its loss, the gradients, and the optimizer's move.

reader/trainer.py and lm/trainer.py supply the batches and the loss. run.py does the saving.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from minirc import optim
from minirc.errors import InputError
from minirc.models.trained import TrainedModel
from minirc.optim.groups import Group
from minirc.training.settings import Settings
from minirc.training.workers import Loss, Workers, losses_of, one_thread_beside


@dataclass(frozen=True)
class Goal:
    """The held-out score by which a run chooses its best checkpoint."""

    score: str  # its key in what `Trainer.score` returns
    sign: int  # 1 if more is better, and -1 if less is
    summary: str  # how the scores are reported, as a %-format
    unit: str  # what a step counts, for the progress bar
    curves: dict[str, str]  # the scores in the learning curve, each with its label
    axis: str | None = None  # the label of their axis, if they are percentages and not losses


class Trainer(ABC):
    """Trains `subject` in place, one `step()` at a time. `epoch_size` counts its examples."""

    goal: ClassVar[Goal]

    def __init__(
        self, subject: TrainedModel, loss: Loss, epoch_size: int, settings: Settings
    ) -> None:
        model = subject.model.train()
        self.subject, self.model, self.loss = subject, model, loss
        self.epoch_size, self.settings = epoch_size, settings
        self.optimizer: optim.Optimizer = (
            optim.Muon(model, settings.lr, settings.muon_lr, settings.weight_decay)
            if settings.muon_lr
            else optim.AdamW(self.groups(), settings.lr, weight_decay=settings.weight_decay)
        )
        self.steps = 0
        self._loading = 0.0  # the share of the run's minutes that went by before it trained
        self.workers: Workers | None = None  # other processes that take a part of each batch

    def groups(self) -> list[Group]:
        """AdamW's parameter groups. The first has the run's learning rate."""
        return [{"params": self.model.parameters()}]

    def step(self, share_done: float = 0.0) -> tuple[float, int]:
        """Learn from the next batch. Returns its loss and its size."""
        batch, optimizer, settings = self.next_batch(share_done), self.optimizer, self.settings
        with one_thread_beside(self.workers):
            optimizer.zero_grad()
            with np.errstate(all="ignore"):  # the check below says it better than NumPy's warnings
                loss = self.backward(batch)
                norm = optim.clip_grad_norm(optimizer.parameters, settings.clip)
            if not math.isfinite(loss + norm):
                raise InputError(
                    f"training stopped at step {self.steps + 1}: the loss is {loss:g} and the "
                    f"gradient's norm {norm:g}. Earlier checkpoints are kept; try a lower --lr"
                )
            cooldown = optim.cooldown_schedule(share_done, settings.cooldown)
            optimizer.lr = self.warmup(share_done) * cooldown * settings.lr
            optimizer.step()
        self.steps += 1
        return loss, self.size(batch)

    def warmup(self, share_done: float) -> float:
        """A factor on the learning rate. It rises to 1 by the step or by the share, if sooner."""
        settings = self.settings
        if settings.minutes is not None and self.steps <= 1:
            self._loading = share_done
        by_share = (share_done - self._loading) / (settings.max_warmup or math.inf)
        return min(1, max((self.steps + 1) / (settings.warmup + 1), by_share))

    def backward(self, batch: Any) -> float:
        """Fill in each parameter's `.grad`. Returns the loss."""
        if self.workers is not None:
            return self.workers.backward(batch, len(batch))
        total = 0.0
        for loss in losses_of(self.loss, batch, range(len(batch)), len(batch)):
            loss.backward()
            total += loss.item()
        return total

    def time_done(self, share_done: float) -> float:
        """The share of the run's time that this share of its steps takes, for the progress bar."""
        return share_done

    def rehearse(self) -> None:
        """Whatever could refuse the run after some steps must do so here, before the first."""
        self.subject.check_described()

    def size(self, batch: Any) -> int:
        """How many of the goal's units the batch holds."""
        return len(batch)

    @abstractmethod
    def next_batch(self, share_done: float) -> Any:
        """It must follow from the seed and the step, so that a run can resume anywhere."""

    @abstractmethod
    def most_workers(self) -> int:
        """With more processes than this, sharing a batch would cost more time than it saves."""

    @abstractmethod
    def score(self) -> dict[str, Any]:
        """The scores on the held-out data."""
