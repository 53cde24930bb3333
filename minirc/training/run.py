"""A training run and its folder: scoring, saving, and stopping so that it can go on later."""

import json
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from minirc.autograd.support import random
from minirc.errors import InputError
from minirc.files import plugins
from minirc.files.writing import write_json, write_text
from minirc.models.checkpoints import BEST, FORMAT, LATEST, Checkpoint, fingerprint
from minirc.training.folder import CONFIG, CURVE, METRICS
from minirc.training.history import read_history
from minirc.training.progress import Interrupted, ProgressBar, deferred_signals
from minirc.training.settings import LENGTHS
from minirc.training.trainer import Trainer

logger = logging.getLogger(__name__)

SAVE_SECONDS = 120
LOG_STEPS = 50

Files = dict[str, str | None]


@dataclass
class Record:
    """What a run remembers besides its weights. It is saved in the latest checkpoint."""

    preset: str
    files: Files  # by their flags, such as "train", "dev" and "glove"
    fingerprint: str  # of the data, so that a run goes on with the same
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last row of the history
    history: list[dict[str, float]] = field(default_factory=list)
    best_fingerprint: str | None = None  # of the weights in the best checkpoint
    best_since: int = 0  # the scores before this step belong to a checkpoint that was deleted
    origin: dict[str, Any] = field(default_factory=dict)  # flags that only its start has used


