"""Filling in the gradebook that an instructor has exported from Canvas or Moodle."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from minirc.course.exercises.scoring import figure
from minirc.course.grading.classroom import Student
from minirc.course.grading.identities import spellings
from minirc.course.grading.reports import without_formula, write_table
from minirc.course.grading.submissions import Submission
from minirc.errors import InputError
from minirc.files.reading import read_bytes, to_text
from minirc.files.tables import is_workbook, read_sheets

CANVAS = ("student", "id", "sisuserid", "sisloginid")
MOODLE = ("identifier", "fullname", "idnumber", "emailaddress", "username")
FIRST, LAST = ("firstname",), ("lastname", "surname")
NAMES = {*CANVAS, *MOODLE, *FIRST, *LAST}


def _key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


class Gradebook:
    def __init__(self, path: Path, column: str | None) -> None:
        self.path, self.notes = path, list[str]()
        self.separator, (self.header, *self.rows) = self._table(column)
        for number, row in enumerate(self.rows, 1):
            if any(cell.strip() for cell in row[len(self.header) :]):
                raise InputError(f"{path}: row {number} has more cells than there are columns")
            row[:] = (row + [""] * len(self.header))[: len(self.header)]
        self.keys = [_key(title) for title in self.header]
        self.is_canvas = {"student", "id"} <= set(self.keys)
        self.is_english = bool(NAMES.intersection(self.keys) - {"id"})  # German has "ID" too
        self.is_worksheet = not self.is_canvas and all(map(self._participant, self.rows))
        self.column = self._column(column)
        self.people = [row for row in self.rows if not self.is_canvas or self._cell(row, "id")]
        self._spellings = [spellings(self.identities(row)) for row in self.people]
        list(map(self._most, self.people))  # to fail before the grading, not after it

    def _table(self, column: str | None) -> tuple[str, list[list[str]]]:
        """From the row, and with the separator, that give the most titles that we know."""
        known, found = NAMES | {_key(column or "grade")}, []
        for separator, rows in self._readings():
            rows = [row for row in rows if any(cell.strip() for cell in row)]
            for i, row in enumerate(rows[:20]):
                if len(row) > 1 and (count := len(known.intersection(map(_key, row)))):
                    found.append((count, separator, [row, *(r for r in rows[i:] if r != row)]))
        if not found:
            raise InputError(
                f"{self.path} is no export from Canvas or Moodle in English; if it is one in "
                "another language, name the column of grades with --column"
            )
        return max(found, key=lambda reading: reading[0])[1:]

    def _readings(self) -> Iterator[tuple[str, list[list[str]]]]:
        content = read_bytes(self.path)
        if is_workbook(content):
            yield from ((",", rows) for rows in read_sheets(content, self.path).values())
            return
        text = to_text(content, self.path)
        for separator in ",;\t":
            with suppress(csv.Error):
                lines = io.StringIO(text)
                yield separator, list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    def _column(self, wanted: str | None) -> int:
        if wanted is None:
            sign = r"\(\d+\)$" if self.is_canvas else r"(?i)^grade$|\(real\)$"
            found = [i for i, title in enumerate(self.header) if re.search(sign, title.strip())]
        else:
            bare = [_key(re.sub(r"^\w+: | *\((\d+|Real)\) *$", "", t)) for t in self.header]
            found = [i for i, key in enumerate(self.keys) if _key(wanted) in (key, bare[i])]
        if wanted and not found and self.is_canvas:
            self.notes.append(f"The column {wanted!r} is new, so Canvas will make an assignment.")
            self.header.append(wanted)
            for row in self.rows:
                row.append("")
            return len(self.header) - 1
        if len(found) != 1:
            titles = ", ".join(repr(self.header[i]) for i in found or range(len(self.header)))
            raise InputError(f"{self.path}: say with --column which to fill in, of {titles}")
        return found[0]

    def _cell(self, row: list[str], *keys: str) -> str:
        return next((row[self.keys.index(key)].strip() for key in keys if key in self.keys), "")

    def _participant(self, row: list[str]) -> str:
        """The number in "Participant 123", which in any language is in the first column."""
        found = re.fullmatch(r"\D+(\d+)", self._cell(row, "identifier") or row[0].strip())
        return found[1] if found else ""

    def identities(self, row: list[str] | None) -> list[str]:
        if row is None:
            return []
        if not self.is_english:
            addresses = [cell for cell in row if re.fullmatch(r"\S+@\S+", cell)]
            return [row[1] if self.is_worksheet else f"{row[0]} {row[1]}", *addresses]
        whole = f"{self._cell(row, *FIRST)} {self._cell(row, *LAST)}"
        return [whole, *(self._cell(row, key) for key in (*CANVAS, *MOODLE))]

    def row_of(self, submission: Submission) -> list[str] | None:
        """By the service's own number if both have it, and otherwise by a name that is unique."""
        if submission.id and submission.service == "canvas" and self.is_canvas:
            rows = [row for row in self.people if self._cell(row, "id") == submission.id]
        elif submission.service == "moodle" and self.is_worksheet:
            rows = [row for row in self.people if self._participant(row) == submission.id]
        else:
            names, pairs = spellings([submission.name]), zip(self.people, self._spellings)  # noqa: B905
            rows = [row for row, theirs in pairs if names & theirs]
        return rows[0] if len(rows) == 1 else None

    def _maximum_cell(self, row: list[str]) -> str:
        if self.is_canvas:
            above = [r for r in self.rows if not self._cell(r, "id")]
            return next((r[self.column] for r in above if re.search(r"\d", r[self.column])), "")
        if self.is_worksheet and not self.is_english:
            return "".join(row[self.column + 1 : self.column + 2])
        return self._cell(row, "maximumgrade")

    def _most(self, row: list[str]) -> float:
        """What the service takes the assignment to be worth, or 0 if the file does not say."""
        cell = self._maximum_cell(row).strip()
        if cell and not re.fullmatch(r"\d+([.,](\d{1,2}|0{4,}))?", cell):
            raise InputError(f"{self.path}: cannot tell the most points from {cell!r}; write 10.00")
        return float(cell.replace(",", ".") or 0)

    def write(self, path: Path, students: Sequence[Student]) -> list[str]:
        """Returns what the instructor should know before uploading it."""
        most, notes = sum(grade.most for grade in students[0].grades), list(self.notes)
        rows = [self.row_of(student.submission) for student in students]
        uses = Counter(map(id, rows))
        for line in self.rows:
            if _key(line[0]) == "pointspossible" and not line[self.column].strip():
                line[self.column] = figure(most)  # of an assignment that Canvas has yet to make
        for student, row in zip(students, rows, strict=True):
            if row is None or uses[id(row)] > 1:
                notes.append(f"No row of the gradebook is clearly {student.submission.label}'s.")
                continue
            worth = self._most(row) or most
            grade = figure(student.total * worth / most)
            row[self.column] = grade.replace(".", ",") if "," in self._maximum_cell(row) else grade
            if figure(worth) != figure(most):
                notes.append(
                    f"The gradebook is out of {figure(worth)}, so totals are scaled to that."
                )
            elif not self._most(row):
                notes.append(
                    f"The gradebook does not give its maximum; these are of {figure(most)}."
                )
        for row in (row for row in self.people if not uses[id(row)]):
            name = next((x for x in self.identities(row) if x.strip()), row[0])
            notes.append(
                f"The gradebook's row for {name} has no submission, and is left as it was."
            )
        table = [list(map(without_formula, row)) for row in (self.header, *self.rows)]
        write_table(path, table, self.separator)
        return list(dict.fromkeys(notes))
