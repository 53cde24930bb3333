"""`train`: how a language model's run gets its text and its model. training/launch.py runs it."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from minirc import nn
from minirc.errors import InputError
from minirc.files.reading import fitting_in_memory
from minirc.files.writing import PathLike
from minirc.lm import fine_tuning
from minirc.lm.bpe import BPE
from minirc.lm.corpus import alphabet_of, encoded, read_corpus, split
from minirc.lm.language_model import LanguageModel
from minirc.lm.settings import (
    DEFAULT_STEPS,
    DEFAULT_VOCABULARY,
    FINE_TUNING_STEPS,
    Architecture,
    Origin,
    TextSettings,
)
from minirc.lm.storage import Base, from_checkpoint, published
from minirc.lm.tokens import Characters
from minirc.lm.trainer import TextTrainer
from minirc.models.checkpoints import Checkpoint
from minirc.training.fields import flag
from minirc.training.launch import Options, Task
from minirc.training.run import Files, Record
from minirc.training.settings import LENGTHS
from minirc.training.trainer import Trainer

logger = logging.getLogger(__name__)


def train(
    out: PathLike,
    *,
    text: PathLike | None = None,
    resume: bool = False,
    device: str = "cpu",
    base: PathLike | None = None,
    **options: Any,
) -> dict[str, float]:
    """Train a language model on the file `text` into the folder `out`, as `minirc lm train` does.

    `options` are that command's other flags. Returns the best step and its held-out loss.
    """
    known = [*_names(Origin), *_names(Architecture), *_names(TextSettings)]
    if strays := options.keys() - known:
        raise TypeError(f"train has no option {min(strays)!r}; it has {', '.join(known)}")
    options = {name: value for name, value in options.items() if value is not None}
    if "model" in options:
        options["model"] = str(options["model"])
    if not resume:
        _check_together(options, base)
        steps = FINE_TUNING_STEPS if "model" in options else DEFAULT_STEPS
        options = ({} if options.keys() & LENGTHS else {"steps": steps}) | options
        options = (fine_tuning.recipe(options.get("lora")) if "model" in options else {}) | options
    best = TextTask(base).train(out, {"text": text}, options, resume, device)
    return {name: best[name] for name in ("step", "held_out_loss")}


def _check_together(options: Options, base: PathLike | None) -> None:
    """No flag may be given that would do nothing."""

    def refuse(names: Iterable[str], why: str) -> None:
        if given := [flag(name) for name in names if name in options]:
            raise InputError(why.format(", ".join(given)))

    if base is not None:
        raise InputError("--base goes with --resume; give the model to start from as --model")
    if "model" in options:
        why = "--model brings its own layers and tokenizer, so leave out {}"
        why += ". --length sets the number of tokens in a training sequence" * (
            "context" in options
        )
        refuse(["tokenizer", "vocabulary", *_names(Architecture)], why)
    else:
        refuse(["lora", "length"], "{} is for fine-tuning; give the model to start from as --model")
    if options.get("tokenizer") != "bpe":
        refuse(["vocabulary"], "{} is the size of a learned tokenizer; add --tokenizer bpe")


def _names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


class TextTask(Task):
    settings = TextSettings
    smaller = "--batch-size, --context, --dim or --text; with --model, try --lora 8"
    other_data = "a different text from the one in {text}; give the same one as --text"

    def __init__(self, moved_base: PathLike | None = None) -> None:
        self.moved_base = moved_base
        self.base: Base | None = None
        self.path = ""  # of the text

    def new(
        self, files: Files, options: Options, settings: Any, device: str
    ) -> tuple[Trainer, Record]:
        if "text" not in files:
            raise InputError("there is nothing to train on: give --text FILE")
        given = {name: options.pop(name) for name in _names(Origin) if name in options}
        origin, architecture = Origin(**given), Architecture(**options)
        blocks, fingerprint = self.read(files)
        if origin.model is None:
            tokenizer, size = self._new_tokenizer(origin, blocks)
            lm = LanguageModel(nn.GPT(size, **asdict(architecture)), tokenizer)
        else:
            lm, self.base, settings = fine_tuning.prepared(
                origin.model, origin.lora, settings, device
            )
        lm.model.to(device)
        trainer = self.trainer(lm, blocks, settings)
        trained = sum(p.size for p in lm.model.parameters() if p.requires_grad)
        logger.info(
            f"training {trained:,} weights on {len(trainer.text):,} {lm.tokenizer.unit} of "
            f"{len(lm.tokenizer):,} kinds, with {len(trainer.held_out):,} held out"
        )
        if origin.model is not None:
            logger.info("before fine-tuning: held-out loss %.3f", trainer.held_out_loss())
        return trainer, Record("language model", files, fingerprint, origin=given)

    def _new_tokenizer(self, origin: Origin, blocks: list[bytes]) -> tuple[str | BPE, int]:
        if origin.tokenizer == "characters":
            return (alphabet := alphabet_of(blocks)), len(alphabet)
        texts = (block.decode() for block in split(blocks)[0])  # the held-out text stays unseen
        bpe = BPE.train(texts, origin.vocabulary or DEFAULT_VOCABULARY)
        return bpe, len(bpe)

    def load(self, checkpoint: Checkpoint) -> tuple[LanguageModel, Options]:
        lm = LanguageModel(*from_checkpoint(checkpoint, self.moved_base))
        if base := checkpoint.description.get("base"):
            moved = self.moved_base and published(self.moved_base)
            name = moved.absolute() if isinstance(moved, Path) else moved or base["name"]
            self.base = Base(str(name), base["fingerprint"])
        own = {"tokenizer": "characters"} if isinstance(lm.tokenizer, Characters) else {}
        return lm, asdict(lm.model.options) | own

    def trainer(self, subject: LanguageModel, data: list[bytes], settings: Any) -> TextTrainer:
        with fitting_in_memory(self.path):
            text, held_out = (encoded(subject, part) for part in split(data))
        length, name = (
            settings.length or subject.context,
            "length" if settings.length else "context",
        )
        if len(held_out) < 2 or len(text) <= length:
            raise InputError(
                f"{self.path} has {len(text) + len(held_out):,} {subject.tokenizer.unit}, too few "
                f"to hold out a tenth and fill a context of {length}; give a longer text, or a "
                f"smaller {flag(name)}"
            )
        return TextTrainer(subject, text, held_out, settings, self.base)

    def read(self, files: Files) -> tuple[list[bytes], str]:
        self.path = str(files["text"])
        blocks, fingerprint = read_corpus(self.path)
        if not any(blocks):
            raise InputError(f"{self.path} has 0 characters, too few to train on")
        return blocks, fingerprint