class Run:
    def __init__(self, folder: Path, trainer: Trainer, record: Record) -> None:
        self.folder, self.trainer, self.record = folder, trainer, record
        self._stop_here = False
        self._loaded: Checkpoint | None = None  # the model as it was saved, until the next step

    @property
    def best(self) -> dict[str, float] | None:
        """The row of the history with the best score, and the latest of those."""
        goal, record = self.trainer.goal, self.record
        scored = [row for row in reversed(record.history) if goal.score in row]
        scored = [row for row in scored if row["step"] >= record.best_since]
        return max(scored, key=lambda row: goal.sign * row[goal.score], default=None)

    @property
    def share_done(self) -> float:
        if self._stop_here:
            return 1.0
        trainer = self.trainer
        return trainer.settings.share_done(trainer.steps, self.record.seconds, trainer.epoch_size)

    @property
    def is_finished(self) -> bool:
        """Whether the last step has been taken, and scored."""
        if self.share_done < 1 or self.record.losses:
            return False
        return self.trainer.goal.score in self.record.history[-1]

    def resume(self, latest: Checkpoint, options: Mapping[str, Any]) -> None:
        """Check the folder of a run that was just loaded, and take any new length in `options`."""
        trainer, saved = self.trainer, self.trainer.settings
        self._loaded = Checkpoint(latest.description, latest.weights)
        self._check_best(self._loaded)
        if options.keys() & LENGTHS:
            length: dict[str, Any] = {name: options.get(name) for name in LENGTHS}
            trainer.settings = replace(saved, **length)
        if self.share_done < 1:
            logger.info("resuming after step %d", trainer.steps)
            return
        # A length that is already past is not saved, in case it was meant as "so many more".
        trainer.settings, self._stop_here = saved, True
        logger.info(
            "resuming after step %d; it is finished unless you raise --epochs, --steps or "
            "--minutes, which count from the run's start",
            trainer.steps,
        )
        if read_history(self.folder) != self.record.history:
            self._report(latest.description)

    def _check_best(self, latest: Checkpoint) -> None:
        """The best checkpoint must be the model that the record has the best score for."""
        path, record, best = self.folder / BEST, self.record, self.best
        if best is None:
            return
        with suppress(InputError):
            if record.best_fingerprint in (fingerprint(Checkpoint.load(path).weights), None):
                return
        if best["step"] == self.trainer.steps:  # the same weights, so whatever befell it is undone
            latest.save(path)
        elif not path.exists():
            logger.warning("%s is gone, so the best model is chosen from this step on", path)
            record.best_since = self.trainer.steps
            self.save(is_best=self.best is not None)
        else:
            raise InputError(
                f"{path} is damaged, or is not this run's model of step {best['step']}; copy it "
                "again, or move it out of the folder to have the best model chosen from this step "
                "on"
            )

    def finish(self, started: float) -> None:
        """Train to the end. `started` is the `time.monotonic()` from which this sitting counts."""
        trainer, record = self.trainer, self.record
        origin = started - record.seconds
        bar = ProgressBar(trainer.time_done(self.share_done), trainer.goal.unit)
        with deferred_signals() as signals, bar:
            saved = self.save()
            while self.share_done < 1:
                if signals:
                    self.save()
                    raise Interrupted(signals[0], trainer.steps)
                loss, count = trainer.step(self.share_done)
                self._loaded = None
                record.seconds = time.monotonic() - origin
                record.losses.append(loss)
                bar.advance(trainer.time_done(self.share_done), loss, count)

                if trainer.steps % LOG_STEPS == 0:
                    self.log()
                if trainer.steps % trainer.settings.eval_every == 0:
                    with bar.lifted():
                        saved = self.score()
                elif time.monotonic() - saved > SAVE_SECONDS:
                    saved = self.save()
            if not self.is_finished:
                with bar.lifted():
                    self.score()

    def log(self) -> None:
        """Add a row to the history, with the mean loss since the last one."""
        record = self.record
        loss = sum(record.losses) / len(record.losses)
        row = {"step": self.trainer.steps, "seconds": round(record.seconds, 1), "loss": loss}
        record.history.append(row | {"lr": self.trainer.optimizer.lr})
        record.losses.clear()

    def score(self) -> float:
        """Add this step's held-out scores to the history, and save. Returns the time."""
        if self.record.losses:
            self.log()
        row = self.record.history[-1]
        self._check_finite()
        try:
            row |= self.trainer.score()
        except Exception:
            self.save()  # the steps since the last checkpoint are not lost
            raise
        logger.info("step %(step)d: loss %(loss).3f, " + self.trainer.goal.summary, row)
        return self.save(is_best=row is self.best)

    def save(self, is_best: bool = False) -> float:
        """Write the latest checkpoint, then the files that follow from it. Returns the time.

        In this order, a resume can make up for whatever a kill prevented.
        """
        self._report(self._save_checkpoints(is_best))
        return time.monotonic()

    def _save_checkpoints(self, is_best: bool) -> dict[str, Any]:
        """Returns the model's description. The copies of its weights are freed by then."""
        trainer, record = self.trainer, self.record
        self._check_finite()
        model = self._loaded or trainer.subject.checkpoint(trainer.subject.base)
        if is_best:
            record.best_fingerprint = fingerprint(model.weights)
        training = {
            "record": asdict(record),
            "settings": asdict(trainer.settings),
            "steps": trainer.steps,
            "random": random.generator.bit_generator.state,
        }
        latest = replace(model, training=training, optimizer=trainer.optimizer.state_dict())
        latest.save(self.folder / LATEST)
        if is_best:
            model.save(self.folder / BEST)
        return model.description

    def _report(self, model: Mapping[str, Any]) -> None:
        """Write the files that are for people."""
        trainer, record = self.trainer, self.record
        config = {"format": FORMAT, "preset": record.preset, "files": record.files}
        config |= {"plugins": list(map(str, plugins.imported))}
        config |= {"origin": record.origin} if record.origin else {}
        config |= {"model": model["config"], "training": asdict(trainer.settings)}
        rows = "".join(json.dumps(row) + "\n" for row in record.history)
        with _only_warning():
            write_json(self.folder / CONFIG, config)
        with _only_warning():
            write_text(self.folder / METRICS, rows)
        if record.history:
            with _only_warning():
                from minirc.training.learning_curve import save_curve  # matplotlib is slow to load

                save_curve(record.history, trainer.goal, record.preset, self.folder / CURVE)

    def _check_finite(self) -> None:
        if not all(np.isfinite(p.data).all() for p in self.trainer.optimizer.parameters):
            raise InputError(
                f"training stopped at step {self.trainer.steps}: a weight is no longer finite. "
                "Earlier checkpoints are kept; try a lower --lr"
            )


@contextmanager
def _only_warning() -> Iterator[None]:
    """For a file that the next save writes anew: a viewer that holds it must not end the run."""
    try:
        yield
    except (InputError, ImportError) as error:
        logger.warning("%s; the checkpoints are saved, and the run goes on", error)
