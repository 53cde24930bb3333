"""From a user's file to its text or its JSON, however it was packed and encoded."""

import gzip
import io
import json
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import cast

from minirc.errors import InputError
from minirc.files.writing import PathLike

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 500_000_000  # after unzipping; SQuAD's training set is 30 MB

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
ENCODINGS = (*UNICODE, "ascii", "cp1252")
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
    "an office document": ZIP + b"|" + OLD_OFFICE,
    "a PDF file": rb"%PDF-",
    "an RTF (rich text) file": rb"\{\\rtf",
    "a web page (HTML)": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>])",
}
_SPACE = re.compile(r"\s*")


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
    for kind, opening in _DOCUMENTS.items():
        if re.match(opening, content):
            raise InputError(f"{path} is {kind}, not plain text; save it as plain text or CSV")
    encoding = detect_encoding(content, path)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{path} is not valid {name}; save it again as UTF-8") from None
    if "\0" in text:
        raise _not_text(path)
    if encoding == "cp1252" and (accent := re.search(r"[^\0-\x7f]", text)):
        sample = text[max(0, accent.start() - 10) : accent.end() + 10]
        warn(
            f"{path} is not UTF-8, so it is read as Windows-1252; if {sample!r} looks wrong, "
            "save it again as UTF-8"
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def detect_encoding(content: bytes, path: PathLike, among: Sequence[str] = ENCODINGS) -> str:
    """Every byte is looked at, since a file's first é may come after megabytes of ASCII."""
    import chardet

    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=among,
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise _not_text(path)
    return encoding


def _not_text(path: PathLike) -> InputError:
    return InputError(f"{path} is not a text file; save it as plain text, in UTF-8")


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
        with ExitStack() as stack:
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
    while (following := _skip_space(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON "
                f"({error.msg.removesuffix(' at')}); mend it, or fetch it again if it is cut short"
            ) from None
        except RecursionError:
            raise InputError(
                f"{path}, line {line}: the JSON is nested too deeply; SQuAD's has 9 levels"
            ) from None
        except ValueError:  # Python reads no integer of more than 4,300 digits
            raise InputError(f"{path}, line {line}: a number is too long; quote it") from None
        yield line, value


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
