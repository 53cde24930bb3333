"""From files and options to a finished run, new or resumed, for any kind of model."""

import time
from abc import ABC, abstractmethod
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from minirc.autograd import fast
from minirc.autograd.support import random
from minirc.autograd.support.device import to_device
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models.checkpoints import LATEST, Checkpoint, refusing_damage
from minirc.training.fields import flag
from minirc.training.folder import claimed, explaining_memory
from minirc.training.run import Files, Record, Run
from minirc.training.settings import LENGTHS, TrainSettings
from minirc.training.sharing import sharing
from minirc.training.trainer import Trainer

Options = dict[str, Any]


class Task(ABC):
    """A kind of model and its data. A *subject* is such a model, with its Module in `.model`."""

    settings: ClassVar[type[TrainSettings]]
    smaller: ClassVar[str]  # the flags that make a run need less memory
    other_data: ClassVar[str]  # in a message: what a resumed run began on, if not on its files

    def train(
        self, out: PathLike, given: dict[str, Any], options: Options, resume: bool, device: str
    ) -> dict[str, float]:
        """Train into the folder `out`, on the files `given`. Returns the history's best row."""
        started, folder = time.monotonic(), Path(out)
        to_device(0, device)  # a missing GPU should not wait for the data to load
        files: Files = {name: str(Path(path).absolute()) for name, path in given.items() if path}
        with claimed(folder, resume), explaining_memory(folder, self.smaller), fast():
            run = (self.resumed_run if resume else self.new_run)(folder, files, options, device)
            with sharing(run.trainer, device):
                run.finish(started)
        assert run.best is not None
        return run.best

    def new_run(self, folder: Path, files: Files, options: Options, device: str) -> Run:
        names = {field.name for field in fields(self.settings)}
        settings = self.settings(**{k: v for k, v in options.items() if k in names})
        random.seed(settings.seed)
        for_model = {k: v for k, v in options.items() if k not in names}
        return Run(folder, *self.new(files, for_model, settings, device))

    def resumed_run(self, folder: Path, files: Files, options: Options, device: str) -> Run:
        """A run keeps its own options, apart from its length and its workers."""
        path = folder / LATEST
        checkpoint = Checkpoint.load(path)
        with refusing_damage(path):
            (subject, own), saved = self.load(checkpoint), checkpoint.training
            record, settings = Record(**saved["record"]), self.settings(**saved["settings"])
        own |= {"preset": record.preset} | record.origin | asdict(settings)
        for name, value in options.items():
            if name not in (*LENGTHS, "workers") and value != own.get(name):
                has = f"no {flag(name)}" if own.get(name) is None else f"{flag(name)} {own[name]}"
                raise InputError(
                    f"the run in {folder} has {has}, not {value}; "
                    "leave the flag out to resume it, or choose another --out"
                )
        settings = replace(settings, workers=options.get("workers", settings.workers))

        self.check_files(subject, record.files, files, folder)
        record.files |= files
        data, fingerprint = self.read(record.files)
        if fingerprint != record.fingerprint:
            raise InputError(
                f"the run in {folder} began on {self.other_data.format(**record.files)}, "
                "or choose another --out"
            )
        subject.model.to(device)
        trainer = self.trainer(subject, data, settings)
        with refusing_damage(path):
            trainer.steps = saved["steps"]
            trainer.optimizer.load_state_dict(checkpoint.optimizer)
            random.generator.bit_generator.state = saved["random"]
        run = Run(folder, trainer, record)
        run.resume(options)
        return run

    # What each kind of model supplies

    @abstractmethod
    def read(self, files: Files) -> tuple[Any, str]:
        """The data, and a hash of it."""

    @abstractmethod
    def new(
        self, files: Files, options: Options, settings: TrainSettings, device: str
    ) -> tuple[Trainer, Record]:
        """The trainer of an untrained model with these options, and its run's empty record."""

    @abstractmethod
    def load(self, checkpoint: Checkpoint) -> tuple[Any, Options]:
        """The subject in a checkpoint, and the options that it was built with."""

    @abstractmethod
    def trainer(self, subject: Any, data: Any, settings: TrainSettings) -> Trainer: ...

    def check_files(self, subject: Any, old: Files, new: Files, folder: Path) -> None:  # noqa: B027
        """Refuse a file that a resumed run is given and cannot use, apart from its data."""
