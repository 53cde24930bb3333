"""A model in one safetensors file: its arrays, and JSON for the rest. Opening one runs no code."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models.array_file import read_arrays, read_header, write_arrays

FORMAT = 3
BEST, LATEST = "best.safetensors", "latest.safetensors"  # in a run's folder


@dataclass
class Checkpoint:
    """A model and, for a run that can be resumed, the run's and the optimizer's state."""

    description: dict[str, Any]  # all that it takes to build the model again
    weights: dict[str, Array]
    training: dict[str, Any] = field(default_factory=dict)
    optimizer: dict[str, Array] = field(default_factory=dict)

    def save(self, path: PathLike) -> None:
        header = {"format": FORMAT, **self.description, "training": self.training}
        arrays = {f"model.{name}": array for name, array in self.weights.items()}
        arrays |= {f"optimizer.{name}": array for name, array in self.optimizer.items()}
        write_arrays(path, arrays, {"minirc": json.dumps(header)})

    @classmethod
    def load(cls, path: PathLike, arrays: bool = True) -> "Checkpoint":
        """Without `arrays`, only the JSON is read."""
        with refusing_damage(path), open(path, "rb") as file:
            metadata, entries = read_header(file)
            if "minirc" not in metadata:
                raise InputError("it is a safetensors file, but not one that minirc wrote")
            header = json.loads(metadata["minirc"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"it has format {header['format']}, and this minirc reads up to {FORMAT}; "
                    "upgrade minirc"
                )
            parts: dict[str, dict[str, Array]] = {"model": {}, "optimizer": {}}
            for key, array in read_arrays(file, entries).items() if arrays else ():
                part, _, name = key.partition(".")
                parts[part][name] = array
            description = {k: v for k, v in header.items() if k not in ("format", "training")}
            return cls(description, parts["model"], header["training"], parts["optimizer"])


def find_checkpoint(source: PathLike) -> Path | None:
    """The file itself, or a run folder's best checkpoint, or else its latest."""
    path = Path(source).expanduser()
    return next((file for file in (path, path / BEST, path / LATEST) if file.is_file()), None)


def fingerprint(weights: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].ravel().data)
    return digest.hexdigest()


@contextmanager
def refusing_damage(path: PathLike, what: str = "checkpoint") -> Iterator[None]:
    """Whatever goes wrong with the contents of a checkpoint becomes one message that names it."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"cannot open the {what} {path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a minirc {what}, or is cut short or damaged ({error}); "
            "copy it again" + ", or use the run's other checkpoint" * (what == "checkpoint")
        ) from error
