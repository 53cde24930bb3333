"""A model in one safetensors file: its arrays, and JSON for the rest. Opening one runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.writing import PathLike, write_bytes

FORMAT = 1
BEST, LATEST = "best.safetensors", "latest.safetensors"  # in a run's folder


@dataclass
class Checkpoint:
    """A model and, for a run that can be resumed, the run's and the optimizer's state."""

    description: dict[str, Any]  # all that it takes to build the model again
    weights: dict[str, Array]
    training: dict[str, Any] = field(default_factory=dict)
    optimizer: dict[str, Array] = field(default_factory=dict)

    def save(self, path: PathLike) -> None:
        import safetensors.numpy

        header = {"format": FORMAT, **self.description, "training": self.training}
        arrays = {f"model.{name}": array for name, array in self.weights.items()}
        arrays |= {f"optimizer.{name}": array for name, array in self.optimizer.items()}
        write_bytes(path, safetensors.numpy.save(arrays, {"minirc": json.dumps(header)}))

    @classmethod
    def load(cls, path: PathLike) -> "Checkpoint":
        import safetensors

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
            description = {k: v for k, v in header.items() if k not in ("format", "training")}
            return cls(description, parts["model"], header["training"], parts["optimizer"])


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong with the contents of a checkpoint becomes one message that names it."""
    from safetensors import SafetensorError

    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"cannot open the checkpoint {path}: {error}") from error
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a minirc checkpoint, or is cut short or damaged ({error}); "
            "copy it again, or use the run's other checkpoint"
        ) from error
