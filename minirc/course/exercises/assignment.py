"""A choice of exercises, and the file exercises.json in which a folder remembers it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from minirc.course.exercises import cases, catalogue, personal, variant_exercises
from minirc.course.exercises.answer_key import with_answers
from minirc.course.exercises.cases import Exercise
from minirc.errors import InputError
from minirc.files.reading import read_text
from minirc.files.writing import write_text

MANIFEST = "exercises.json"
# A course's format, and a folder's, is also the edition of the exercises that it sets and of their
# marking, so that work is graded as it was set. docs/grading.md says how the two differ.
EDITION = 2
PERSONAL = (*personal.NAMES, *variant_exercises.NAMES)
OURS = (*catalogue.NAMES, *PERSONAL)


class UnknownExercise(InputError):
    pass


@dataclass(frozen=True)
class Assignment:
    names: list[str] = field(default_factory=lambda: list(catalogue.NAMES))
    own: dict[str, Exercise] = field(default_factory=dict)  # a course's exercises
    points: dict[str, float] = field(default_factory=dict)  # where a course sets other points
    weeks: dict[str, list[str]] = field(default_factory=dict)
    key: str = ""  # made from the course's secret, for the personal exercises
    student: str = ""
    edition: int = EDITION
    written: dict[str, float] = field(default_factory=dict)  # parts that the instructor marks
    late: dict[str, float] = field(default_factory=dict)  # "percent" and "percent_per_day"

    def exercise(self, name: str) -> Exercise:
        if name in personal.NAMES:
            found = personal.generated(name, self.key, self.student)
        elif name in variant_exercises.NAMES:
            found = variant_exercises.generated(name, self.key, self.student, self.edition)
        else:
            found = self.own.get(name) or catalogue.built_in(name)
        return _as_set(found, self.points.get(name), self.edition > 1 and name not in PERSONAL)

    @property
    def automatic(self) -> float:
        return sum(self.exercise(name).points for name in self.names)

    @property
    def most(self) -> float:
        return self.automatic + sum(self.written.values())

    def is_practice(self, name: str) -> bool:
        """Whether its solution is public, and no course counts it."""
        return name in catalogue.NAMES and not (self.key and name in self.names)

    def check_practice(self, names: Sequence[str]) -> None:
        if graded := [name for name in names if not self.is_practice(name)]:
            raise InputError(
                f"{graded[0]} is personal or comes with a course, so it may be graded, and its "
                "hint gives no repair; ask without that"
            )

    def penalty(self, days: int) -> float:
        """The percent of their points that a student loses who is so many days late."""
        percent = self.late.get("percent", 0) + days * self.late.get("percent_per_day", 0)
        return min(percent, 100) if days else 0

    def terms(self) -> str:
        """What students are told of the written parts and of lateness."""
        told = [
            f"Your instructor marks “{x}”, out of {n:g} points." for x, n in self.written.items()
        ]
        per_day = {"percent": "", "percent_per_day": " for each day or part of a day"}
        if losses := [f"{n:g}% of its points{per_day[kind]}" for kind, n in self.late.items()]:
            told.append(f"Late work loses {', and '.join(losses)}.")
        return " ".join(told)

    def known(self) -> dict[str, Exercise]:
        """Every exercise that a name can stand for, whether it is set or not."""
        return {name: self.exercise(name) for name in (*self.own, *OURS)}

    def starters(self) -> dict[str, str]:
        """By file name. The personal ones are left out until there is a student."""
        names = (name for name in self.names if self.student or name not in PERSONAL)
        return {f"{name}.py": self.exercise(name).starter for name in names}

    def choosing(self, wanted: Sequence[str]) -> "Assignment":
        """Only these exercises and weeks, if any are named. "work/derive_matmul.py" will do."""
        names, known = [], [*self.own, *OURS, *self.written]
        for text in wanted:
            for name in self.weeks.get(text, [text if text in self.written else Path(text).stem]):
                if name not in known:
                    near = get_close_matches(name, [*known, *self.weeks], 1)
                    advice = f"did you mean {near[0]}?" if near else "see `minirc exercises list`"
                    raise UnknownExercise(f"{text} is no exercise; {advice}")
                names.append(name)
        written = {name: points for name, points in self.written.items() if name in names}
        names = [name for name in dict.fromkeys(names) if name not in written]
        if written and not names:
            raise UnknownExercise(f"{wanted[0]} is marked by hand; name an exercise too")
        return replace(self, names=names, written=written) if names else self

    def for_student(self, student: str | None) -> "Assignment":
        """With an ID, two personal exercises come too, unless a personal one is chosen already."""
        chosen = [name for name in self.names if name in PERSONAL]
        if student is None:
            if chosen and not self.student:
                raise InputError(f"{chosen[0]} is made for one student; add --student YOUR_ID")
            return self
        if not personal.plain(student) or not student.isprintable():
            raise InputError(
                f"--student takes an ID on one line, with a letter or digit: {student!r}"
            )
        names = self.names if chosen else [*self.names, *personal.NAMES]
        return replace(self, names=names, student=student.strip())

    def without_solutions(self) -> "Assignment":
        own = {name: with_answers(self.exercise(name)) for name in self.own if name in self.names}
        points = {name: x for name, x in self.points.items() if name not in self.own}
        weeks = {
            week: xs for week, xs in self.weeks.items() if set(xs) <= {*self.names, *self.written}
        }
        return replace(self, own=own, points=points, weeks=weeks)

    def for_students(self) -> "Assignment":
        whole = self.without_solutions()
        own = {
            name: replace(exercise, parts=tuple(p for p in exercise.parts if not p.hidden))
            for name, exercise in whole.own.items()
        }
        return replace(whole, own=own)

    def as_json(self) -> str:
        assert not any(exercise.solution for exercise in self.own.values())
        content = encoded(replace(self, edition=EDITION))  # which is stored once, as the format
        return json.dumps({"format": self.edition, "assignment": content}) + "\n"

    def save(self, folder: Path) -> None:
        write_text(folder / MANIFEST, self.as_json())

    @staticmethod
    def load(folder: Path) -> "Assignment":
        path = folder / MANIFEST
        text, fix = read_text(path), "delete it, and run `minirc exercises start` again"
        try:
            stored = json.loads(text)
            is_newer = stored["format"] > EDITION
            found: Assignment = Assignment() if is_newer else _decoded(stored["assignment"])
            if not all(name.isidentifier() for name in found.names):
                raise ValueError("a name is no file's")
        except (AttributeError, ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(f"{path} is damaged ({error!r}); {fix}") from error
        if is_newer or not {*found.own, *OURS}.issuperset(found.names):
            raise InputError(f"{path} was written by a newer minirc; install that version")
        return replace(found, edition=stored["format"])


@lru_cache(maxsize=200)  # the same Exercise each time, so that its answers are worked out once
def _as_set(exercise: Exercise, points: float | None, charges_once: bool) -> Exercise:
    return replace(exercise.worth(points) if points else exercise, charges_once=charges_once)


STORED = (Assignment, Exercise, cases.Part, cases.Case, cases.Layer, cases.Answer, cases.Behaviour)
# Fields that format 1 lacks are stored only when used, so that a student's older minirc reads it.
LATER = {"edition": EDITION, "written": {}, "late": {}, "charges_once": False, "earlier": None}


def encoded(value: Any) -> Any:
    """As JSON, in which an object of one key names a type that JSON lacks."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"array": [value.dtype.str, value.shape, value.ravel().tolist()]}
    if is_dataclass(value) and isinstance(value, STORED):
        held = {f.name: getattr(value, f.name) for f in fields(value)}
        held = {name: x for name, x in held.items() if name not in LATER or x != LATER[name]}
        return {type(value).__name__: {name: encoded(x) for name, x in held.items()}}
    if isinstance(value, dict):
        return {"dict": [[encoded(key), encoded(x)] for key, x in value.items()]}
    if isinstance(value, list | tuple):
        items = [encoded(x) for x in value]
        return items if isinstance(value, list) else {"tuple": items}
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, bool | int | float | str | None):
        raise TypeError(
            f"a case cannot hold a {type(value).__name__}; give arrays, numbers, text, lists, "
            'dicts, or a Module as layer("nn.Linear", 2, 3)'
        )
    return value


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return [_decoded(x) for x in value] if isinstance(value, list) else value
    [(kind, content)] = value.items()
    if kind == "array":
        dtype = int if content[0] == "<i8" else content[0]  # a browser's indices have 32 bits
        return np.array(content[2], dtype).reshape(content[1])
    if kind in ("dict", "tuple"):
        return (dict if kind == "dict" else tuple)(_decoded(content))
    made = {stored.__name__: stored for stored in STORED}[kind]
    return made(**{name: _decoded(x) for name, x in dict(content).items()})
