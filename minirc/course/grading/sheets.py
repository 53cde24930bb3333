"""A table with a row for each student, as a service exports it or an instructor types it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import multimode

from minirc.course.grading.identities import spellings
from minirc.errors import InputError
from minirc.files.reading import read_bytes, to_text
from minirc.files.tables import is_workbook, read_sheets

FIRST, LAST = ("firstname",), ("lastname", "surname")
WHOLE = ("student", "fullname")
NUMBERS = ("id", "sisuserid", "sisloginid", "identifier", "idnumber", "emailaddress", "username")
NAMES = {*WHOLE, *FIRST, *LAST, *NUMBERS}
Row = list[str]


def key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


class Sheet:
    def __init__(self, path: Path, known: set[str], otherwise: str) -> None:
        """From the row, and with the separator, that give the most titles of those `known`."""
        self.path, self.content, found = path, read_bytes(path), []
        for separator, rows in self._readings():
            rows = [row for row in rows if any(cell.strip() for cell in row)]
            for i, row in enumerate(rows[:20]):
                if len(row) > 1 and (count := len(known.intersection(map(self.key, row)))):
                    found.append((count, separator, [row, *(r for r in rows[i:] if r != row)]))
        if not found:
            raise InputError(f"{path} {otherwise}")
        _, self.separator, (self.header, *self.rows) = max(found, key=lambda reading: reading[0])
        for number, row in enumerate(self.rows, 1):
            if any(cell.strip() for cell in row[len(self.header) :]):
                raise InputError(f"{path}: row {number} has more cells than there are columns")
            row[:] = (row + [""] * len(self.header))[: len(self.header)]
        self.keys, self.people = list(map(self.key, self.header)), self.rows

    def key(self, title: str) -> str:
        return key(title)

    def _readings(self) -> Iterator[tuple[str, list[Row]]]:
        if is_workbook(self.content):
            yield from ((",", rows) for rows in read_sheets(self.content, self.path).values())
            return
        text = to_text(self.content, self.path)
        for separator in ",;\t":
            with suppress(csv.Error):
                yield separator, list(csv.reader(io.StringIO(text), delimiter=separator))

    def cell(self, row: Row, *keys: str) -> str:
        return next((row[self.keys.index(key)].strip() for key in keys if key in self.keys), "")

    def identities(self, row: Row) -> list[str]:
        """The name, and then the numbers and addresses."""
        last, first = self.cell(row, *LAST), self.cell(row, *FIRST)
        name = self.cell(row, *WHOLE) or (f"{last}, {first}" if last and first else last + first)
        return [x for x in (name, *(self.cell(row, key) for key in NUMBERS)) if x]

    @cached_property
    def by_spelling(self) -> dict[str, list[int]]:
        """The places in `people` of those who may write their ID so."""
        found = defaultdict(list)
        for i, row in enumerate(self.people):
            for spelling in spellings(self.identities(row)):
                found[spelling].append(i)
        return dict(found)

    def rows_named(self, person: Sequence[str]) -> list[Row]:
        """The row that fits most of a person's name, number and address, if only one does."""
        fits = ({i for x in spellings([t]) for i in self.by_spelling.get(x, ())} for t in person)
        best = multimode(i for places in fits for i in places)
        return [self.people[best[0]]] if len(best) == 1 else []
