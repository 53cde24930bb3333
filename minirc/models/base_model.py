"""A LoRA run stores only its adapters, and names the published model that they belong to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from minirc import nn
from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models.checkpoints import Checkpoint, find_checkpoint, fingerprint

NO_BASE = "it is a whole model and not LoRA adapters, so leave out --base"


@dataclass(frozen=True)
class Base:
    name: str  # owner/name@commit, or a folder's absolute path
    fingerprint: str  # of its weights

    def find(
        self, moved_to: PathLike | None, load: Callable[[PathLike], nn.Module]
    ) -> tuple["Base", dict[str, Array]]:
        """This base under the name that it has now, and its weights."""
        adapters, source = f"it holds LoRA adapters for {self.name}", moved_to or self.name
        try:
            weights = {name: p.data for name, p in load(source).named_parameters()}
        except InputError as error:
            raise InputError(
                f"{adapters}, which cannot be opened. If it has moved, give its new path as --base "
                f"({error})"
            ) from error
        if fingerprint(weights) != self.fingerprint:
            raise InputError(
                f"{adapters}, and {source} has different weights from those that they were trained "
                "on. Give the original model as --base"
            )
        path = Path(source).expanduser()
        return replace(self, name=str(path.absolute() if path.exists() else source)), weights


def holds_adapters(source: PathLike) -> bool:
    file = find_checkpoint(source)
    return file is not None and "base" in Checkpoint.load(file, arrays=False).description
