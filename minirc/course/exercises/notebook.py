"""An exercise in a cell of a notebook, or of a script whose cells begin with `# %%`.

The cell counts as the exercise's file, so it gets the same grade here as when it is handed in.
"""

import json
import linecache
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from minirc.course.exercises import folder
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.cases import Exercise
from minirc.course.exercises.sources import CHECK
from minirc.course.exercises.supervisor import Limits
from minirc.errors import InputError
from minirc.files.writing import PathLike

ALONE = "`check` grades its own cell alone, so the whole answer has to be in that cell."


def starter(name: str, course: PathLike | None = None, student: str | None = None) -> None:
    """Print the exercise, to be copied into a cell. `course` is the students' copy of one."""
    exercise, given = _chosen(name, course, student), [f'"{name}"']
    given += [f"course={str(course)!r}"] if course else []
    given += [f"student={student!r}"] if student else []
    print(f"{exercise.starter}\n\nexercises.check({', '.join(given)})")


def check(name: str, course: PathLike | None = None, student: str | None = None) -> None:
    """Grade the cell that makes this call, and print the verdict with a hint."""
    caller = sys._getframe(1)
    if caller.f_globals.get("__name__") == "exercise":  # this is the grader's run of that cell
        return
    exercise = _chosen(name, course, student)
    linecache.checkcache(caller.f_code.co_filename)  # a script may be edited, and run again
    lines = linecache.getlines(caller.f_code.co_filename, caller.f_globals)
    if not lines:
        raise InputError("`check` reads the code round it; call it in a notebook or a saved script")
    marks = [i for i, line in enumerate(lines) if re.match(r"# ?%%(\s|$)", line)]
    first = max((i for i in marks if i < caller.f_lineno), default=0)
    last = min((i for i in marks if i >= caller.f_lineno), default=len(lines))
    cell = "\n" * first + "".join(lines[first:last])  # its lines keep their numbers
    if not re.search(r"\b(def|class|lambda)\b", cell):
        print(f"{exercise.name:25} not started\n    {ALONE}")
        return
    plan = folder.planned(exercise, Path.cwd() / f"{exercise.name} cell", cell)
    [grade] = folder.carried_out([plan], Limits())
    print(grade)
    if {outcome.cause for outcome in grade.failed} & {"renamed or removed", "unknown name"}:
        print(f"    {ALONE}")


def _chosen(name: str, course: PathLike | None, student: str | None) -> Exercise:
    assignment = Assignment.load(Path(course)) if course else Assignment()
    assignment = assignment.choosing([name]).for_student(student)
    return assignment.exercise(assignment.names[0])


def cells(content: bytes) -> Iterator[tuple[str, str]]:
    """The name and the code of each exercise in a notebook's file."""
    for cell in json.loads(content)["cells"]:
        if cell["cell_type"] == "code":
            code = "".join(cell["source"])
            yield from ((name, code) for name in dict.fromkeys(CHECK.findall(code)))
