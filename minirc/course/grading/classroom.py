"""Grading every submission, each in a temporary folder and a process of its own."""

import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from minirc.course.exercises import folder, supervisor
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.scoring import UNDECIDED, Grade, Outcome, graded
from minirc.course.exercises.sources import defined_in
from minirc.course.exercises.supervisor import Limits
from minirc.course.grading.submissions import File, Submission
from minirc.course.grading.versions import Version, in_question

_planning = Lock()  # it may run a solution, and minirc has one random generator for all threads


@dataclass
class Student:
    submission: Submission
    found: dict[str, list[Version]]  # by exercise: all that were handed in
    versions: dict[str, list[Version]]  # those that are marked
    held: list[str] = field(default_factory=list)  # why the instructor has to decide
    chosen: dict[str, int] = field(default_factory=dict)  # the place of the best in `versions`
    grades: list[Grade] = field(default_factory=list)
    written: dict[str, float] = field(default_factory=dict)  # the instructor's own marks
    penalty: float = 0  # percent, for lateness

    @property
    def earned(self) -> float:
        return sum(grade.points for grade in self.grades) + sum(self.written.values())

    @property
    def total(self) -> float:
        return self.earned * (1 - self.penalty / 100)

    @property
    def marked(self) -> list[Version]:
        return [each for them in self.versions.values() for each in them]

    @property
    def claims(self) -> list[str]:
        """The IDs that their personal files were made for."""
        return sorted({each.claim for each in self.marked} - {""})

    def source(self, name: str) -> Version:
        return self.versions[name][self.chosen.get(name, -1)]

    def others(self) -> list[File]:
        """The files of code that answer no exercise."""
        answering = {each.file.place for them in self.found.values() for each in them}
        return [file for file in self.submission.code if file.place not in answering]

    def unplaced(self) -> list[tuple[str, str]]:
        """Each file that was not graded, and why."""
        reasons = {
            file.place: "no cell answers an exercise"
            if file.cells
            else "its name matches no exercise"
            for file in self.others()
        }
        for name, versions in self.found.items():
            reason = f"{name} is not being graded"
            if name in self.versions:
                reason = f"{self.source(name).place} was graded instead"
            reasons |= {version.file.place: reason for version in versions}
        for name in self.versions:
            reasons.pop(self.source(name).file.place, None)
        return [*self.submission.unplaced, *reasons.items()]


def enrolled(
    submission: Submission, found: dict[str, list[Version]], course: Assignment
) -> Student:
    """Held, if an exercise has no answer and a file that cannot be graded may be that answer."""
    versions = {n: in_question(found[n]) for n in course.names if n in found}
    student = Student(submission, found, versions)
    for name in course.names:
        if not any(version.is_begun for version in versions.get(name, ())):
            needs = course.exercise(name).needs
            misnamed = [file.place for file in student.others() if needs <= defined_in(file.text)]
            if places := [*misnamed, *submission.unread]:
                student.held.append(f"{name} may be in {places[0]}, which could not be graded")
                break
    return student


def grade_all(
    students: Sequence[Student], course: Assignment, limits: Limits, jobs: int
) -> Generator[Student, None, None]:
    """Fill in each student's grades, and yield them as they are finished."""
    if supervisor.NO_PROCESSES:
        yield from (grade_one(student, course, limits) for student in students)
        return
    pool = ThreadPoolExecutor(jobs)  # each thread only waits for a process
    try:
        waiting = [pool.submit(grade_one, student, course, limits) for student in students]
        yield from (future.result() for future in as_completed(waiting))
    except BaseException:
        limits.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def grade_one(student: Student, course: Assignment, limits: Limits) -> Student:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        work = Path(scratch).resolve()
        _write_helpers(student, work)
        with _planning:
            plans = [
                folder.planned(each.exercise, work / each.exercise.file_name, each.code)
                for each in student.marked
            ]
        marked = list(folder.carried_out(plans, limits, work))
    for name in course.names:
        missing = Outcome("missing", f"No {name}.py was handed in.", "missing")
        grades = [grade for grade in marked if grade.name == name]
        if grades:
            student.chosen[name] = max(range(len(grades)), key=lambda i: (grades[i].points, i))
        best = grades[student.chosen[name]] if grades else graded(course.exercise(name), [missing])
        student.grades.append(best)
        if any(outcome.cause == UNDECIDED.cause for grade in grades for outcome in grade.failed):
            student.held.append(f"the computer was too busy to finish {name}; grade again")
    return student


def _write_helpers(student: Student, work: Path) -> None:
    """An answer may import what lay beside it. Only names that Python can import are written."""
    homes = {each.file.folder for each in student.marked}
    scripts = [file for file in student.submission.code if not file.cells]
    scripts.sort(key=lambda file: (file.sent, file.stem == file.full_stem, file.time))
    texts = {
        (*file.folder[len(home) :], file.stem): file.text
        for file in scripts
        for home in homes
        if file.folder[: len(home)] == home
    }
    for parts, text in (texts | {(n,): student.source(n).code for n in student.versions}).items():
        if all(part.isidentifier() for part in parts):
            path = work.joinpath(*parts[:-1], f"{parts[-1]}.py")
            with suppress(OSError, UnicodeError):  # Windows keeps some names for itself
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"\n\n{text}", "utf-8")  # a coding line is now too low to count
