"""`train`: from a text file and options to a run, new or resumed."""

import hashlib
import logging
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, random
from minirc.autograd.device import to_device
from minirc.errors import InputError
from minirc.files.reading import read_text
from minirc.files.writing import PathLike
from minirc.lm.language_model import LanguageModel
from minirc.lm.settings import DEFAULT_STEPS, Architecture, TextSettings
from minirc.lm.storage import from_checkpoint
from minirc.lm.tokens import tidied
from minirc.lm.trainer import Trainer, loss_of
from minirc.training.checkpoints import LATEST, Checkpoint, refusing_damage
from minirc.training.folder import claimed, explaining_memory
from minirc.training.goal import LEAST_LOSS
from minirc.training.resuming import check_unchanged, restore
from minirc.training.run import Record, Run
from minirc.training.settings import LENGTHS
from minirc.training.sharing import start, usual_count

logger = logging.getLogger(__name__)

HELD_OUT = 0.1  # the last share of the text
LEAST_WORK = 1e7  # tokens × weights in a step, below which a worker costs more than it saves
ROW = 32  # tokens that count as much as one question when a batch is shared out


class TextRecord(Record):
    goal = LEAST_LOSS


def train(
    out: PathLike,
    *,
    text: PathLike | None = None,
    resume: bool = False,
    device: str = "cpu",
    **options: Any,
) -> dict[str, float]:
    """Train a model of characters on the file `text` into the folder `out`, as `minirc lm train`.

    `options` are that command's other flags. Returns the best step and its held-out loss.
    """
    started, folder = time.monotonic(), Path(out)
    to_device(0, device)  # a missing GPU should not wait for the text to load
    known = [field.name for kind in (Architecture, TextSettings) for field in fields(kind)]
    if strays := options.keys() - known:
        raise TypeError(f"train has no option {min(strays)!r}; it has {', '.join(known)}")
    options = {name: value for name, value in options.items() if value is not None}
    file = None if text is None else str(Path(text).absolute())
    with claimed(folder, resume), explaining_memory(folder, "--batch-size, --context or --dim"):
        run, trainer = (_resumed if resume else new_run)(folder, file, options, device)
        with _sharing(trainer, device):
            run.finish(started)
    assert run.record.best is not None
    return {name: run.record.best[name] for name in ("step", "held_out_loss")}


def new_run(folder: Path, file: str | None, options: Any, device: str) -> tuple[Run, Trainer]:
    if file is None:
        raise InputError("there is nothing to train on: give --text FILE")
    if not options.keys() & LENGTHS:
        options = options | {"steps": DEFAULT_STEPS}
    for_model = {field.name for field in fields(Architecture)}
    architecture = Architecture(**{k: v for k, v in options.items() if k in for_model})
    settings = TextSettings(**{k: v for k, v in options.items() if k not in for_model})

    text, fingerprint = _read(file)
    if int(len(text) * HELD_OUT) < 2 or len(text) * (1 - HELD_OUT) <= architecture.context:
        raise InputError(
            f"{file} has {len(text):,} characters, too few to hold out a tenth and fill a context "
            f"of {architecture.context}; give a longer text, or a smaller --context"
        )
    alphabet = "".join(sorted(set(text)))
    random.seed(settings.seed)
    lm = LanguageModel(nn.GPT(len(alphabet), **asdict(architecture)).to(device), alphabet)
    trainer = Trainer(lm, *_split(lm, text), settings)
    logger.info(
        f"training {sum(p.size for p in lm.model.parameters()):,} weights on {len(trainer.text):,} "
        f"characters of {len(alphabet):,} kinds, with {len(trainer.held_out):,} held out"
    )
    return Run(folder, trainer, TextRecord("language model", {"text": file}, fingerprint)), trainer


def _resumed(folder: Path, file: str | None, options: Any, device: str) -> tuple[Run, Trainer]:
    path = folder / LATEST
    checkpoint = Checkpoint.load(path)
    with refusing_damage(path):
        lm, saved = LanguageModel(*from_checkpoint(checkpoint)), checkpoint.training
        record, settings = TextRecord(**saved["record"]), TextSettings(**saved["settings"])
    check_unchanged(folder, asdict(lm.model.options) | asdict(settings), options)
    settings = replace(settings, workers=options.get("workers", settings.workers))

    record.files["text"] = file = file or str(record.files["text"])
    text, fingerprint = _read(file)
    if fingerprint != record.fingerprint:
        raise InputError(
            f"the run in {folder} began on another text than {file} holds; "
            "give the same one as --text, or choose another --out"
        )
    lm.model.to(device)
    with refusing_damage(path):
        trainer = Trainer(lm, *_split(lm, text), settings, saved["steps"])
        restore(trainer.optimizer, checkpoint)
    run = Run(folder, trainer, record)
    run.resume(options)
    return run, trainer


def _read(file: str) -> tuple[str, str]:
    """The text, and a hash of it."""
    text = tidied(read_text(file))
    return text, hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _split(lm: LanguageModel, text: str) -> tuple[Array, Array]:
    ids, held_out = np.array(lm.encode(text), np.int32), int(len(text) * HELD_OUT)
    return ids[:-held_out], ids[-held_out:]


def _sharing(trainer: Trainer, device: str) -> AbstractContextManager[object]:
    """Give the trainer its workers, for as long as the result is held open."""
    settings, model, batch = trainer.settings, trainer.lm.model, trainer.next_batch()
    if device != "cpu" and (settings.workers or 1) > 1:
        raise InputError("--workers shares a batch among CPU cores; with a GPU, give --workers 1")
    paying = int(batch.size * sum(p.size for p in model.parameters()) / LEAST_WORK)
    count = settings.workers or min(usual_count(batch.size // ROW), len(batch), paying)
    if device == "cpu" and count > 1:
        loss = partial(loss_of, model)
        trainer.workers = start(loss, model.parameters(), count, batch, len(batch))
    return trainer.workers or nullcontext()
