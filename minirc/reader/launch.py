"""`train`: from files and options to a run, new or resumed."""

import hashlib
import logging
import statistics
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minirc.autograd import random
from minirc.autograd.device import to_device
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.reader.config import RECIPES, ReaderConfig
from minirc.reader.trainer import Trainer, loss_of
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, answered, read_questions, read_vectors
from minirc.squad.downloads import cached
from minirc.squad.examples import hold_out, training_examples
from minirc.training.checkpoints import LATEST, Checkpoint, refusing_damage
from minirc.training.folder import claimed, explaining_memory
from minirc.training.resuming import check_unchanged, restore
from minirc.training.run import Record, Run
from minirc.training.settings import TrainSettings
from minirc.training.sharing import start, usual_count

logger = logging.getLogger(__name__)

Files = dict[str, str | None]
LEAST_WORK = 1e6  # tokens × hidden² in a step, below which a worker costs more than it saves


def train(
    out: PathLike,
    *,
    preset: str | None = None,
    train: PathLike | None = None,
    dev: PathLike | None = None,
    glove: PathLike | None = None,
    resume: bool = False,
    device: str = "cpu",
    **options: Any,
) -> dict[str, float]:
    """Train a reader into the folder `out`, as `minirc train` does. Returns its best scores.

    `options` are the fields of ReaderConfig and TrainSettings. A resumed run keeps its own, apart
    from its length and its workers. Ctrl-C saves the run before it raises KeyboardInterrupt.
    """
    started, folder = time.monotonic(), Path(out)
    to_device(0, device)  # a missing GPU should not wait for the data to load
    given = {"train": train, "dev": dev, "glove": glove}
    files: Files = {name: str(Path(path).absolute()) for name, path in given.items() if path}
    with claimed(folder, resume), explaining_memory(folder, "--batch-size or --hidden"):
        if resume:
            run, trainer = _resumed(folder, preset, files, options, device)
        else:
            run, trainer = _new(folder, preset or "bidaf", files, options, device)
        with _sharing(trainer, device):
            run.finish(started)
    assert run.record.best is not None
    return {name: run.record.best[name] for name in ("step", "exact_match", "f1")}


def _new(
    folder: Path, preset: str, files: Files, options: dict[str, Any], device: str
) -> tuple[Run, Trainer]:
    for_settings = {field.name for field in fields(TrainSettings)}
    options = RECIPES.get(preset, {}) | options
    settings = TrainSettings(**{k: v for k, v in options.items() if k in for_settings})
    config = ReaderConfig.preset(
        preset, **{k: v for k, v in options.items() if k not in for_settings}
    )
    files = {"dev": None, "glove": None} | (files if "train" in files else _downloaded() | files)

    questions, held_out, fingerprint = _read(files)
    examples = training_examples(questions, config.max_context, config.max_question)
    vectors = read_vectors(files["glove"], options.get("word_dim")) if files["glove"] else None
    random.seed(settings.seed)
    reader = WordReader.untrained(config, examples, vectors)
    reader.model.to(device)
    logger.info(f"training on {len(examples):,} questions and scoring on {len(held_out):,}")
    trainer = Trainer(reader, examples, settings, held_out=held_out)
    return Run(folder, trainer, Record(preset, files, fingerprint)), trainer


def _resumed(
    folder: Path, preset: str | None, files: Files, options: dict[str, Any], device: str
) -> tuple[Run, Trainer]:
    path = folder / LATEST
    checkpoint = Checkpoint.load(path)
    with refusing_damage(path):
        reader, saved = WordReader.from_checkpoint(checkpoint), checkpoint.training
        record, settings = Record(**saved["record"]), TrainSettings(**saved["settings"])

    own = {"preset": record.preset} | asdict(reader.config) | asdict(settings)
    check_unchanged(folder, own, {"preset": preset or record.preset} | options)
    settings = replace(settings, workers=options.get("workers", settings.workers))
    if glove := files.get("glove"):
        _check_vectors(glove, reader, record, folder)

    record.files |= files
    questions, held_out, fingerprint = _read(record.files)
    if fingerprint != record.fingerprint:
        raise InputError(
            f"the run in {folder} began on other questions than --train and --dev hold now, or "
            "on a version of minirc that read them less exactly; give it the same files, "
            "or choose another --out"
        )
    examples = training_examples(questions, reader.config.max_context, reader.config.max_question)
    reader.model.to(device)
    with refusing_damage(path):
        trainer = Trainer(reader, examples, settings, saved["steps"], held_out)
        restore(trainer.optimizer, checkpoint)
    run = Run(folder, trainer, record)
    run.resume(options)
    return run, trainer


def _sharing(trainer: Trainer, device: str) -> AbstractContextManager[object]:
    """Give the trainer its workers, for as long as the result is held open."""
    settings, reader = trainer.settings, trainer.reader
    if device != "cpu" and (settings.workers or 1) > 1:
        raise InputError("--workers shares a batch among CPU cores; with a GPU, give --workers 1")
    rows = min(settings.batch_size, len(trainer.examples))
    tokens = statistics.fmean(len(example.passage) for example in trainer.examples)
    paying = int(rows * tokens * reader.config.hidden**2 / LEAST_WORK)
    count = settings.workers or min(usual_count(rows), paying)
    if device == "cpu" and count > 1:
        trained = [p for p in reader.model.parameters() if p.requires_grad]
        first = trainer.next_group(0.0)
        trainer.workers = start(
            partial(loss_of, reader), trained, count, first, len(first.examples)
        )
    return trainer.workers or nullcontext()


def _check_vectors(glove: str, reader: WordReader, record: Record, folder: Path) -> None:
    """A run keeps its vectors in its checkpoint, so --glove can only name the same ones again."""
    if not record.files["glove"]:
        raise InputError(f"the run in {folder} learns its word vectors; leave out --glove")
    mend = "leave out --glove to resume with the run's own, or choose another --out"
    try:
        vectors = read_vectors(glove, reader.config.word_dim)
    except InputError as error:
        raise InputError(f"{error}; {mend}") from error
    table = reader.model.words.weight.data[2:]  # after padding and unknown
    if vectors.words != list(reader.batcher.words.items) or not np.array_equal(
        vectors.matrix, table
    ):
        raise InputError(f"the run in {folder} began on other vectors than {glove} holds; {mend}")


def _downloaded() -> Files:
    files = {name: str(path) for name in ("train", "glove") if (path := cached(name))}
    if "train" not in files:
        raise InputError(
            "there is nothing to train on: give --train FILE, or first run `minirc download squad` "
            "and, for word vectors, `minirc download glove`"
        )
    logger.info("downloaded files: %s", ", ".join(files.values()))
    return dict(files)


def _read(files: Files) -> tuple[list[Question], list[Question], str]:
    """The questions to train on, those to choose the best checkpoint on, and a hash of both."""
    train, dev = str(files["train"]), files["dev"]
    questions = answered(read_questions(train), train)
    if dev:
        held_out = answered(read_questions(dev), dev)
    else:
        questions, held_out = hold_out(questions)
    if not held_out:
        logger.warning("%s has one passage, so the scores are on the training questions", train)
        held_out = questions
    digest = hashlib.sha256()
    for q in [*questions, *held_out]:
        answers = [f"{answer.start} {answer.text}" for answer in q.answers]
        digest.update("\n".join([q.context, q.question, *answers]).encode(errors="replace"))
    return questions, held_out, digest.hexdigest()
