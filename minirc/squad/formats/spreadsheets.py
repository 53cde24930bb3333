"""The rows of a CSV or TSV file, as a spreadsheet saves it or a person types it."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

from minirc.errors import InputError
from minirc.files.reading import MAX_FILE_BYTES, counted
from minirc.files.writing import PathLike
from minirc.squad.formats.rows import Row, field_name

logger = logging.getLogger(__name__)

_COLUMNS = frozenset({"id", "title", "context", "question", "answers", "answer_start"})


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    separator: str
    spaced: bool  # `context, question` and not `context,question`


def find_header(text: str) -> Header | None:
    """The line near the top, and the separator, that give the most column names that we know."""
    headers = []
    for number, line in enumerate(text[:100_000].split("\n")[:100], 1):
        if "question" not in line.lower() or '":' in line:  # the second is JSON gone wrong
            continue
        for separator in sorted(set(re.findall(r'[^\w"]', line))):
            cells = next(csv.reader([line], delimiter=separator))
            names = [field_name(cell.strip().strip('"')) for cell in cells]
            if "context" in names and "question" in names:
                headers.append(Header(number, names, separator, spaced=separator + " " in line))
    return max(headers, key=_likeness, default=None)


def _likeness(header: Header) -> tuple[int, int]:
    """A title such as `One context and question a row` has those two names, among other words."""
    known = _COLUMNS.intersection(header.names)
    return len(known), -len(header.names)


def spreadsheet_rows(text: str, header: Header, path: PathLike) -> Iterator[Row]:
    """The rows under the header. An empty context repeats the one above, as merged cells do."""
    if twice := sorted(name for name in _COLUMNS if header.names.count(name) > 1):
        raise InputError(f"{path}, line {header.line}: two columns hold the {twice[0]}; keep one")
    context, repeated, skipped = "", [], []
    for line, cells in _records(text, header, path):
        where = f"{path}, line {line}"
        row = _named(cells, header, where)
        if not any(row.values()) or row["question"].lower() == "question":  # the header again
            continue
        context = row["context"] or context
        if not row["question"] and not row.get("answers"):  # a heading, a total or a remark
            skipped.append(f"line {line}")
            continue
        if not row["context"]:
            repeated.append(f"line {line}")
        yield where, row | {"context": context}
    if repeated:
        logger.warning("%s: rows with no context, given the one above: %s", path, counted(repeated))
    if skipped:
        logger.warning("%s: rows with no question, skipped: %s", path, counted(skipped))


def _named(cells: list[str], header: Header, where: str) -> dict[str, str]:
    """The cells by column name, trimmed. Offsets count from a context's first space, though."""
    if "".join(cells[len(header.names) :]).strip():
        raise InputError(
            f"{where}: {len(cells)} cells under {len(header.names)} column names; "
            f'put "quotes" round each cell that holds {header.separator!r}'
        )
    row = {
        name: cell if name == "context" and cell.strip() else cell.strip()
        for name, cell in zip_longest(header.names, cells[: len(header.names)], fillvalue="")
    }
    if re.match(r"""\{['"](text|answer_start)['"]:""", row.get("answers", "")):
        raise InputError(f"{where}: the answer is a printed object; export as JSON Lines instead")
    return row


def _records(text: str, header: Header, path: PathLike) -> list[tuple[int, list[str]]]:
    """The cells of each row with the line where it starts, since a cell may span lines."""
    try:
        return _split(text, header, path, quoted=True)
    except InputError:
        if header.separator != "\t":
            raise
        return _split(text, header, path, quoted=False)  # in many a TSV, a quote is only text


def _split(text: str, header: Header, path: PathLike, quoted: bool) -> list[tuple[int, list[str]]]:
    reader = csv.reader(
        islice(io.StringIO(text), header.line, None),
        delimiter=header.separator,
        skipinitialspace=header.spaced and header.separator != " ",
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    records, line = [], header.line + 1
    previous_limit = csv.field_size_limit(MAX_FILE_BYTES)
    try:
        for cells in reader:
            records.append((line, cells))
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quoted cell does not end properly ({error}); "
            'close it with ", and write each " inside it as ""'
        ) from None
    finally:
        csv.field_size_limit(previous_limit)
    return records
