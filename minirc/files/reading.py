"""From a user's file to its text or its JSON, however it was packed and encoded."""

import codecs
import gzip
import io
import json
import logging
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import cast

from minirc.errors import InputError
from minirc.files.writing import PathLike

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 500_000_000  # after unzipping; SQuAD's training set is 30 MB

_DAMAGE = (EOFError, UnicodeError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's mark, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SPACE = re.compile(r"\s*")


def read_text(path: PathLike) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, zipped or not, with `\\n` line ends."""
    content = bytearray()
    with open_unzipped(path) as file:
        while block := file.read(1 << 20):
            content += block
            if len(content) > MAX_FILE_BYTES:
                raise too_large(path, MAX_FILE_BYTES)
    text = _decode(content, path)
    if "\0" in text:
        raise InputError(f"{path} is not a text file; save it as plain text, CSV or JSON")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def too_large(path: PathLike, limit: int) -> InputError:
    return InputError(f"{path} is over the limit of {limit / 1e6:,g} MB, unzipped; split it")


def counted(names: Sequence[str], shown: int = 10) -> str:
    """How many ids or lines a notice is about, and the first few."""
    return f"{len(names):,} ({', '.join(names[:shown])}{', ...' if len(names) > shown else ''})"


@contextmanager
def open_unzipped(
    path: PathLike, choose: Callable[[list[str]], str] | None = None
) -> Iterator[io.BufferedReader]:
    """Stream a plain, gzip or zip file, known by its first bytes and not by its name.

    `choose` picks a name where a zip holds several files.
    """
    try:
        with ExitStack() as stack:
            file = stack.enter_context(open(path, "rb"))
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = cast(io.BufferedReader, stack.enter_context(gzip.open(file)))
            elif file.peek(4).startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                member = archive.open(_member(archive, path, choose))
                file = cast(io.BufferedReader, stack.enter_context(member))
            yield file
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}); fetch it again") from error
    except RuntimeError as error:  # how zipfile refuses a password or a rare kind of compression
        raise InputError(f"cannot unzip {path} ({error}); unzip it first") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _member(
    archive: zipfile.ZipFile, path: PathLike, choose: Callable[[list[str]], str] | None
) -> str:
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if "[Content_Types].xml" in names or "content.xml" in names:
        raise InputError(f"{path} is an office document; save it as CSV or plain text")
    if len(names) == 1:
        return names[0]
    if choose is None:
        raise InputError(f"{path} holds {len(names)} files; unzip it and name the one to read")
    return choose(names)


def detect_encoding(start: bytes) -> str:
    """The encoding that a byte-order mark names. Without one, UTF-16 shows by its zero bytes."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and start[:4].count(0) == 2 and start[1] == start[3] == 0:
        return "utf-16-le"
    if len(start) >= 4 and start[:4].count(0) == 2 and start[0] == start[2] == 0:
        return "utf-16-be"
    return "utf-8"


def _decode(content: bytearray, path: PathLike) -> str:
    encoding = detect_encoding(bytes(content[:4]))
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    # Windows-1252 hardly ever spells a valid UTF-8 character. Where many are, the file is damaged.
    lossy = content.decode(encoding, "replace")
    beyond_ascii = len(lossy) - len(lossy.encode("ascii", "ignore"))
    if encoding != "utf-8" or beyond_ascii > 2 * lossy.count("\ufffd"):
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{path}, line {line}: not valid {name}; save the file again as UTF-8")
    if 0 not in content:
        logger.warning("%s is not UTF-8 (see line %d), so it is read as Windows-1252", path, line)
    return content.decode("cp1252", "replace")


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
