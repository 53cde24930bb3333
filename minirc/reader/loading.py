"""Telling apart the things that `Reader.load` and `--model` accept."""

import re
from importlib import resources
from pathlib import Path

from minirc.errors import InputError
from minirc.reader.base import Reader
from minirc.reader.checkpoints import BEST, LATEST, Checkpoint
from minirc.reader.run import METRICS
from minirc.storage import PathLike


def load_reader(source: PathLike | None) -> Reader:
    if source is None:
        with resources.as_file(resources.files("minirc_data") / "reader.safetensors") as file:
            return Checkpoint.load(file).reader
    path = Path(source).expanduser()
    for file in (path, path / BEST, path / LATEST):
        if file.is_file():
            return Checkpoint.load(file).reader
    if ((path / "config.json").is_file() and not (path / METRICS).exists()) or _is_hub_id(source):
        from minirc.reader.pretrained import load_pretrained

        return load_pretrained(path if path.exists() else str(source))
    problem = f"holds no {BEST} or {LATEST}" if path.exists() else "does not exist"
    raise InputError(
        f"the model {source} {problem}; give a folder that `minirc train` wrote, "
        "a checkpoint from one, or a Hugging Face model as owner/name"
    )


def _is_hub_id(source: PathLike) -> bool:
    """owner/name, unless it looks more like a mistyped path such as runs/bidfa."""
    match = isinstance(source, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", source)
    return bool(match and not Path(match[1]).exists() and not match[0].endswith(".safetensors"))
