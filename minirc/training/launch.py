"""From files and options to a finished run, new or resumed, for any kind of model."""

import time
from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

from minirc.autograd import fast
from minirc.autograd.support import random
from minirc.autograd.support.device import to_device
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models import same_code
from minirc.models.checkpoints import LATEST, Checkpoint, refusing_damage
from minirc.models.fields import flag, take
from minirc.models.trained import TrainedModel
from minirc.training.folder import claimed, explaining_memory
from minirc.training.run import Files, Record, Run
from minirc.training.settings import LENGTHS, MAX_WARMUP, Settings
from minirc.training.sharing import sharing
from minirc.training.trainer import Trainer

Options = dict[str, Any]


class Task(ABC):
    """A kind of model and its data. `base` is where a LoRA run's base model has moved to."""

    kind: ClassVar[type[TrainedModel]]
    settings: ClassVar[type[Settings]]
    smaller: ClassVar[str]  # the flags that make a run need less memory
    other_data: ClassVar[str]  # in a message: what a resumed run began on, if not on its files

    def __init__(self, base: PathLike | None = None) -> None:
        self.base = base

    def train(
        self, out: PathLike, given: dict[str, Any], options: Options, resume: bool, device: str
    ) -> dict[str, float]:
        """Train into the folder `out`, on the files `given`. Returns the best step's scores."""
        started, folder = time.monotonic(), Path(out)
        to_device(0, device)  # a missing GPU should not wait for the data to load
        files: Files = {name: str(Path(path).absolute()) for name, path in given.items() if path}
        options = {name: value for name, value in options.items() if value is not None}
        options |= {"model": str(options["model"])} if "model" in options else {}
        with claimed(folder, resume), explaining_memory(folder, self.smaller), fast():
            run = (self.resumed_run if resume else self.new_run)(folder, files, options, device)
            if not run.is_finished:
                run.trainer.rehearse()
                with sharing(run.trainer, device):
                    run.finish(started)
        assert run.best is not None
        return {name: run.best[name] for name in ("step", *sorted(run.trainer.goal.curves))}

    def new_run(self, folder: Path, files: Files, options: Options, device: str) -> Run:
        if self.base is not None and "model" not in options:
            raise InputError("--base goes with --resume, or with a LoRA run as --model")
        unwanted = LENGTHS if options.keys() & LENGTHS else ()
        recipe = self.recipe(options) | {"max_warmup": 1.0 if "warmup" in options else MAX_WARMUP}
        options = {name: value for name, value in recipe.items() if name not in unwanted} | options
        settings = self.settings(**take(options, self.settings))
        random.seed(settings.seed)
        return Run(folder, *self.new(files, options, settings, device))

    def resumed_run(self, folder: Path, files: Files, options: Options, device: str) -> Run:
        """A run keeps its own options, apart from its length and its workers."""
        path = folder / LATEST
        checkpoint = Checkpoint.load(path)
        with refusing_damage(path):
            subject, saved = self.kind.from_checkpoint(checkpoint, self.base), checkpoint.training
            same_code.check_resuming(checkpoint.description, subject)
            record, settings = Record(**saved["record"]), self.settings(**saved["settings"])
        own = self.options_of(subject) | {"preset": record.preset} | record.origin
        own |= asdict(settings)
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
        run.resume(checkpoint, options)
        return run

    # What each kind of model supplies

    @abstractmethod
    def recipe(self, options: Options) -> Options:
        """The defaults of a new run with these options. Refuses options that do not go together."""

    @abstractmethod
    def read(self, files: Files) -> tuple[Any, str]:
        """The data, and a hash of it."""

    @abstractmethod
    def new(
        self, files: Files, options: Options, settings: Settings, device: str
    ) -> tuple[Trainer, Record]:
        """The trainer of an untrained model with these options, and its run's empty record."""

    @abstractmethod
    def trainer(self, subject: Any, data: Any, settings: Settings) -> Trainer: ...

    def options_of(self, subject: Any) -> Options:
        """Those that a resumed run's model was built with."""
        return subject.description()["config"]

    def check_files(self, subject: Any, old: Files, new: Files, folder: Path) -> None:  # noqa: B027
        """Refuse a file that a resumed run is given and cannot use, apart from its data."""
