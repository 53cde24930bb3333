"""A gradebook as Canvas or Moodle exports it: its rows, the column to fill in, and its maximum."""

import codecs
import re
from pathlib import Path

from minirc.course.grading.sheets import NAMES, Row, Sheet, key
from minirc.errors import InputError

NO_GRADE_OR_NUMBER = re.compile(r"-?[\d.,]*")
# Canvas's importer drops a column whose title holds one of these, or is one of its own.
IGNORED = re.compile(
    r"(Current|Final) (Score|Points|Grade)|Override (Score|Grade|Status)"
    r"|^(Section|Integration ID|Root Account)$"
)


class Export(Sheet):
    def __init__(self, path: Path, column: str | None) -> None:
        advice = (
            "is not an export from Canvas or Moodle in English; if it is one in another language, "
            "name the column of grades with --column"
        )
        super().__init__(path, NAMES | {key(column or "grade")}, advice)
        self.notes: list[str] = []
        self.is_canvas = any({name, "id"} <= set(self.keys) for name in ("student", "lastname"))
        self.is_english = bool(NAMES.intersection(self.keys) - {"id"})  # German has "ID" too
        self.is_worksheet = not self.is_canvas and all(map(self.participant, self.rows))
        # Canvas takes a byte order mark for a part of the title `LastName`, unless it wrote one.
        self.may_mark = not self.is_canvas or self.content.startswith(codecs.BOM_UTF8)
        self.people = [row for row in self.rows if not self.is_canvas or self.cell(row, "id")]
        self.points = next((row for row in self.rows if key(row[0]) == "pointspossible"), [])
        self.column = self._column(column)
        words = [row for row in self.people if not self._is_number(row) and not self.is_canvas]
        self.is_scale = (self.is_worksheet and "scale" in self.keys) or bool(words)
        self.is_scale |= any("\n" in self._maximum(row) for row in self.people)  # in any language
        list(map(self.most, self.people))  # to fail before the grading, not after it

    def _column(self, wanted: str | None) -> int:
        if wanted is None:
            sign = r"\(\d+\)$" if self.is_canvas else r"(?i)^grade$|\(real\)$"
            found = [i for i, title in enumerate(self.header) if re.search(sign, title.strip())]
            found = list(filter(self._takes_points, found))
        else:
            bare = [key(re.sub(r"^\w+: | *\((\d+|Real)\) *$", "", t)) for t in self.header]
            found = [i for i, title in enumerate(self.keys) if key(wanted) in (title, bare[i])]
        if wanted and not found and self.is_canvas:
            self._check_title(wanted)
            self.notes.append(f"The column {wanted!r} is new, so Canvas will make an assignment.")
            self.header.append(wanted)
            for row in self.rows:
                row.append("")
            return len(self.header) - 1
        if len(found) != 1:
            titles = ", ".join(repr(self.header[i]) for i in found or range(len(self.header)))
            raise InputError(
                f"{self.path}: choose the column to fill in with --column, from {titles}"
            )
        self._check_title(self.header[found[0]])
        if not self._takes_points(found[0]):
            raise InputError(f"{self.path}: the column {wanted!r} takes no points; name another")
        return found[0]

    def _check_title(self, title: str) -> None:
        if self.is_canvas and IGNORED.search(title):
            raise InputError(
                f"Canvas ignores a column named {title!r}, as it does its own totals; give the "
                "assignment another title, and name that with --column"
            )

    def _takes_points(self, column: int) -> bool:
        is_read_only = bool(self.points) and self.points[column].strip().startswith("(")
        is_derived = re.search(r"\((Percentage|Letter|Feedback)\)$", self.header[column].strip())
        return not (is_read_only or is_derived or self.keys[column] in NAMES)

    def participant(self, row: Row) -> str:
        """The number in "Participant 123", which in any language is in the first column."""
        found = re.fullmatch(r"\D+(\d+)", self.cell(row, "identifier") or row[0].strip())
        return found[1] if found else ""

    def identities(self, row: Row) -> list[str]:
        """The name, and then the numbers and addresses."""
        if not self.is_english:
            addresses = [cell for cell in row if re.fullmatch(r"\S+@\S+", cell)]
            return [row[1] if self.is_worksheet else f"{row[0]} {row[1]}", *addresses]
        return super().identities(row) or [row[0]]

    def _is_number(self, row: Row) -> bool:
        return bool(NO_GRADE_OR_NUMBER.fullmatch(row[self.column].strip()))

    def why_not_ours(self, row: Row) -> str:
        """Why this row's cell has to stay as it is, if it has to."""
        cell = row[self.column].strip()
        if self.is_scale:
            return "the assignment is graded on a scale of words, not in points"
        if self.cell(row, "gradecanbechanged").casefold() == "no":
            return "Moodle has locked the grade"
        if self.is_worksheet and self._maximum(row) and not self.most(row):
            return "the assignment takes no grade"
        reasons = {"EX": "the student is excused", "N/A": "it is not assigned, or is anonymous"}
        return "" if self._is_number(row) else reasons.get(cell.upper(), f"it holds {cell!r}")

    def _maximum(self, row: Row) -> str:
        if self.is_canvas:
            return self.points[self.column].strip() if self.points else ""
        if self.is_worksheet and not self.is_english:
            return "".join(row[self.column + 1 : self.column + 2]).strip()
        return self.cell(row, "maximumgrade")

    def has_decimal_comma(self, row: Row) -> bool:
        return bool(re.search(r",\d*$", self._maximum(row)))

    def most(self, row: Row) -> float:
        """What the service takes the assignment to be worth, or 0 if the file does not say."""
        cell = "" if self.is_scale else self._maximum(row)
        cell = re.sub(r"^(\d+)[.,\s](\d{3}[.,]\d\d)$", r"\1\2", cell)  # 1,000.00
        if cell and not re.fullmatch(r"\d+([.,](\d{1,2}|0{4,}))?", cell):
            raise InputError(
                f"{self.path}: cannot read the maximum points from {cell!r}; write it like 10.00"
            )
        return float(cell.replace(",", ".") or 0)
