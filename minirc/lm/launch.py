"""`train`: how a language model's run gets its text and its model. training/launch.py runs it."""

import logging
from dataclasses import asdict
from typing import Any

from minirc import nn
from minirc.errors import InputError
from minirc.files.reading import fitting_in_memory
from minirc.files.writing import PathLike
from minirc.lm import fine_tuning
from minirc.lm.bpe import BPE, END_OF_TEXT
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
from minirc.lm.tokens import Characters
from minirc.lm.trainer import TextTrainer
from minirc.models.fields import names_of, refuse, take
from minirc.nn.slots import positions_for
from minirc.training.launch import Options, Task
from minirc.training.run import Files, Record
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
    known = names_of(Origin, Architecture, TextSettings)
    if strays := options.keys() - known:
        raise TypeError(f"train has no option {min(strays)!r}; it has {', '.join(known)}")
    if str(options.get("feed_forward")).isdecimal():
        options["feed_forward"] = int(options["feed_forward"])
    return TextTask(base).train(out, {"text": text}, options, resume, device)


class TextTask(Task):
    kind, settings = LanguageModel, TextSettings
    smaller = "--batch-size, --context, --dim or --text; with --model, try --lora 8"
    other_data = "a different text from the one in {text}; give the same one as --text"
    path = ""  # of the text

    def recipe(self, options: Options) -> Options:
        if "model" in options:
            why = "--model brings its own layers and tokenizer, so leave out {}"
            if "context" in options:
                why += ". --length sets the number of tokens in a training sequence"
            refuse(options, ["tokenizer", "vocabulary", *names_of(Architecture)], why)
            return {"steps": FINE_TUNING_STEPS} | fine_tuning.recipe(options.get("lora"))
        why = "{} is for fine-tuning; give the model to start from as --model"
        refuse(options, ["lora", "length"], why)
        if options.get("tokenizer") != "bpe":
            why = "{} is the size of a learned tokenizer; add --tokenizer bpe"
            refuse(options, ["vocabulary"], why)
        positions = positions_for(attention := options.get("attention", "standard"), "rotary")
        if positions != "rotary" and "positions" not in options:
            logger.info("--attention %s has no RoPE, so --positions is %s", attention, positions)
        return {"steps": DEFAULT_STEPS, "positions": positions}

    def new(
        self, files: Files, options: Options, settings: Any, device: str
    ) -> tuple[Trainer, Record]:
        if "text" not in files:
            raise InputError("there is nothing to train on: give --text FILE")
        given = take(options, Origin)
        origin, architecture = Origin(**given), Architecture(**options)
        blocks, fingerprint = self.read(files)
        if origin.model is None:
            tokenizer, size = self._new_tokenizer(origin, blocks)
            lm = LanguageModel(nn.GPT(size, **asdict(architecture)), tokenizer)
        else:
            lm, settings = fine_tuning.prepared(
                origin.model, origin.lora, settings, device, self.base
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
        special = [END_OF_TEXT] * any(END_OF_TEXT.encode() in block for block in blocks)
        bpe = BPE.train(texts, origin.vocabulary or DEFAULT_VOCABULARY, special)
        return bpe, len(bpe)

    def options_of(self, subject: LanguageModel) -> Options:
        own = {"tokenizer": "characters"} if isinstance(subject.tokenizer, Characters) else {}
        return asdict(subject.model.options) | own

    def trainer(self, subject: LanguageModel, data: list[bytes], settings: Any) -> TextTrainer:
        with fitting_in_memory(self.path):
            text, held_out = (encoded(subject, part) for part in split(data))
        length = settings.length or subject.context
        if len(held_out) < 2 or len(text) <= length:
            raise InputError(
                f"{self.path} has {len(text) + len(held_out):,} {subject.tokenizer.unit}, too few "
                f"to hold out a tenth and fill a context of {length}; give a longer text, or a "
                f"smaller {'--length' if settings.length else '--context'}"
            )
        return TextTrainer(subject, text, held_out, settings)

    def read(self, files: Files) -> tuple[list[bytes], str]:
        self.path = str(files["text"])
        blocks, fingerprint = read_corpus(self.path)
        if not any(blocks):
            raise InputError(f"{self.path} has 0 characters, too few to train on")
        return blocks, fingerprint
