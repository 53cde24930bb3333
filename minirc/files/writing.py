"""Writing files so that a crash or a full disk never leaves half of one."""

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from minirc.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Fail before the work that `path` is to hold, not after it, and never overwrite an input."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not target.exists():
        folder = next(parent for parent in target.absolute().parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}: {folder}") from error
    elif any(other and os.path.exists(other) and target.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be lost; write to another file")


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replace `path` in one step, creating its folder: it holds the old content or the new."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # /dev/stdout or a pipe cannot be replaced
            target.write_bytes(content)
        else:
            _replace(target.resolve(), content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _replace(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(target.name + ".partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 whatever the locale. Half a surrogate pair is written as its JSON escape."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_json(path: PathLike, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")
