"""From a user's file to its text or its JSON, however it was packed and encoded."""

import gzip
import importlib
import io
import json
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast

from minirc.errors import InputError
from minirc.files.decoding import text_blocks
from minirc.files.writing import PathLike

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 500_000_000  # after unzipping; SQuAD's training set is 30 MB

ZIP, OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how such files begin

_DAMAGE: list[type[Exception]] = [
    EOFError,
    UnicodeError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
]
with suppress(ImportError):  # Python can be built without it
    import lzma

    _DAMAGE.append(lzma.LZMAError)

# Files that hold text but are not plain text, by how they begin.
_DOCUMENTS = {
    "an office document": (ZIP, OLD_OFFICE),
    "a PDF file": (b"%PDF-",),
    "an RTF (rich text) file": (b"{\\rtf",),
}
_VISIBLE = re.compile(r"\S")


def read_text(path: PathLike) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, zipped or not, with `\\n` line ends."""
    return to_text(read_bytes(path), path)


def read_bytes(path: PathLike) -> bytes:
    """What a file holds, unzipped."""
    content = io.BytesIO()
    with open_unzipped(path) as file:
        while block := file.read(1 << 20):
            content.write(block)
            if content.tell() > MAX_FILE_BYTES:
                raise too_large(path, MAX_FILE_BYTES)
    return content.getvalue()


def to_text(content: bytes, path: PathLike, warn: Callable[[str], None] = logger.warning) -> str:
    """Decode the content of the file at `path`. `warn` is told if the encoding is a guess."""
    refuse_documents(content, path)
    if re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>])", content):
        raise InputError(f"{path} is a web page (HTML); save it as plain text or CSV")
    return "".join(text_blocks(content, path, warn))


def refuse_documents(content: bytes, path: PathLike) -> None:
    for kind, opening in _DOCUMENTS.items():
        if content.startswith(opening):
            raise InputError(f"{path} is {kind}, not plain text; save it as plain text")


@contextmanager
def fitting_in_memory(path: PathLike) -> Iterator[None]:
    """If memory runs out inside this block, the file is to blame, and no flag would help."""
    try:
        yield
    except MemoryError as error:
        raise InputError(
            f"out of memory while reading {path}; free some memory, or give a smaller file"
        ) from error


def from_extra(module: str, extra: str = "hub") -> Any:
    """A library that is installed only with one of minirc's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the `{extra}` extra ({error}); in the minirc checkout, "
            f'run `pip install ".[{extra}]"`'
        ) from error


def too_large(path: PathLike, limit: int) -> InputError:
    return InputError(f"{path} is over the limit of {limit / 1e6:,g} MB, unzipped; split it")


def counted(names: Sequence[str], shown: int = 3) -> str:
    """How many ids or lines a notice is about, and the first few."""
    distinct = list(dict.fromkeys(names))
    return f"{len(names):,} ({', '.join(distinct[:shown])}{', ...' * (len(distinct) > shown)})"


@contextmanager
def open_unzipped(
    path: PathLike, choose: Callable[[list[str]], str] | None = None
) -> Iterator[io.BufferedReader]:
    """Stream a plain, gzip or zip file, known by its first bytes and not by its name.

    `choose` picks a name where a zip holds several files. An office document is a zip too, but
    is left whole.
    """
    try:
        with ExitStack() as stack, fitting_in_memory(path):
            file = stack.enter_context(open(path, "rb"))
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = cast(io.BufferedReader, stack.enter_context(gzip.open(file)))
            elif file.peek(4).startswith(ZIP):
                archive = stack.enter_context(zipfile.ZipFile(file))
                if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
                    file.seek(0)
                else:
                    member = archive.open(_member(archive, path, choose))
                    file = cast(io.BufferedReader, stack.enter_context(member))
            yield file
    except tuple(_DAMAGE) as error:
        raise InputError(f"{path} is damaged or cut short ({error}); fetch it again") from error
    except RuntimeError as error:  # how zipfile refuses a password or a rare kind of compression
        raise InputError(f"cannot unzip {path} ({error}); unzip it first") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _member(
    archive: zipfile.ZipFile, path: PathLike, choose: Callable[[list[str]], str] | None
) -> str:
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if len(names) == 1:
        return names[0]
    if choose is None:
        raise InputError(f"{path} holds {len(names)} files; unzip it and name the one to read")
    return choose(names)


def json_values(text: str, path: PathLike) -> Iterator[tuple[int, object]]:
    """Each value in a text, with its line: one in a JSON file, one a line in JSON Lines."""
    decoder = json.JSONDecoder(strict=False)  # a tab or a line break typed into a string is kept
    line, start, end = 1, 0, 0
    while following := _VISIBLE.search(text, end):
        line += text.count("\n", start, following.start())
        start = following.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON "
                f"({error.msg.removesuffix(' at')}); fix it, or fetch it again if it is cut short"
            ) from None
        except (RecursionError, ValueError):  # Python reads no integer of over 4,300 digits
            problem = "the JSON is nested too deeply, or a number is too long"
            raise InputError(f"{path}, line {line}: {problem}") from None
        yield line, value
