"""Marks one file. The grader runs this in a process of its own, as the file may do anything.

A browser has no processes, and gets `mark_here`.
"""

import importlib
import io
import os
import sys
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import numpy as np

import minirc
from minirc.autograd import random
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


class OutOfTime(BaseException):
    """Not an Exception, so that neither `mark` nor a student's `except Exception` catches it."""


def mark_here(name: str, path: Path, seconds: float) -> tuple[str, str]:
    """`mark` in this process. The clock is read before each line in the student's folder."""
    folder, deadline = str(path.parent), time.monotonic() + seconds

    def is_theirs(file: object) -> bool:
        return isinstance(file, str) and os.path.dirname(file) == folder

    def on_line(*_: object) -> Any:
        if time.monotonic() > deadline:
            raise OutOfTime
        return on_line

    def on_call(frame: FrameType, *_: object) -> Any:
        return on_line if is_theirs(frame.f_code.co_filename) else None

    loaded, state = set(sys.modules), random.generator.bit_generator.state
    places, stdin, tracer = sys.path, sys.stdin, sys.gettrace()
    sys.path, sys.stdin = [*places, folder], io.StringIO()
    importlib.invalidate_caches()
    sys.settrace(on_call)
    try:
        return mark(name, path)
    finally:
        sys.settrace(tracer)
        sys.path, sys.stdin, random.generator.bit_generator.state = places, stdin, state
        for module in sys.modules.keys() - loaded:  # a helper may be edited before the next check
            if is_theirs(getattr(sys.modules[module], "__file__", None)):
                del sys.modules[module]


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
