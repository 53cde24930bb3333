"""What the pages with exercises ask of Python. The marking is that of `minirc exercises check`."""

import base64
import hashlib
import io
import re
import tempfile
import time
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from minirc.course.exercises import folder, personal
from minirc.course.exercises.assignment import MANIFEST, OURS, PERSONAL, Assignment
from minirc.course.exercises.supervisor import Limits
from minirc.course.grading.submissions import of_one
from minirc.errors import InputError
from website.in_browser import hurried, replying

HERE = Path(__file__).parent


@cache
def course() -> Assignment:
    """A build with --course puts the students' copy beside this file."""
    return Assignment.load(HERE) if (HERE / MANIFEST).exists() else Assignment()


def described(assignment: Assignment, name: str) -> dict[str, Any]:
    """An exercise for the page, which stores the work on it under its `key`."""
    exercise = assignment.exercise(name)
    task = re.sub("Made for student: .*", "", exercise.starter)  # an ID has many spellings
    return {
        "name": name,
        "key": f"{name}/{personal.plain(assignment.student)}" if name in PERSONAL else name,
        "title": exercise.title,
        "level": exercise.level,
        "points": exercise.points,
        "starter": exercise.starter,
        "version": hashlib.sha256(task.encode()).hexdigest()[:12],
    }


def personal_exercises(student: str) -> dict[str, Any]:
    assignment = _assignment(student)
    return {"exercises": [described(assignment, name) for name in PERSONAL]}


def check(name: str, text: str, student: str) -> dict[str, Any]:
    assignment = _assignment(student if name in PERSONAL else "")
    exercise, is_practice = assignment.exercise(name), assignment.is_practice(name)
    with tempfile.TemporaryDirectory() as empty:
        path = Path(empty, exercise.file_name)
        plan = folder.planned(exercise, path, text, hints=True, repair=is_practice)
        [grade] = folder.carried_out([plan], Limits())
    return {
        "status": grade.status,
        "verdict": str(grade).partition("\n")[0].removeprefix(name).strip(),
        "points": grade.points,
        "hint": grade.hint.replace(f"\nIt printed:\n{grade.first_fault.printed}", ""),
        "line": grade.line,
        "printed": grade.printed,
        "repair": grade.repair,
    }


def packed(stored: dict[str, str], student: str) -> dict[str, Any]:
    """A zip of the folder that `minirc exercises start` makes, with the texts stored by key."""
    assignment = _assignment(student)
    files, others = assignment.starters(), set()
    for key, text in stored.items():
        name, _, owner = key.partition("/")
        if owner not in ("", personal.plain(student)):
            others.add(owner)
        elif name.isidentifier():  # also an exercise that the site had in an earlier week
            files[f"{name}.py"] = text
    names = [name for name in (*assignment.own, *OURS) if f"{name}.py" in files]
    files[MANIFEST] = replace(assignment, names=list(dict.fromkeys(names))).as_json()
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text.encode(errors="replace"))
    # `grade` takes a zip's name for the student's, and "work (1).zip" for a copy of "work.zip".
    stem = re.sub(r"[^\w.@-]+", "-", student).strip(".-") or time.strftime("work-%Y-%m-%d-%H%M%S")
    encoded = base64.b64encode(content.getvalue()).decode()
    return {"name": f"{stem}.zip", "content": encoded, "otherIds": sorted(others)}


def unpacked(name: str, content: str, student: str) -> dict[str, Any]:
    """The answers in a file, by key, as `grade` finds them. Its ID replaces the page's."""
    with tempfile.TemporaryDirectory() as inbox:
        Path(inbox, name).write_bytes(base64.b64decode(content))
        found = of_one(Path(inbox), "")
    known, left_out = (*course().own, *OURS), [f"{file}: {why}" for file, why in found.unplaced]
    files = {}
    for file in sorted(found.code, key=lambda file: file.time):
        if file.stem in known and not file.cells:
            files[file.stem] = file.text
        else:
            left_out.append(f"{file.place}: it is not the .py file of an exercise on this site")
    if not files:
        raise InputError(" ".join([f"{name} holds no exercise.", *(f"{x}." for x in left_out)]))
    owners = (personal.made_for(files[name]) for name in PERSONAL if name in files)
    assignment = _assignment(found.started_as or next(owners, "") or student)
    if not assignment.student and files.keys() & PERSONAL:
        raise InputError(f"{name} does not say whom it was made for. Enter your ID, then open it.")
    exercises = [described(assignment, name) | {"text": text} for name, text in files.items()]
    return {"student": assignment.student, "exercises": exercises, "leftOut": left_out}


def _assignment(student: str) -> Assignment:
    try:
        return course().for_student(student) if student else course()
    except InputError:
        raise InputError("An ID is one line of text, with at least one letter or digit.") from None


reply = replying(personal_exercises, check, hurried(check), packed, unpacked)
