"""What a reader and a language model have in common: one way to open them, and one to save them."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar, Self

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.hub import is_published
from minirc.files.writing import PathLike
from minirc.models import huggingface, same_code
from minirc.models.base_model import NO_BASE, Base
from minirc.models.checkpoints import BEST, LATEST, Checkpoint, find_checkpoint, refusing_damage
from minirc.nn.module import blank_weights

logger = logging.getLogger(__name__)

KINDS: dict[str | None, type[TrainedModel]] = {}  # each class, by the "kind" in its checkpoints


class TrainedModel(same_code.Subject):
    """A Module, with all that it takes to give it a text."""

    name: str  # on its pages
    base: Base | None = None  # the published model under its LoRA adapters

    kind: ClassVar[str | None]
    published_kind: ClassVar[str | None] = None  # if it can be only one
    packaged: ClassVar[str]  # the file of the small one that ships with minirc
    # For messages
    noun = "model"
    trained_by = "`minirc train` or `minirc lm train`"
    for_others = "import its class first"
    published_example = "openai-community/gpt2"
    how_to_store = "To keep a model that was changed by hand, use minirc.save(model, path)"

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def load(
        cls, source: PathLike | None = None, device: str = "cpu", base: PathLike | None = None
    ) -> Self:
        """Open a run folder (its best checkpoint), a checkpoint, or a published model.

        A published model is a folder, or Hugging Face's owner/name. None is the small model that
        ships with minirc. `base` is where a LoRA run's base model is now, if it has moved.
        """
        if isinstance(source, list | tuple):
            raise InputError("load opens one model; minirc.reader.Ensemble.load takes a list")
        if source is None:
            with resources.as_file(resources.files("minirc_data") / cls.packaged) as packaged:
                opened = cls.load(packaged, device, base)
            opened.name = f"the packaged {cls.noun}"
            return opened
        if file := find_checkpoint(source):
            checkpoint = Checkpoint.load(file)
            if checkpoint.training.get("steps") == 0:
                logger.warning("%s was saved before its run's first step", file)
            with refusing_damage(file):
                opened = cls.from_checkpoint(checkpoint, base)
        else:
            cls.check_published(source)
            if base is not None:
                huggingface.kind_of(source)  # which refuses peft's adapters
                raise InputError(f"cannot open {source}: {NO_BASE}")
            kind = cls.published_kind or huggingface.kind_of(source)
            opened = cls._class_of(kind, f"{source} is").from_published(source)
        opened.model.eval().to(device)
        opened.name = str(source)
        return opened

    @classmethod
    def check_published(cls, source: PathLike) -> None:
        """`source` holds no checkpoint, so it has to be a published model's folder or name."""
        if not is_published(source):
            exists = Path(source).expanduser().exists()
            problem = f"holds no {BEST} or {LATEST}" if exists else "does not exist"
            raise InputError(
                f"the model {source} {problem}; give a folder that {cls.trained_by} wrote, a "
                "checkpoint from one, or a Hugging Face model as owner/name, such as "
                + cls.published_example
            )

    @classmethod
    def _class_of(cls, kind: str | None, it_is: str) -> type[Self]:
        found = KINDS.get(kind)
        if found is not None and issubclass(cls, found):  # a user's subclass
            return cls
        if found is None or not issubclass(found, cls):
            raise InputError(f"{it_is} a {kind or 'reader'}, not a {cls.noun}; {cls.for_others}")
        return found

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, base: PathLike | None = None) -> Self:
        """Refused if the code that opens it computes something else than the code that saved it."""
        saved, weights, own_base = checkpoint.description, checkpoint.weights, None
        found = cls._class_of(saved.get("kind"), "it holds")
        if "base" in saved:
            own_base, frozen = Base(**saved["base"]).find(base, lambda at: found.load(at).model)
            weights = frozen | weights
        elif base is not None:
            raise InputError(NO_BASE)
        build = partial(found.described, saved, weights)
        with blank_weights(), same_code.explaining_misfit(saved, build):
            opened = build()
            opened.model.load_state_dict(weights, copy=False)
        opened.base, opened.length = own_base, saved.get("length", opened.length)
        same_code.check_example(saved, opened)
        return opened

    def save(self, path: PathLike) -> None:
        """Write the whole model to one checkpoint file, which `load` opens."""
        self.check_described()
        self.checkpoint().save(path)

    def check_described(self) -> None:
        """Refuse a model that was changed by hand, since `load` would build another."""
        weights = {name: p.data for name, p in self.model.named_parameters()}
        with blank_weights():
            rebuilt = self.described(self.description(), weights).model
        if change := same_code.changed_by_hand(self.model, rebuilt):
            raise InputError(
                f"cannot save this {self.noun}: {change}. A checkpoint stores only a model's "
                f"options and the names of its parts. {self.how_to_store}"
            )

    def checkpoint(self, base: Base | None = None) -> Checkpoint:
        """The model as it is now. With a `base`, its frozen weights are not stored again."""
        description = {"kind": self.kind, **self.description(), "length": self.length}
        description |= same_code.evidence(self)
        if base is None:
            return Checkpoint(description, self.model.state_dict())
        adapters = {
            k: p.numpy().copy() for k, p in self.model.named_parameters() if p.requires_grad
        }
        return Checkpoint(description | {"base": vars(base)}, adapters)

    @abstractmethod
    def export(self, out: PathLike) -> None:
        """Write a folder that Hugging Face's transformers opens."""

    # What each kind supplies

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """All that `described` needs to build it again, as JSON. "config" holds its options."""

    @classmethod
    @abstractmethod
    def described(cls, description: Mapping[str, Any], weights: Mapping[str, Array]) -> Self:
        """One that is ready to be given these weights."""

    @classmethod
    def from_published(cls, source: PathLike) -> Self:
        """Only the kinds that `huggingface.kind_of` names have this."""
        raise NotImplementedError
