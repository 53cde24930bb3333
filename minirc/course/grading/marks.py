"""The instructor's marks for a course's written parts, and the penalty for late work."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from minirc.course.exercises.assignment import Assignment
from minirc.course.grading.classroom import Student
from minirc.course.grading.sheets import NAMES, Row, Sheet, key
from minirc.errors import InputError

DAYS = "days late"
SYNONYMS = {
    **dict.fromkeys(["name", "studentname", "team", "group"], "student"),
    **dict.fromkeys(["studentid", "studentnumber"], "idnumber"),
    **{"email": "emailaddress", "login": "username", "givenname": "firstname"},
    **{"familyname": "lastname", "latedays": key(DAYS)},
}
NO_STUDENT = ("pointspossible", "total", "average", "mean")
NO_MARK = ("", "-", "held")  # Moodle's word, and that of our own grades.csv


class Marks(Sheet):
    """A row for each student, a column for each written part, and perhaps one of days late."""

    def __init__(self, path: Path, course: Assignment) -> None:
        self.points = {key(name): points for name, points in course.written.items()}
        titles = ", ".join(["student", *(course.written or [DAYS])])
        advice = f"needs a row of titles: {titles}"
        super().__init__(path, {*NAMES, *self.points, key(DAYS)}, advice)
        for name in course.written or [DAYS]:
            if self.keys.count(key(name)) != 1 or not NAMES.intersection(self.keys):
                raise InputError(f"{path} {advice}, each once; it has {', '.join(self.header)}")
        if self.keys.count(key(DAYS)) > 1 and course.late:
            raise InputError(f"{path} has several columns “{DAYS}”; keep one")
        self.limits = course.written | ({DAYS: float("inf")} if course.late else {})
        self.people = [row for row in self.rows if key(row[0]) not in NO_STUDENT]
        list(map(self.numbers, self.people))  # to fail before the grading, not after it

    def key(self, title: str) -> str:
        """A part's title may go on with its points or Canvas's number, the days' with anything."""
        start, rest = re.split(r"(?=[(\[/])|$", title, maxsplit=1)
        if points := self.points.get(key(start)):
            is_ours = re.findall(r"[\d.]*\d|%", rest) in ([], [f"{points:g}"])
            is_exported = re.fullmatch(r"\(\d+\)", rest) and b"Points Possible" in self.content
            return key(start) if is_ours or is_exported else ""
        is_days = SYNONYMS.get(key(start), key(start)) == key(DAYS)
        return key(DAYS) if is_days else SYNONYMS.get(key(title), key(title))

    def numbers(self, row: Row) -> dict[str, float]:
        found = {}
        for name, most in self.limits.items():
            if (cell := self.cell(row, key(name))) in NO_MARK:
                continue
            number = re.fullmatch(rf"(\d+(?:[.,]\d+)?)(?: */ *{most:g})?", cell)
            found[name] = float(number[1].replace(",", ".")) if number else -1
            if not 0 <= found[name] <= most or (name == DAYS and found[name] % 1):
                fix = "a whole number" if name == DAYS else f"a number from 0 to {most:g}"
                raise InputError(
                    f"{self.path}: {self.whose(row)} has {cell!r} for {name}; write {fix}"
                )
        return found

    def whose(self, row: Row) -> str:
        return next(iter(self.identities(row)), "a row with no name")

    def rows_of(self, student: Student) -> list[Row]:
        """A team has one row under its own name, or one for each member."""
        label, people = student.submission.label, student.submission.people
        if len(people) < 2:
            return self.rows_named([label, *(text for person in people for text in person)])
        return self.rows_named([label]) or [row for x in people for row in self.rows_named(x)]


def merge(sheet: Marks | None, students: Sequence[Student], course: Assignment) -> list[str]:
    """Give each graded student their marks and their penalty, or hold them. Returns notes."""
    rows = [sheet.rows_of(student) if sheet else [] for student in students]
    uses = Counter(id(row) for theirs in rows for row in theirs)
    for student, theirs in zip(students, rows, strict=True):
        found = [sheet.numbers(row) for row in theirs if sheet]
        marks = {name: number for numbers in found for name, number in numbers.items()}
        if not student.grades:
            continue
        if any(uses[id(row)] > 1 for row in theirs):
            student.held.append("their row fits another submission too")
        elif not all(numbers.items() <= marks.items() for numbers in found):
            student.held.append("the rows of the team's members differ")
        elif course.written and not found:
            student.held.append(
                "no one row has their name" if sheet else "no spreadsheet was given"
            )
        else:
            _give(student, marks, course)
    notes = []
    for row in sheet.people if sheet else ():
        if sheet and sheet.numbers(row) and not uses[id(row)]:
            notes.append(
                f"The marks of {sheet.whose(row)} fit no one submission, and are not used."
            )
    if course.late and not any(student.submission.is_late for student in students):
        notes.append(
            "Nobody is known to be late. Only Canvas's download, Moodle's English worksheet and a "
            f"column “{DAYS}” in --marks FILE can say so."
        )
    return notes


def _give(student: Student, marks: dict[str, float], course: Assignment) -> None:
    student.written = {name: marks[name] for name in course.written if name in marks}
    if missing := [name for name in course.written if name not in marks]:
        student.held.append(f"there is no mark for {', '.join(missing)}; write 0 for no work")
    if DAYS not in marks and student.submission.is_late and "percent_per_day" in course.late:
        student.held.append(f"the work is late; say by how much, in a column “{DAYS}”")
    else:
        days = int(marks.get(DAYS, student.submission.is_late))
        student.penalty, student.submission.is_late = course.penalty(days), days > 0
