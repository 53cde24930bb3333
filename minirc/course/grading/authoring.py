"""A course is a folder: course.toml, and one file an exercise with its solution and its cases."""

import hashlib
import re
import secrets
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from minirc.course import crashes
from minirc.course.exercises import exercise_file, folder, supervisor
from minirc.course.exercises.answer_key import with_answers
from minirc.course.exercises.assignment import (
    EDITION,
    MANIFEST,
    OURS,
    Assignment,
    UnknownExercise,
    encoded,
)
from minirc.course.exercises.cases import Exercise
from minirc.course.exercises.personal import plain
from minirc.course.exercises.sources import decoded
from minirc.course.exercises.worker import Task
from minirc.errors import InputError
from minirc.files.reading import read_text
from minirc.files.writing import write_text

SETTINGS = "course.toml"
TABLES = {
    "points": "exercise a number above 0",
    "written": "part a number above 0",
    "late": "percent as a number above 0, without %",
    "weeks": 'week a list, as ["derive_sigmoid"]',
}
RESERVED = (*OURS, "student", "total")  # the last two are columns of grades.csv
NEW_SETTINGS = """\
format = {edition}
secret = "{secret}"  # makes the personal exercises this course's own

[points]  # the exercises of minirc's that this course sets too, and what each is worth
# derive_sigmoid = 5
# derive_personal = 10

[written]  # what you mark yourself, and its points; `grade --marks FILE` adds them
# report = 40

[late]  # what late work loses of its points: either of these, or both
# percent = 10
# percent_per_day = 5

[weeks]  # a week's name stands for its exercises in every command
# week1 = ["derive_sigmoid", "{name}"]
"""
NEW_EXERCISE = '''\
"""Derive the backward: softplus.

`grad` is d loss / d y. Return d loss / d x. The derivative is a function that you have met.
"""

import numpy as np

from minirc import primitive


@primitive
def softplus(x):
    """y = ln(1 + exp(x)), for each entry."""
    y = np.logaddexp(0, x)

    def backward(grad):
        # BEGIN SOLUTION
        return grad * np.exp(x - y)
        # END SOLUTION

    return y, backward


# BEGIN CASES
# Students get none of the text from here on.
from minirc.course.exercises import call, mistake, normal, part

MAY_USE = []  # beside NumPy; for example "operations", on Tensors, or "nn.Linear"

PARTS = [
    part("ordinary inputs", 6, call("softplus", normal(2, 3)), call("softplus", normal(5))),
    part("large inputs", 4, call("softplus", np.array([-800.0, 3.0, 800.0])), hidden=True),
]

MISTAKES = [  # an answer that behaves like the solution with this edit gets this hint
    mistake("inner derivative left out", "exp(x) is inside the ln.", "exp(x - y)", "exp(-y)"),
]
'''


def new(course: Path, name: str) -> Path:
    name = name.removesuffix(".py")
    _check_name(name)
    path = course / f"{name}.py"
    if path.exists():
        raise InputError(f"{path} exists already; edit it, or choose another name")
    if not (course / SETTINGS).exists():
        if (course / MANIFEST).exists():
            raise InputError(f"{course} is a students' copy; name the course's own folder")
        write_text(
            course / SETTINGS,
            NEW_SETTINGS.format(secret=secrets.token_hex(16), name=name, edition=EDITION),
        )
    write_text(path, NEW_EXERCISE)
    return path


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError(f"{name!r} cannot name an exercise; use letters, digits and _")
    if name in RESERVED:
        raise InputError(f"minirc uses the name {name} already; choose another")


def is_course(source: Path) -> bool:
    return (source / SETTINGS).is_file()


def opened(source: Path | None) -> Assignment:
    """A course, its students' copy, or with None minirc's own exercises."""
    if source is None:
        return Assignment()
    if not is_course(source):
        if (source / MANIFEST).is_file():
            return Assignment.load(source)
        raise InputError(
            f"{source} has no {SETTINGS} or {MANIFEST}; name a folder that `minirc exercises new` "
            "or `publish` wrote"
        )
    settings = _settings(source / SETTINGS)
    secret, points, weeks, written = (settings[x] for x in ("secret", "points", "weeks", "written"))
    own = {p.stem: _exercise(p, secret) for p in sorted(source.glob("[!_.]*.py"))}
    if taken := written.keys() & {*own, *weeks, *RESERVED}:
        raise InputError(f"{source / SETTINGS}: the name {min(taken)} is taken; choose another")
    key = hashlib.sha256(f"personal exercises\n{secret}".encode()).hexdigest()
    course = Assignment(list(own), own, key=key, edition=settings["format"], written=written)
    try:
        names = course.choosing([*points, *own]).names
        chosen = {week: course.choosing(wanted) for week, wanted in weeks.items()}
    except UnknownExercise as error:
        raise InputError(f"{source / SETTINGS}: {error}") from None
    names = list(dict.fromkeys([*names, *(name for x in chosen.values() for name in x.names)]))
    weeks = {week: [*x.names, *x.written] for week, x in chosen.items()}
    if not names:
        raise InputError(f"{source} sets no exercise; add one with `minirc exercises new`")
    return replace(course, names=names, points=points, weeks=weeks, late=settings["late"])


