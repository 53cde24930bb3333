"""The rows of a CSV or TSV file, as a spreadsheet saves it or a person types it."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from minirc.errors import InputError
from minirc.squad import limits
from minirc.squad.rows import Row, field_name
from minirc.storage import PathLike

logger = logging.getLogger(__name__)

_COLUMNS = ("id", "title", "context", "question", "answers", "answer_start")


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    separator: str
    spaced: bool  # `context, question` and not `context,question`


def find_header(text: str) -> Header | None:
    """The first line near the top that some separator splits into a context and a question."""
    for number, line in enumerate(islice(io.StringIO(text[:100_000]), 100), 1):
        signs = sorted(set(re.findall(r'[^\w"\n]', line)), key=lambda sign: (sign == " ", sign))
        for separator in signs:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=False))
            names = [field_name(cell.strip().strip('"')) for cell in cells]
            if "context" in names and "question" in names:
                return Header(number, names, separator, spaced=separator + " " in line)
    return None


def spreadsheet_rows(text: str, header: Header, path: PathLike) -> Iterator[Row]:
    """The rows under the header. An empty context repeats the one above, as merged cells do."""
    for name in _COLUMNS:
        if header.names.count(name) > 1:
            raise InputError(f"{path}, line {header.line}: two columns hold the {name}; keep one")
    context, repeated = "", 0
    for line, cells in _records(text, header, path):
        where = f"{path}, line {line}"
        if any(cell.strip() for cell in cells[len(header.names) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under {len(header.names)} column names; "
                f'put "quotes" round each cell that holds {header.separator!r}'
            )
        row = dict(zip(header.names, cells, strict=False))
        if not "".join(cells).strip():
            continue
        if row.get("context", "").strip():
            context = row["context"]
        else:
            repeated += 1
        row = {name: cell.strip() for name, cell in row.items()}
        yield where, row | {"context": context}
    if repeated:
        logger.info("%s: rows with no context, given the one above: %d", path, repeated)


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
    previous_limit = csv.field_size_limit(limits.MAX_FILE_BYTES)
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
