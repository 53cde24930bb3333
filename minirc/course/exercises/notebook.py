"""An exercise in a cell of a notebook, or of a script whose cells begin with `# %%`.

cells.py finds the answer, here as when the notebook is handed in, so both give the same grade.
"""

import linecache
import sys
from pathlib import Path
from types import FrameType

from minirc.course.exercises import folder
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.cells import Notebook, split_script
from minirc.course.exercises.supervisor import Limits
from minirc.errors import InputError
from minirc.files.writing import PathLike


def starter(name: str, course: PathLike | None = None, student: str | None = None) -> None:
    """Print the exercise, to be copied into a cell. `course` is the students' copy of one."""
    assignment, given = _chosen(name, course, student), [f'"{name}"']
    exercise = assignment.exercise(assignment.names[0])
    given += [f"course={str(course)!r}"] if course else []
    given += [f"student={student!r}"] if student else []
    print(f"{exercise.starter}\n\nexercises.check({', '.join(given)})")


def check(
    name: str, course: PathLike | None = None, student: str | None = None, *, repair: bool = False
) -> None:
    """Grade the latest answer in the cells that have run, and print the verdict with a hint.

    With `repair`, the hint gives the edit that repairs a backward. That is refused for graded work.
    """
    caller = sys._getframe(1)
    if caller.f_globals.get("__name__") == "exercise":  # this is the grader's run of that cell
        return
    assignment, cells = _chosen(name, course, student), _cells_so_far(caller)
    exercise = assignment.exercise(assignment.names[0])
    if repair:
        assignment.check_practice([exercise.name])
    if not any(cells):
        raise InputError("`check` reads the code round it; call it in a notebook or a saved script")
    answer = Notebook(cells, assignment.known()).latest(exercise.name)
    if answer is None:
        names = " or ".join(f"`{name}`" for name in sorted(exercise.needs))
        print(f"{exercise.name:25} not started\n    No cell that has run defines {names}.")
        return
    plan = folder.planned(exercise, Path.cwd() / f"{exercise.name} cell", answer, repair=repair)
    print(*folder.carried_out([plan], Limits()))


def _cells_so_far(caller: FrameType) -> list[str]:
    """What IPython has run, as it was typed, and then the caller's own file up to its cell."""
    shell = caller.f_globals.get("get_ipython")
    history = shell().history_manager.input_hist_raw if shell else []
    linecache.checkcache(caller.f_code.co_filename)  # a script may be edited, and run again
    script = "".join(linecache.getlines(caller.f_code.co_filename, caller.f_globals))
    return [*history, *(cell for line, cell in split_script(script) if line <= caller.f_lineno)]


def _chosen(name: str, course: PathLike | None, student: str | None) -> Assignment:
    assignment = Assignment.load(Path(course)) if course else Assignment()
    return assignment.choosing([name]).for_student(student)
