"""Writing files so that a crash, a full disk or a second writer never leaves half of one."""

import json
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from minirc.errors import InputError

PathLike = str | os.PathLike[str]

RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
MODEL_FILES = r"(.*config|tokenizer|.*\.index|special_tokens_map)\.json|metrics\.jsonl|.*\.jinja"


def check_writable(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Fail before the work that `path` is to hold, not after it, and never overwrite an input."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not target.exists():
        folder = next(parent for parent in target.absolute().parents if parent.exists())
        probe = _partial(folder / "probe")
        try:
            # Not with tempfile: refused by Windows, it tries two billion other names before 3.13.
            probe.touch(exist_ok=False)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}: {folder}") from error
        with suppress(OSError):
            probe.unlink()
    elif any(other and os.path.exists(other) and target.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be lost; write to another file")


def check_not_model(path: PathLike) -> None:
    """A model and a plugin bring files that no argument names: a LoRA's base, a neighbour."""
    for file in (Path(path), Path(path).resolve()):
        in_a_model = re.fullmatch(MODEL_FILES, file.name) and any(file.parent.glob("*.safetensors"))
        if file.is_file() and (file.suffix in (".py", ".safetensors") or in_a_model):
            raise InputError(
                f"{path} is part of a model or its code, and would be lost; write to another file"
            )


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write, which then replaces `path` in one step. Creates the folder."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # /dev/stdout or a pipe cannot be replaced
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = _partial(target)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            move_into_place(partial, target)
        finally:
            with suppress(OSError):
                partial.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _partial(target: Path) -> Path:
    """A name beside `target` that no other writer has."""
    return target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.partial")


def move_into_place(source: Path, target: Path) -> None:
    """Windows refuses while a virus scanner or OneDrive has either file open, so be patient."""
    for seconds in RETRY_SECONDS:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(seconds)
    try:
        os.replace(source, target)
    except PermissionError as error:
        advice = "if another program has the file open, close it there"
        raise PermissionError(error.errno, f"{error.strerror} ({advice})") from error


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 whatever the locale. Half a surrogate pair is written as its JSON escape."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_json(path: PathLike, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Hold the lock file `path`, or raise `refusal` at once if someone else does.

    The operating system holds the lock, and lets go when the process ends, however it ends.
    """
    import filelock  # slow to import, and most commands never need it

    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(refusal) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete it yet; there, filelock does
                path.unlink()
