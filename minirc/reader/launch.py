"""`train`: how a reader's run gets its questions and its model. training/launch.py runs it."""

import hashlib
import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models.checkpoints import find_checkpoint
from minirc.models.fields import names_of, refuse
from minirc.reader.base import Reader
from minirc.reader.config import RECIPES, ReaderConfig, TrainSettings
from minirc.reader.pretrained import fine_tuning
from minirc.reader.pretrained.bert_reader import ENCODER, PretrainedReader
from minirc.reader.trainer import ReaderTrainer
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, answered, read_questions, read_vectors
from minirc.squad.downloads import cached
from minirc.squad.examples import hold_out, training_examples
from minirc.training.launch import Options, Task
from minirc.training.run import Files, Record
from minirc.training.settings import LENGTHS
from minirc.training.trainer import Trainer

logger = logging.getLogger(__name__)

FEWEST_STEPS = 100  # of fine-tuning, by default, however small the file

Split = tuple[list[Question], list[Question]]


def train(
    out: PathLike,
    *,
    preset: str | None = None,
    model: PathLike | None = None,
    train: PathLike | None = None,
    dev: PathLike | None = None,
    glove: PathLike | None = None,
    resume: bool = False,
    device: str = "cpu",
    base: PathLike | None = None,
    **options: Any,
) -> dict[str, float]:
    """Train a reader into the folder `out`, as `minirc train` does. Returns its best scores.

    `model` is a pretrained encoder to fine-tune, in place of a `preset` that is trained from
    scratch. `options` are the fields of ReaderConfig and TrainSettings. A resumed run keeps its
    own, apart from its length and its workers. Ctrl-C saves the run before it raises
    KeyboardInterrupt.
    """
    if strays := options.keys() - names_of(ReaderConfig, TrainSettings):
        raise TypeError(f"train has no option {min(strays)!r}")
    if model is not None and glove is not None:
        raise InputError("--model brings its own layers and word vectors, so leave out --glove")
    files = {"train": train, "dev": dev, "glove": glove}
    options |= {"preset": preset, "model": model}
    return ReadingTask(base).train(out, files, options, resume, device)


class ReadingTask(Task):
    kind, settings = Reader, TrainSettings
    smaller = "--batch-size, --hidden or --model"
    other_data = (
        "different questions from those now in --train and --dev, or on a version of minirc that "
        "read them differently; give it the same files"
    )

    def recipe(self, options: Options) -> Options:
        if "model" in options:
            why = "--model brings its own layers and word vectors, so leave out {}"
            refuse(options, ["preset", *names_of(ReaderConfig)], why)
            if options.get("muon_lr"):
                refuse(options, ["lr_boost"], "Muon has two learning rates already; leave out {}")
                return fine_tuning.RECIPE | {"lr_boost": 1.0}
            return fine_tuning.RECIPE
        refuse(options, ["freeze", "lr_boost"], "only a pretrained --model takes {}")
        return {"preset": "bidaf"} | RECIPES.get(options.get("preset", ""), {})

    def new(
        self, files: Files, options: Options, settings: Any, device: str
    ) -> tuple[Trainer, Record]:
        files = {"dev": None, "glove": None} | (
            files if "train" in files else _downloaded() | files
        )
        if "model" in options:
            return self._fine_tuning(files | {"glove": None}, options["model"], settings, device)
        preset = options.pop("preset")
        config = ReaderConfig.preset(preset, **options)
        (questions, held_out), fingerprint = self.read(files)
        examples = training_examples(questions, config.max_context, config.max_question)
        vectors = read_vectors(files["glove"], options.get("word_dim")) if files["glove"] else None
        reader = WordReader.untrained(config, examples, vectors)
        reader.model.to(device)
        logger.info(f"training on {len(examples):,} questions and scoring on {len(held_out):,}")
        trainer = ReaderTrainer(reader, examples, settings, held_out)
        return trainer, Record(preset, files, fingerprint)

    def _fine_tuning(
        self, files: Files, source: str, settings: TrainSettings, device: str
    ) -> tuple[Trainer, Record]:
        if not (self.base or find_checkpoint(source)):
            Reader.check_published(source)
            reader: Reader = fine_tuning.new_reader(source)
        elif not isinstance(reader := Reader.load(source, base=self.base), PretrainedReader):
            raise InputError(
                f"{source} is a reader that was trained from a preset, and --model takes a BERT "
                f"or a DistilBERT, such as {ENCODER}. To train a run for longer, use --resume"
            )
        (questions, held_out), fingerprint = self.read(files)
        reader.model.to(device)
        if all(getattr(settings, name) is None for name in LENGTHS):
            steps = fine_tuning.EPOCHS * math.ceil(len(questions) / settings.batch_size)
            settings = (
                replace(settings, steps=FEWEST_STEPS)
                if steps < FEWEST_STEPS
                else replace(settings, epochs=fine_tuning.EPOCHS)
            )
        trainer = self.trainer(reader, (questions, held_out), settings)
        logger.info(
            f"fine-tuning {source} on {trainer.epoch_size:,} questions and scoring on "
            f"{len(held_out):,}"
        )
        return trainer, Record("fine-tuned", files, fingerprint, origin={"model": source})

    def trainer(self, subject: Any, data: Split, settings: Any) -> Trainer:
        if isinstance(subject, PretrainedReader):
            return fine_tuning.FineTuner(subject, data[0], settings, data[1])
        (questions, held_out), config = data, subject.config
        examples = training_examples(questions, config.max_context, config.max_question)
        return ReaderTrainer(subject, examples, settings, held_out)

    def read(self, files: Files) -> tuple[Split, str]:
        """The questions to train on, those to choose the best checkpoint on, and their hash."""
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
        return (questions, held_out), digest.hexdigest()

    def check_files(self, subject: WordReader, old: Files, new: Files, folder: Path) -> None:
        """A run keeps its vectors in its checkpoint, so --glove can only name the same ones."""
        if not (glove := new.get("glove")):
            return
        if not old["glove"]:
            raise InputError(f"the run in {folder} learns its word vectors; leave out --glove")
        fix = "leave out --glove to resume with the run's own, or choose another --out"
        try:
            vectors = read_vectors(glove, subject.config.word_dim)
        except InputError as error:
            raise InputError(f"{error}; {fix}") from error
        table = subject.model.words.weight.data[2:]  # after padding and unknown
        if vectors.words != list(subject.batcher.words.items) or not np.array_equal(
            vectors.matrix, table
        ):
            raise InputError(
                f"the run in {folder} began on different vectors from those in {glove}; {fix}"
            )


def _downloaded() -> Files:
    files = {name: str(path) for name in ("train", "glove") if (path := cached(name))}
    if "train" not in files:
        raise InputError(
            "there is nothing to train on: give --train FILE, or first run `minirc download squad` "
            "and, for word vectors, `minirc download glove`"
        )
    logger.info("downloaded files: %s", ", ".join(files.values()))
    return dict(files)
