"""Grading every submission, each in a temporary folder and a process of its own."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

from minirc.course.exercises import folder, personal, supervisor
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.catalogue import EXERCISES
from minirc.course.exercises.scoring import Grade, Outcome, graded
from minirc.course.exercises.sources import decoded, same_code
from minirc.course.exercises.supervisor import Limits
from minirc.course.exercises.worker import Task
from minirc.course.grading.identities import Ruling, rulings
from minirc.course.grading.submissions import File, Submission
from minirc.errors import InputError

_planning = Lock()  # it may run a solution, and minirc has one random generator for all threads


@dataclass
class Student:
    submission: Submission
    chosen: dict[str, File]  # by exercise
    claims: dict[str, str]  # the ID that each personal file was made for
    rulings: dict[str, Ruling] = field(default_factory=dict)  # by ID
    grades: list[Grade] = field(default_factory=list)

    @property
    def total(self) -> float:
        return sum(grade.points for grade in self.grades)


def handed_in(submissions: Sequence[Submission], course: Assignment) -> set[str]:
    return {name for each in submissions for name, _, _ in each.answers(_known(course))}


def _known(course: Assignment) -> list[str]:
    return [*course.own, *EXERCISES, *personal.NAMES]


def enrolled(
    submissions: Sequence[Submission], course: Assignment, known: Sequence[set[str]]
) -> list[Student]:
    """`known` has the spellings of each student's names and numbers."""
    students = [sorted_out(submission, course) for submission in submissions]
    claims = [set(student.claims.values()) for student in students]
    for student, found in zip(students, rulings(claims, known), strict=True):
        student.rulings = found
    return students


def sorted_out(submission: Submission, course: Assignment) -> Student:
    """Choose a file for each exercise, and list all the others."""

    def claim(file: File) -> str:
        return personal.made_for(_text(file)) or submission.started_as or submission.name

    def is_begun(name: str, file: File) -> bool:
        starter = replace(course, student=claim(file)).exercise(name).starter
        return not same_code(_text(file), starter)

    copies, chosen = defaultdict(list), {}
    for name, is_exact, file in submission.answers(_known(course)):
        copies[name].append((is_exact, file))
    reasons = {file.place: "its name is no exercise's" for file in submission.code}
    for name, files in copies.items():
        if name not in course.names:
            reasons |= {file.place: f"{name} is not being graded" for _, file in files}
            continue
        ranks = [(len(files) > 1 and is_begun(name, f), exact, f.rank) for exact, f in files]
        chosen[name] = best = files[ranks.index(max(ranks))][1]
        reasons |= {file.place: f"{best.place} was graded instead" for _, file in files}
        del reasons[best.place]
    submission.unplaced += reasons.items()
    claims = {name: claim(chosen[name]) for name in personal.NAMES if name in chosen}
    return Student(submission, chosen, claims)


def _text(file: File) -> str:
    try:
        return decoded(file.content, file.place)
    except InputError:
        return ""


def grade_all(
    students: Sequence[Student], course: Assignment, limits: Limits, jobs: int
) -> Iterator[Student]:
    """Fill in each student's grades."""
    if supervisor.NO_PROCESSES:
        yield from (grade_one(student, course, limits) for student in students)
        return
    pool = ThreadPoolExecutor(jobs)  # each thread only waits for a process
    try:
        yield from pool.map(lambda student: grade_one(student, course, limits), students)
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
            plans = [_plan(student, course, name, work) for name in course.names]
        student.grades = list(folder.carried_out(plans, limits, work))
    return student


def _plan(student: Student, course: Assignment, name: str, work: Path) -> Task | Grade:
    claim = student.claims.get(name, "")
    exercise = replace(course, student=claim).exercise(name)
    if name not in student.chosen:
        return graded(exercise, [Outcome("missing", f"No {name}.py was handed in.", "missing")])
    if claim and not (ruling := student.rulings[claim]).accepted:
        return graded(exercise, [Outcome("wrong", ruling.note, "made for another student")])
    return folder.planned(exercise, work / exercise.file_name, student.chosen[name].content)


def _write_helpers(student: Student, work: Path) -> None:
    """An answer may import what lay beside it. Only names that Python can import are written."""
    homes = {file.folder for file in student.chosen.values()}
    files: dict[tuple[str, ...], File] = {
        (*file.folder[len(home) :], file.stem): file
        for file in sorted(student.submission.code, key=lambda file: file.rank)
        for home in homes
        if file.folder[: len(home)] == home
    }
    for parts, file in (files | {(name,): f for name, f in student.chosen.items()}).items():
        if all(part.isidentifier() for part in parts):
            path = work.joinpath(*parts[:-1], f"{parts[-1]}.py")
            with suppress(OSError):  # Windows keeps some names for itself
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(
                    f"\n\n{_text(file)}", "utf-8"
                )  # a coding line is now too low to count
