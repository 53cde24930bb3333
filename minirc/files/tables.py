"""Tables that are not text: workbooks, which python-calamine reads, and Parquet, by pyarrow."""

import datetime
import io
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from minirc.errors import InputError
from minirc.files import reading
from minirc.files.writing import PathLike


def is_workbook(content: bytes) -> bool:
    """Any office document passes, since only opening it tells a workbook from a letter."""
    return content.startswith((reading.ZIP, reading.OLD_OFFICE))


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1\x15")


def read_sheets(content: bytes, path: PathLike) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet of an .xlsx, .xls or .ods workbook, with the cells as text."""
    import python_calamine as calamine

    try:
        if content.startswith(reading.ZIP):
            _check_size(content, path)
        workbook = calamine.load_workbook(io.BytesIO(content))
        visible = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in visible}
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a workbook that can be read ({error}); save the table as .xlsx, .ods "
            "or CSV, with no password"
        ) from error
    return {name: [list(map(_shown, row)) for row in rows] for name, rows in sheets.items()}


def _check_size(content: bytes, path: PathLike) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > reading.MAX_FILE_BYTES:
            raise reading.too_large(path, reading.MAX_FILE_BYTES)


def _shown(cell: object) -> str:
    """A workbook keeps every number as a float, and shows 15 digits of it: 1932, not 1932.0."""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def parquet_rows(
    content: bytes, path: PathLike, wanted: Callable[[str], bool]
) -> Iterator[dict[str, Any]]:
    """Each row as JSON would give it, with only the columns whose names are `wanted`."""
    pyarrow, parquet = (reading.from_extra(x, "parquet") for x in ("pyarrow", "pyarrow.parquet"))
    size = 0
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content))
        names = [name for name in file.schema_arrow.names if wanted(name)]
        for batch in file.iter_batches(100, columns=names or None, use_threads=False):
            size += batch.nbytes  # a passage is stored once, but unpacks once for each question
            if size > reading.MAX_FILE_BYTES:
                raise reading.too_large(path, reading.MAX_FILE_BYTES)
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}); fetch it again") from error
