"""Marks one file. The grader runs this in a process of its own, as the file may do anything."""

import importlib
import io
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType

import numpy as np

import minirc
from minirc.course.exercises.catalogue import EXERCISES
from minirc.course.exercises.marking import Marker
from minirc.files.writing import write_json

MOST_PRINTED = 1000  # characters


class Opening(io.StringIO):
    """Keeps the start of what is printed. A loop may print without end."""

    def write(self, text: str) -> int:
        super().write(text[: MOST_PRINTED - self.tell()])
        return len(text)


def mark(name: str, path: Path) -> tuple[str, str]:
    """The status and the hint."""
    work, printed = ModuleType("exercise"), Opening()
    work.__file__ = str(path)
    sys.modules[work.__name__] = work  # dataclasses look for it there
    solution = importlib.import_module(f"minirc.course.exercises.solutions.{name}")
    status = "error"
    try:
        with redirect_stdout(printed), redirect_stderr(printed), np.errstate(all="ignore"):
            exec(compile(path.read_bytes(), path, "exec"), vars(work))
            status = "wrong"  # from here on, the file has loaded
            minirc.seed(0)
            EXERCISES[name].mark(Marker(work, solution))
        return "passed", ""
    except (Exception, SystemExit) as error:
        if isinstance(error.__cause__ or error, NotImplementedError):
            status, hint = "not started", _explained(error.__cause__ or error, path)
        else:
            hint = _explained(error, path)
    if printed.getvalue():
        hint += f"\nIt printed:\n{printed.getvalue().rstrip()}"
    return status, hint


def _explained(error: BaseException, path: Path) -> str:
    """Our checks speak for themselves. A crash gets the student's own line, not a traceback."""
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    own = [frame for frame in frames if frame.filename == str(path)]
    if isinstance(error, AssertionError) and (error.__cause__ or not own):
        message = str(error)
    else:
        message = "".join(traceback.format_exception_only(error)).rstrip()
    return message + (f"\n  In line {own[-1].lineno}: {own[-1].line}" if own else "")


if __name__ == "__main__":
    exercise, file, result = sys.argv[1:]
    sys.path.append(str(Path(file).parent))  # for helpers that the student keeps beside it
    write_json(result, mark(exercise, Path(file)))