def _settings(path: Path) -> dict[str, Any]:
    try:
        found = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if found.get("format") not in range(1, EDITION + 1):
        raise InputError(f"{path} does not say format = {EDITION}; is it from a newer minirc?")
    if unknown := found.keys() - {"format", "secret", *TABLES}:
        raise InputError(
            f"{path}: {min(unknown)} is misspelt, or belongs under one of {list(TABLES)}"
        )
    if not (isinstance(found.get("secret"), str) and found["secret"]):
        raise InputError(f'{path} needs a line such as secret = "{secrets.token_hex(16)}"')
    for table in TABLES:
        is_valid = _is_names if table == "weeks" else _is_points
        entries = found.setdefault(table, {})
        if not (isinstance(entries, dict) and all(map(is_valid, entries.values()))):
            raise InputError(f"{path}: under [{table}], give each {TABLES[table]}")
    if any(x not in ("percent", "percent_per_day") or n > 100 for x, n in found["late"].items()):
        raise InputError(f"{path}: [late] takes percent and percent_per_day, each at most 100")
    return found


def _is_points(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < float("inf")


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, str) for x in value)


def _exercise(path: Path, secret: str) -> Exercise:
    _check_name(path.stem)
    exercise = exercise_file.read(path, "course", secret)
    with crashes.reported(f"{path}: "):
        encoded(exercise.parts)  # as the students' copy will store them
    return exercise


def verify(course: Assignment) -> None:
    """Each solution earns all of its points, and each starter none."""
    tasks = [
        Task(with_answers(exercise), Path(Path.cwd().anchor, "nowhere", exercise.file_name), text)
        for exercise in course.own.values()
        if exercise.solution and exercise.name in course.names
        for text in (exercise.solution, exercise.starter)
    ]
    grades = list(supervisor.run(tasks, supervisor.Limits()))
    for solved, started in zip(grades[::2], grades[1::2], strict=True):
        if solved.failed:
            advice = "\nList what it needs in MAY_USE." * solved.failed[0].voids
            raise InputError(f"the solution of {solved.name} does not pass:\n{solved.hint}{advice}")
        if free := [part.name for part, outcome in started.parts if outcome.status == "passed"]:
            raise InputError(
                f"the starter of {started.name} passes the part {free[0]!r} as it is; put more of "
                "the answer between the markers, or give that part a case that the starter fails"
            )


def publish(source: Path, out: Path, names: list[str]) -> Assignment:
    """Write the students' copy, which is a folder such as `start` writes."""
    if not is_course(source):
        raise InputError(f"{source} has no {SETTINGS}; begin a course with `minirc exercises new`")
    if is_course(out) or source.resolve().is_relative_to(out.resolve()):
        raise InputError(
            f"{out} holds the course itself, with its solutions; publish to another folder"
        )
    course = opened(source).choosing(names)
    secret = _settings(source / SETTINGS)["secret"]
    # Format 1's manual set courses with "any text", and those may be under way.
    if plain(secret) in ("changethis", *["anytext"] * (course.edition > 1)):
        raise InputError(
            f"{source / SETTINGS}: everyone knows the secret {secret!r}; write one of your own, "
            f'such as secret = "{secrets.token_hex(16)}". That changes the personal exercises, so '
            f"if students have theirs already, run `minirc exercises start {out} --from {source}` "
            "with the old one instead"
        )
    verify(course)
    copy = course.for_students()
    texts = copy.starters()
    before = Assignment.load(out).starters() if (out / MANIFEST).exists() else {}
    for path in sorted(out.glob("*.py")):
        if decoded(path.read_bytes(), path) not in (texts.get(path.name), before.get(path.name)):
            raise InputError(
                f"{path} is not a starter as published; move it, or use another folder"
            )
    copy.save(out)
    for name in before.keys() - texts.keys():
        (out / name).unlink(missing_ok=True)
    for name, text in (texts | {"README.md": folder.readme(copy)}).items():
        write_text(out / name, text)
    return copy
