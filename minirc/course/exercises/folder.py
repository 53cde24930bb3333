"""A student's folder: writing the starters into it, and grading what it holds."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from minirc.course.exercises import personal, supervisor
from minirc.course.exercises.answer_key import with_answers
from minirc.course.exercises.assignment import MANIFEST, OURS, PERSONAL, Assignment
from minirc.course.exercises.cases import Exercise
from minirc.course.exercises.catalogue import FIRST_TWENTY
from minirc.course.exercises.scoring import Grade, Outcome, graded
from minirc.course.exercises.sources import decoded, same_code
from minirc.course.exercises.supervisor import Limits
from minirc.course.exercises.worker import Task
from minirc.errors import InputError
from minirc.files.writing import write_text

README = """\
# Exercises

Each file is one exercise, with its task at the top. None depends on another. In this folder:

    minirc exercises list .        lists them, from easy to hard
    minirc exercises check .       grades them all
    minirc exercises check . NAME  grades one, and always gives a hint

Keep exercises.json, which tells `check` what was set. Hand in the .py files under their own names.
"""


def readme(assignment: Assignment) -> str:
    return f"{README}\n{assignment.terms()}".rstrip() + "\n"


def start(folder: Path, assignment: Assignment) -> tuple[list[str], list[str]]:
    """Write the files that the folder lacks. Returns the names written, and the names kept."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the exercises")
    assignment, names = assignment.for_students(), assignment.names
    if folder.is_dir() and any(folder.glob("*.py")):
        assignment = _joined(assigned(folder, present=True), assignment, folder)
    texts = replace(assignment, names=names).starters() | {"README.md": readme(assignment)}
    kept = [name for name in texts if os.path.lexists(folder / name)]
    written = [name for name in texts if name not in kept]
    assignment.save(folder)
    for name in written:
        write_text(folder / name, texts[name])
    return written, kept


def _joined(old: Assignment, new: Assignment, folder: Path) -> Assignment:
    """Last week's exercises and this week's."""
    generated = [f"{name}.py" for name in PERSONAL if (folder / f"{name}.py").exists()]
    key, student = new.key or old.key, new.student or old.student
    if generated and (key, personal.plain(student)) != (old.key, personal.plain(old.student)):
        raise InputError(
            f"{folder / generated[0]} was made for another student or course (its ID is "
            f"{old.student!r}); start in a new folder, or move {' and '.join(generated)} away"
        )
    course = old if old.key and not new.key else new
    return replace(
        course,
        names=list(dict.fromkeys([*old.names, *new.names])),
        own=old.own | new.own,
        points=old.points | new.points,
        written=old.written | new.written,
        student=student,
        edition=old.edition if generated else course.edition,
    )


def assigned(folder: Path, present: bool = False) -> Assignment:
    """What `start` set. Without its record: the first twenty, and any other whose file is there."""
    if (folder / MANIFEST).exists():
        return Assignment.load(folder)
    there = [name for name in OURS if (folder / f"{name}.py").is_file()]
    names = [n for n in OURS if n in there or n in FIRST_TWENTY]
    generated = [(folder / f"{name}.py").read_bytes() for name in PERSONAL if name in there]
    student = next((personal.made_for(decoded(content, folder)) for content in generated), "")
    return Assignment(there if present else names, student=student, edition=1)


def grade(
    folder: Path, exercises: Sequence[Exercise], limits: Limits, hints: bool, repair: bool
) -> Iterator[Grade]:
    """Grade each exercise's file. An untouched one is run only for the sake of its `hints`."""
    plans = []
    for exercise in exercises:
        path = (folder / exercise.file_name).absolute()
        try:
            plans.append(planned(exercise, path, path.read_bytes(), hints, repair))
        except OSError:
            flag = " DIR --student ID" if exercise.name in PERSONAL else ""
            hint = f"There is no {path.name}; `minirc exercises start{flag}` writes it again."
            plans.append(graded(exercise, [Outcome("missing", hint, "missing")]))
    return carried_out(plans, limits)


def planned(
    exercise: Exercise, path: Path, content: bytes | str, hints: bool = False, repair: bool = False
) -> Task | Grade:
    """The task of marking this file, or its grade if that is plain without running it."""
    try:
        text = content if isinstance(content, str) else decoded(content, path.name)
    except InputError as error:
        return graded(exercise, [Outcome("error", str(error), "not a text file")])
    exercise = exercise.as_begun(text)
    untouched = same_code(text, exercise.starter)
    if untouched and not hints:
        return graded(exercise, [Outcome("not started", "", "not started")])
    return Task(with_answers(exercise), path, text, untouched, repair)


def carried_out(
    plans: Sequence[Task | Grade], limits: Limits, cwd: Path | None = None
) -> Iterator[Grade]:
    tasks = [plan for plan in plans if isinstance(plan, Task)]
    with closing(supervisor.run(tasks, limits, cwd)) as grades:
        for plan in plans:
            grade = next(grades) if isinstance(plan, Task) else plan
            if isinstance(plan, Task) and plan.untouched and grade.status == "wrong":
                grade = graded(plan.exercise, [replace(grade.failed[0], status="not started")])
            yield grade
