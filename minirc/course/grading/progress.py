"""The file that keeps each finished student, so that grading can go on after it was stopped.

A line holds one student's outcomes, under a hash of all that they depend on. So a student whose
files have changed since is graded afresh, and everyone is if the course or a limit has.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import minirc
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.scoring import Outcome, graded
from minirc.course.exercises.supervisor import Limits
from minirc.course.grading.classroom import Student

FORMAT = 1


class Progress:
    def __init__(self, path: Path, course: Assignment, limits: Limits) -> None:
        self.path, self.course, self.lines = path, course, dict[str, Any]()
        setting = minirc.__version__, limits.seconds, limits.megabytes
        self.setting = _hash(setting, course.without_solutions().as_json())
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, LookupError, TypeError):  # a line may have been cut short
                if (stored := json.loads(line))["format"] == FORMAT:
                    self.lines[stored["key"]] = stored

    def restore(self, student: Student) -> bool:
        """Fill in the student's grades, if they were kept."""
        if stored := self.lines.get(self._key(student)):
            student.chosen = stored["chosen"]
            for name, outcomes in zip(self.course.names, stored["outcomes"], strict=True):
                exercise = self.course.exercise(name)
                if name in student.versions:
                    exercise = student.source(name).exercise
                student.grades.append(graded(exercise, [Outcome(**x) for x in outcomes]))
        return bool(stored)

    def keep(self, student: Student) -> None:
        outcomes = [[asdict(outcome) for _, outcome in grade.parts] for grade in student.grades]
        line = {"format": FORMAT, "key": self._key(student), "chosen": student.chosen}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(line | {'outcomes': outcomes})}")

    def _key(self, student: Student) -> str:
        return _hash(self.setting, student.submission.code, student.versions)


def _hash(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()
