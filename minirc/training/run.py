"""A training run and its folder: scoring, saving, and stopping so that it can go on later."""

import json
import logging
import time
from collections.abc import Sized
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from minirc.autograd import random
from minirc.errors import InputError
from minirc.files.writing import write_json, write_text
from minirc.optim import Optimizer
from minirc.training.checkpoints import BEST, FORMAT, LATEST, Checkpoint
from minirc.training.progress import Interrupted, ProgressBar, deferred_signals
from minirc.training.settings import TrainSettings

logger = logging.getLogger(__name__)

CONFIG, METRICS, CURVE = "config.json", "metrics.jsonl", "learning-curve.png"
SAVE_SECONDS = 120
LOG_STEPS = 50


@dataclass
class Record:
    """What a run remembers besides its weights. It is saved in the latest checkpoint."""

    preset: str
    files: dict[str, str | None]  # "train", "dev" and "glove"
    fingerprint: str  # of the questions, so that a run goes on with the same ones
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last row of the history
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def best(self) -> dict[str, float] | None:
        """The row with the highest F1, and the latest of those."""
        scored = [row for row in reversed(self.history) if "f1" in row]
        return max(scored, key=lambda row: row["f1"], default=None)


class Learner(Protocol):
    """What a run needs of the code that trains a model."""

    steps: int
    settings: TrainSettings

    @property
    def optimizer(self) -> Optimizer: ...
    @property
    def examples(self) -> Sized: ...
    def step(self, share_done: float) -> tuple[float, int]: ...
    def score(self) -> dict[str, float]: ...
    def checkpoint(self) -> Checkpoint: ...


class Run:
    def __init__(self, folder: Path, trainer: Learner, record: Record) -> None:
        self.folder, self.trainer, self.record = folder, trainer, record

    @property
    def share_done(self) -> float:
        trainer = self.trainer
        return trainer.settings.share_done(
            trainer.steps, self.record.seconds, len(trainer.examples)
        )

    def finish(self, started: float) -> None:
        """Train to the end. `started` is the `time.monotonic()` from which this sitting counts."""
        trainer, record = self.trainer, self.record
        origin = started - record.seconds
        with deferred_signals() as signals, ProgressBar(self.share_done) as bar:
            saved = self.save()
            while self.share_done < 1:
                if signals:
                    self.save()
                    raise Interrupted(signals[0], trainer.steps)
                loss, questions = trainer.step(self.share_done)
                record.seconds = time.monotonic() - origin
                record.losses.append(loss)
                bar.advance(self.share_done, loss, questions)

                scoring = trainer.steps % trainer.settings.eval_every == 0 or self.share_done >= 1
                if scoring or trainer.steps % LOG_STEPS == 0:
                    self.log()
                if scoring:
                    with bar.lifted():
                        self.score()
                if scoring or time.monotonic() - saved > SAVE_SECONDS:
                    saved = self.save()

    def log(self) -> None:
        """Add a row to the history, with the mean loss since the last one."""
        record = self.record
        loss = sum(record.losses) / len(record.losses)
        row = {"step": self.trainer.steps, "seconds": round(record.seconds, 1), "loss": loss}
        record.history.append(row | {"lr": self.trainer.optimizer.lr})
        record.losses.clear()

    def score(self) -> None:
        """Add the held-out scores to the last row, and keep the model if it is the best yet."""
        row = self.record.history[-1]
        self._check_finite()
        row |= self.trainer.score()
        logger.info(
            "step %(step)d: loss %(loss).3f, held-out F1 %(f1).1f, exact match %(exact_match).1f",
            row,
        )
        if row is self.record.best:
            self.trainer.checkpoint().save(self.folder / BEST)

    def save(self) -> float:
        """Write the latest checkpoint, then the files that follow from it. Returns the time."""
        from minirc.files.pictures import save_figure  # matplotlib loads only if something trains
        from minirc.training.learning_curve import learning_curve

        trainer, record = self.trainer, self.record
        self._check_finite()
        training: dict[str, Any] = {
            "record": asdict(record),
            "settings": asdict(trainer.settings),
            "steps": trainer.steps,
            "random": random.generator.bit_generator.state,
        }
        checkpoint = trainer.checkpoint()
        checkpoint.training, checkpoint.optimizer = training, trainer.optimizer.state_dict()
        checkpoint.save(self.folder / LATEST)

        config = {"format": FORMAT, "preset": record.preset, "files": record.files}
        config |= {"model": checkpoint.description["config"], "training": training["settings"]}
        write_json(self.folder / CONFIG, config)
        write_text(self.folder / METRICS, "".join(json.dumps(row) + "\n" for row in record.history))
        if record.history:
            save_figure(learning_curve(record.history, record.preset), self.folder / CURVE)
        return time.monotonic()

    def _check_finite(self) -> None:
        if not all(np.isfinite(p.data).all() for p in self.trainer.optimizer.parameters):
            raise InputError(
                f"training stopped at step {self.trainer.steps}: a weight is no longer finite. "
                "Earlier checkpoints are kept; try a lower --lr"
            )
