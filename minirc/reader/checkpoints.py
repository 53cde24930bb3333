"""A reader in one safetensors file: its arrays, and JSON for the rest. Opening one runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import safetensors
import safetensors.numpy

from minirc import nn
from minirc.autograd import Array, random
from minirc.errors import InputError
from minirc.reader.config import ReaderConfig
from minirc.reader.word_reader import WordReader
from minirc.squad.vocabulary import Vocabulary
from minirc.storage import PathLike, write_bytes

FORMAT = 1
BEST, LATEST = "best.safetensors", "latest.safetensors"  # in a run's folder


@dataclass
class Checkpoint:
    """A reader and, for a run that can be resumed, the trainer's and the optimizer's state."""

    reader: WordReader
    training: dict[str, Any] = field(default_factory=dict)
    optimizer: dict[str, Array] = field(default_factory=dict)

    def save(self, path: PathLike) -> None:
        model, batcher = self.reader.model, self.reader.batcher
        header = {
            "format": FORMAT,
            "config": asdict(self.reader.config),
            "words": batcher.words.items,
            "chars": batcher.chars.items,
            "frozen_words": not model.words.weight.requires_grad,
            "training": self.training,
        }
        arrays = {f"model.{name}": array for name, array in model.state_dict().items()}
        arrays |= {f"optimizer.{name}": array for name, array in self.optimizer.items()}
        write_bytes(path, safetensors.numpy.save(arrays, {"minirc": json.dumps(header)}))

    @classmethod
    def load(cls, path: PathLike) -> "Checkpoint":
        with refusing_damage(path), safetensors.safe_open(path, "numpy") as file:
            if "minirc" not in (file.metadata() or {}):
                raise InputError("it is a safetensors file, but not one that minirc wrote")
            header = json.loads(file.metadata()["minirc"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"it has format {header['format']}, and this minirc reads up to {FORMAT}; "
                    "upgrade minirc"
                )
            parts: dict[str, dict[str, Array]] = {"model": {}, "optimizer": {}}
            for key in file.keys():  # noqa: SIM118 (it is not a dict)
                part, _, name = key.partition(".")
                parts[part][name] = file.get_tensor(key)
            return cls(_rebuild(header, parts["model"]), header["training"], parts["optimizer"])


def _rebuild(header: dict[str, Any], weights: dict[str, Array]) -> WordReader:
    words, chars = Vocabulary(header["words"]), Vocabulary(header["chars"])
    embedding = nn.Embedding.from_pretrained(weights["words.weight"], header["frozen_words"])
    if len(words) != len(embedding.weight):
        raise ValueError("its words and their vectors differ in number")
    state = random.generator.bit_generator.state  # opening a file should not use up the seed
    reader = WordReader(ReaderConfig(**header["config"]), words, chars, embedding)
    random.generator.bit_generator.state = state
    reader.model.load_state_dict(weights)
    return reader


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong with the contents of a checkpoint becomes one message that names it."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"cannot open the checkpoint {path}: {error}") from error
    except (
        safetensors.SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is not a minirc checkpoint, or is cut short or damaged ({error}); "
            "copy it again, or use the run's other checkpoint"
        ) from error
