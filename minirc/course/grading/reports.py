"""What grading a class leaves behind: grades.csv, each student's feedback, and a summary."""

import csv
import io
import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.cases import Part
from minirc.course.exercises.scoring import Outcome, figure
from minirc.course.grading.classroom import Student
from minirc.files.writing import write_text

Unplaced = Sequence[tuple[str, str]]


def beside(out: Path) -> list[Path]:
    """The feedback, the summary, the gradebook and the progress that go with the file `out`."""
    names = "feedback", "summary.txt", "gradebook.csv", "progress.jsonl"
    return [out.with_name(f"{out.stem}-{name}") for name in names]


def without_formula(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if re.match(r"[\t\r]|\s*[=+@-](?![\d.,]*$)", cell) else cell


def _as_text(name: str) -> str:
    """It would also make 7 of 007, and a date of 1-2."""
    is_plain = re.fullmatch(r"[1-9]\d{0,10}", name) or not re.fullmatch(r"[-+=@\d.,:/%eE ]+", name)
    return without_formula(name) if is_plain or name.isalpha() else f"'{name}"


def write_table(
    path: Path, rows: Sequence[Sequence[str]], separator: str = ",", may_mark: bool = True
) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    mark = "\ufeff" * (may_mark and not text.getvalue().isascii())  # by which Excel knows UTF-8
    write_text(path, mark + text.getvalue())


def write_grades(path: Path, students: Sequence[Student], course: Assignment) -> None:
    """Each member of a team gets a row. What is known of a held grade is shown."""
    any_late = any(student.submission.is_late for student in students)
    rows = [["student", *course.names, *course.written, "total", *["late"] * any_late]]
    for student in students:
        submission, written = student.submission, student.written
        cells = [figure(grade.points) for grade in student.grades] or ["held"] * len(course.names)
        cells += [figure(written[name]) if name in written else "held" for name in course.written]
        cells.append("held" if student.held else figure(student.total))
        late = (
            f"late, less {student.penalty:g}%" if student.penalty else "late" * submission.is_late
        )
        members = [person[0] for person in submission.people]
        for name in members if len(members) > 1 else [submission.label]:
            rows.append([_as_text(name), *cells, *[late] * any_late])
    write_table(path, rows)


def write_feedback(folder: Path, students: Sequence[Student], course: Assignment) -> None:
    taken = {"con", "prn", "aux", "nul"}  # by Windows, as these are:
    taken |= {f"{port}{i}" for port in ("com", "lpt") for i in range(10)}
    for student in students:
        name = re.sub(r"[^\w ()-]", "_", student.submission.label)[:60].strip()
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        write_text(folder / f"{name}.txt", feedback(student, course))


def feedback(student: Student, course: Assignment) -> str:
    if student.held:
        return printable(f"{student.submission.label}: the grade is held for the instructor.\n")
    lines = [f"{student.submission.label}: {figure(student.total)} of {figure(course.most)} points"]
    if student.penalty:
        lines.append(f"Late: {student.penalty:g}% is taken off {figure(student.earned)} points.")
    for name, points in student.written.items():
        lines += ["", f"{name}: {figure(points)} of {figure(course.written[name])}, marked by hand"]
    for grade in student.grades:
        source = f" ({student.source(grade.name).place})" if grade.name in student.chosen else ""
        share = f"{figure(grade.points)} of {figure(grade.most)}"
        lines += ["", f"{grade.name}: {share}, {grade.status}{source}"]
        told = {""}
        for part, outcome in grade.parts:
            earned = part.points if outcome.status == "passed" else 0
            lines.append(f"  {part.name}: {figure(earned)} of {figure(part.points)}")
            if (text := hint(part, outcome)) not in told:
                lines.append(textwrap.indent(text, "    "))
                told.add(text)
    if unplaced := student.unplaced():
        lines += ["", "Files that were not graded:", *(f"  {x}" for x in _listed(unplaced))]
    return printable("\n".join(lines)) + "\n"


def hint(part: Part, outcome: Outcome) -> str:
    """A hidden part's hint would show its inputs, so it gives only the cause."""
    if part.hidden and outcome.status != "passed" and outcome.hint and not outcome.voids:
        return f"A hidden case fails{f': {outcome.cause}' * bool(outcome.cause)}."
    return outcome.message


def summary(
    students: Sequence[Student],
    course: Assignment,
    strays: Unplaced,
    remarks: Mapping[str, Sequence[str]],
) -> str:
    """`remarks` are further sections, by their headings."""
    settled = [student for student in students if not student.held]
    lines = [f"Students: {len(students)}. Held: {len(students) - len(settled)}."]
    if settled:
        mean = sum(student.total for student in settled) / len(settled)
        lines[0] += f" Mean: {figure(mean)} of {figure(course.most)} points."
    if graded := [student.grades for student in students if student.grades]:
        lines += ["", f"{'exercise':26}{'passed':>7}{'mean':>7}{'of':>5}"]
    by_cause: dict[tuple[str, str], set[int]] = defaultdict(set)
    for grades in zip(*graded, strict=True):
        passed = sum(not grade.failed for grade in grades)
        mean = sum(grade.points for grade in grades) / len(grades)
        lines.append(f"{grades[0].name:26}{passed:7}{mean:7.1f}{figure(grades[0].most):>5}")
        for i, grade in enumerate(grades):
            for part, outcome in grade.parts:
                if outcome.status not in ("passed", "missing", "not started"):
                    by_cause[grade.name, outcome.cause or f"no diagnosis, in “{part.name}”"].add(i)
    commonest = sorted(by_cause.items(), key=lambda item: -len(item[1]))
    unplaced = [*strays, *(file for student in students for file in student.unplaced())]
    sections = {
        "Held for you. To grade one's files as they were handed in, add --release NAME:": [
            f"{s.submission.label}: {why}." for s in students if not s.grades for why in s.held
        ],
        "Held until the spreadsheet of --marks FILE is complete:": [
            f"{s.submission.label}: {why}." for s in students if s.grades for why in s.held
        ],
        "The commonest mistakes, by number of students:": [
            f"{len(who):3}  {name}: {cause}" for (name, cause), who in commonest
        ],
        "Late:" if course.late else "Late, with no points taken off:": [
            s.submission.label + f", less {s.penalty:g}%" * bool(s.penalty)
            for s in students
            if s.submission.is_late
        ],
        "Files that were not graded:": _listed(unplaced),
        **remarks,
    }
    for heading, entries in sections.items():
        lines += ["", heading, *(f"  {entry}" for entry in entries)] if entries else []
    return printable("\n".join(lines)) + "\n"


def _listed(files: Unplaced) -> list[str]:
    return [f"{place}: {reason}".replace("\n", " ") for place, reason in files]


def printable(text: str) -> str:
    """Names and hints come from students, and a terminal would obey a control character."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
