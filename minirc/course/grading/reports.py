"""What grading a class leaves behind: grades.csv, each student's feedback, and a summary."""

import csv
import io
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from minirc.course.exercises.cases import Part
from minirc.course.exercises.scoring import Outcome, figure
from minirc.course.grading.classroom import Student
from minirc.files.writing import write_text

Unplaced = Sequence[tuple[str, str]]


def beside(out: Path) -> tuple[Path, Path, Path]:
    """The folder of feedback, the summary and the gradebook that go with the file `out`."""
    feedback, summary, gradebook = (
        out.with_name(f"{out.stem}-{name}") for name in ("feedback", "summary.txt", "gradebook.csv")
    )
    return feedback, summary, gradebook


def without_formula(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if re.match(r"[\t\r]|\s*[=+@-](?![\d.,]*$)", cell) else cell


def _as_text(name: str) -> str:
    """It would also make 7 of 007, and a date of 1-2."""
    is_plain = re.fullmatch(r"[1-9]\d{0,10}", name) or not re.fullmatch(r"[-+=@\d.,:/%eE ]+", name)
    return without_formula(name) if is_plain or name.isalpha() else f"'{name}"


def write_table(path: Path, rows: Sequence[Sequence[str]], separator: str = ",") -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    mark = "" if text.getvalue().isascii() else "\ufeff"  # by which Excel knows UTF-8
    write_text(path, mark + text.getvalue())


def write_grades(path: Path, students: Sequence[Student], names: Sequence[str]) -> None:
    rows = [
        [_as_text(s.submission.label), *(figure(g.points) for g in s.grades), figure(s.total)]
        for s in students
    ]
    write_table(path, [["student", *names, "total"], *rows])


def write_feedback(folder: Path, students: Sequence[Student]) -> None:
    taken = {
        "con",
        "prn",
        "aux",
        "nul",
        *(f"{port}{i}" for port in ("com", "lpt") for i in range(10)),
    }
    for student in students:
        name = re.sub(r"[^\w ()-]", "_", student.submission.label)[:60].strip()
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        write_text(folder / f"{name}.txt", feedback(student))


def feedback(student: Student) -> str:
    most = sum(grade.most for grade in student.grades)
    lines = [f"{student.submission.label}: {figure(student.total)} of {figure(most)} points"]
    for grade in student.grades:
        source = f" ({student.chosen[grade.name].place})" if grade.name in student.chosen else ""
        share = f"{figure(grade.points)} of {figure(grade.most)}"
        lines += ["", f"{grade.name}: {share}, {grade.status}{source}"]
        told = {""}
        for part, outcome in grade.parts:
            earned = part.points if outcome.status == "passed" else 0
            lines.append(f"  {part.name}: {figure(earned)} of {figure(part.points)}")
            if (text := hint(part, outcome)) not in told:
                lines.append(textwrap.indent(text, "    "))
                told.add(text)
    if student.submission.unplaced:
        lines += ["", "Files that were not graded:", *_listed(student.submission.unplaced)]
    return printable("\n".join(lines)) + "\n"


def hint(part: Part, outcome: Outcome) -> str:
    """A hidden part's hint would show its inputs, so it gives only the cause."""
    if part.hidden and outcome.hint and not outcome.voids:
        return f"A hidden case fails{f': {outcome.cause}' * bool(outcome.cause)}."
    return outcome.hint


def summary(students: Sequence[Student], strays: Unplaced, notes: Sequence[str]) -> str:
    most = sum(grade.most for grade in students[0].grades)
    mean = sum(student.total for student in students) / len(students)
    lines = [f"Students: {len(students)}. Mean: {figure(mean)} of {figure(most)} points.", ""]
    lines.append(f"{'exercise':26}{'passed':>7}{'mean':>7}{'of':>5}")
    by_cause: dict[tuple[str, str], set[int]] = defaultdict(set)
    for grades in zip(*(student.grades for student in students), strict=True):
        passed, mean = (
            sum(not g.failed for g in grades),
            sum(g.points for g in grades) / len(grades),
        )
        lines.append(f"{grades[0].name:26}{passed:7}{mean:7.1f}{figure(grades[0].most):>5}")
        for i, grade in enumerate(grades):
            for part, outcome in grade.parts:
                if outcome.status not in ("passed", "missing", "not started"):
                    by_cause[grade.name, outcome.cause or f"no diagnosis, in “{part.name}”"].add(i)
    commonest = sorted(by_cause.items(), key=lambda item: -len(item[1]))
    sections = {
        "The commonest mistakes, by number of students:": [
            f"{len(who):5}  {name}: {cause}" for (name, cause), who in commonest
        ],
        "Personal exercises to look at:": [
            f"  {student.submission.label}: {ruling.note}"
            for student in students
            for ruling in student.rulings.values()
            if ruling.note
        ],
        "Files that were not graded:": _listed(unplaced(students, strays)),
        "Notes:": [f"  {note}" for note in notes],
    }
    for heading, entries in sections.items():
        lines += ["", heading, *entries] if entries else []
    return printable("\n".join(lines)) + "\n"


def unplaced(students: Sequence[Student], strays: Unplaced) -> Unplaced:
    return [*strays, *(file for student in students for file in student.submission.unplaced)]


def _listed(files: Unplaced) -> list[str]:
    return [f"  {place}: {reason}".replace("\n", " ") for place, reason in files]


def printable(text: str) -> str:
    """Names and hints come from students, and a terminal would obey a control character."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
