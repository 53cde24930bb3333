"""Marking one file, part by part. supervisor.py runs this in another process, if it can."""

import contextvars
import faulthandler
import importlib
import inspect
import io
import json
import os
import pickle
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from minirc.autograd.support import random
from minirc.checker import GradcheckError, search_seconds
from minirc.course import crashes
from minirc.course.attention_check import AttentionError
from minirc.course.exercises.cases import Case, Exercise, Layer, Part
from minirc.course.exercises.isolation import LENIENT, SKIPPED, guarded
from minirc.course.exercises.marking import Wrong, mark_case, mistakes_in
from minirc.course.exercises.permissions import FOREIGN, Watch, spoken
from minirc.course.exercises.scoring import Outcome, out_of_time
from minirc.course.exercises.sources import CELL_IMPORTS, CHECK, OTHER_CELLS, compiled, parsed

MOST_PRINTED, LONGEST_HINT = 1000, 6000  # characters
BEAT = 0.2  # seconds between two looks at what a file is doing
GRADER = ("numpy", "minirc.checker.", "minirc.course.exercises.", "minirc.course.attention_")
SHARED = re.compile(r"numpy|builtins|minirc(\..+)?")  # the modules that all the files use
ONE_SIZE = crashes.Cause("right for some inputs only", "Is a size written in as a number?")
EXCUSED = Outcome("passed", "counts, since its only mistake has cost an earlier part.")
Report = Callable[[Outcome], object]


@dataclass(frozen=True)
class Task:
    exercise: Exercise
    path: Path  # the file may import others from its folder
    text: str
    untouched: bool = False
    repair: bool = False  # a hint may give it


def mark(task: Task, report: Report, seconds: float) -> None:
    """Report each part's outcome as soon as it is known: the next may never end."""
    context = contextvars.copy_context()
    context.run(search_seconds.set, seconds / 5)  # the search for a hint must not cost a part
    with _as_it_was(task.path.parent) as tampering:
        context.run(_mark, task, report, tampering)


def _mark(task: Task, report: Report, tampering: Callable[[], str]) -> None:
    exercise, work = task.exercise, ModuleType("exercise")
    work.__file__ = str(task.path)
    sys.modules[work.__name__] = work  # dataclasses look for it there
    printed = Opening()
    sys.stdout = sys.stderr = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)

    def finished(outcome: Outcome) -> Outcome:
        hint = outcome.hint.replace(os.path.join(task.path.parent, ""), "")[:LONGEST_HINT]
        text = printed.getvalue().decode("utf-8", "replace").rstrip()
        return replace(outcome, hint=hint, printed=text, repair=outcome.repair * task.repair)

    skipped: list[BaseException] = []
    vars(work).update({SKIPPED: skipped, LENIENT: False})
    try:
        tree = guarded(parsed(task.text, work.__file__))
        watch = Watch(compiled(task.text, work.__file__, tree), _may_use(exercise))
        is_cell = OTHER_CELLS in task.text or CHECK.search(task.text)
        exec(CELL_IMPORTS if is_cell else "", vars(work))
        exec(watch.code, vars(work))
    except (Exception, SystemExit) as error:
        report(finished(replace(_failure(error, "error"), ends=True)))
        return
    charged: set[tuple[str, str]] = set()  # the mistakes that have cost a part
    for part in exercise.parts:
        outcome = _mark_part(part, work, watch)
        if outcome.status == "wrong":
            search_seconds.set(0)  # one faulty line at a time
        if outcome.status == "wrong" and exercise.charges_once and len(exercise.parts) > 1:
            mistakes = mistakes_in(part, work, watch)
            outcome = EXCUSED if mistakes & charged else outcome
            charged |= mistakes
        if watch.offence or tampering():
            report(_refusal(watch.offence, tampering(), exercise))
            return
        if skipped and outcome.cause in ("renamed or removed", "unknown name"):
            earlier = _failure(skipped[0], "error")  # probably why the name is missing
            then = outcome.hint.partition("\n  Likely cause")[0]
            outcome = replace(earlier, hint=f"{earlier.hint}\n{then}")
        report(finished(outcome))


def _may_use(exercise: Exercise) -> set[str]:
    """A layer that the function is given may be called."""
    given = (x for p in exercise.parts for c in p.cases for x in (*c.inputs, *c.options.values()))
    layers = {x.name for x in given if isinstance(x, Layer) and x.name.startswith("nn.")}
    return {*exercise.may_use, *layers}


def _mark_part(part: Part, work: ModuleType, watch: Watch) -> Outcome:
    passed: list[Case] = []
    try:
        for case in part.cases:
            mark_case(case, work, watch)
            passed.append(case)
    except (Exception, SystemExit) as error:
        outcome = _failure(error, "wrong")
        alike = any((c.kind, c.name) == (case.kind, case.name) for c in passed)
        if outcome.status == "wrong" and alike and "Likely cause" not in outcome.hint:
            return replace(outcome, hint=f"{outcome.hint}\n  {ONE_SIZE}", cause=ONE_SIZE.name)
        return outcome
    return Outcome("passed")


def _failure(error: BaseException, status: str) -> Outcome:
    """Our checks speak for themselves. A crash gets the student's own line, not a traceback."""
    if isinstance(error, Wrong | AttentionError):
        return Outcome(status, str(error), error.cause.name if error.cause else "")
    crash, repair = error, ""
    if isinstance(error, GradcheckError):
        crash, repair, error.repair = error.__cause__ or error, error.repair or "", None
        if error.cause or crash is error:
            return Outcome(status, str(error), error.cause or "", repair=repair)
    lines, cause = crashes.explained(error)
    if getattr(error, "faulty_line", None):
        lines = [str(cause)] if cause else []
    hint = "\n  ".join([str(error) if crash is not error else crashes.described(error), *lines])
    if isinstance(crash, NotImplementedError):
        return Outcome("not started", hint, "not started")
    return Outcome(status, hint, cause.name if cause else type(crash).__name__, repair=repair)


def _refusal(offence: str, changed: str, exercise: Exercise) -> Outcome:
    if not offence:
        hint = f"The file replaces `{changed}`, which the grader needs as it is."
    elif offence == "finite differences":
        hint = "The backward estimates the gradient by finite differences. Derive it instead."
    else:
        what = offence if offence == FOREIGN else f"`{offence}`"
        hint = f"The answer uses {what}, which this exercise does not allow.\n  "
        hint += spoken(exercise.may_use)
    return Outcome("wrong", hint, "uses what is not allowed", ends=True, voids=True)


class Opening(io.BytesIO):
    """Keeps the start of what is printed. A loop may print without end."""

    def write(self, content: Any) -> int:
        super().write(content[: MOST_PRINTED - self.tell()])
        return len(content)

    def close(self) -> None:
        """A file that wraps `sys.stdout.buffer` anew would have it closed under its feet."""


@contextmanager
def _as_it_was(folder: Path) -> Iterator[Callable[[], str]]:
    """Undo what one file does to the next. Gives a function that names a change to the grader."""
    modules = [m for name, m in list(sys.modules.items()) if SHARED.fullmatch(name)]
    classes = [
        x
        for m in modules
        for x in vars(m).values()
        if isinstance(x, type) and x.__module__ == m.__name__ and m.__name__.startswith("minirc")
    ]
    kept = [
        (o, name, x) for o in (*modules, *classes) for name, x in vars(o).items() if callable(x)
    ]

    def changed() -> list[tuple[Any, str, Any]]:
        return [(owner, name, x) for owner, name, x in kept if vars(owner).get(name) is not x]

    def tampering() -> str:
        names = (f"{inspect.getmodule(o).__name__}.{name}" for o, name, _ in changed())  # type: ignore[union-attr]
        return next((name for name in names if name.startswith(GRADER)), "")

    loaded, state = set(sys.modules), (sys.path, sys.stdin, sys.stdout, sys.stderr)
    sys.path, sys.stdin = [*sys.path, str(folder)], io.TextIOWrapper(io.BytesIO(), "utf-8")
    importlib.invalidate_caches()
    with ExitStack() as undo, random.preserved(), np.errstate(all="ignore"):
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        undo.callback(os.chdir, os.getcwd())
        undo.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        try:
            yield tampering
        finally:
            sys.path, sys.stdin, sys.stdout, sys.stderr = state
            for owner, name, x in changed():
                setattr(owner, name, x)
            for name in sys.modules.keys() - loaded:  # a helper may be edited before the next check
                if _is_beside(getattr(sys.modules[name], "__file__", None), folder):
                    del sys.modules[name]


def _is_beside(file: object, folder: Path) -> bool:
    return isinstance(file, str) and os.path.dirname(file) == str(folder)


class OutOfTime(BaseException):
    """Not an Exception, so that neither `mark` nor a student's `except Exception` catches it."""


def mark_here(task: Task, seconds: float) -> list[Outcome]:
    """`mark` without a process. The clock is read before each line in the student's folder."""
    outcomes: list[Outcome] = []
    spent, last, tracer = 0.0, time.monotonic(), sys.gettrace()

    def on_line(frame: FrameType, *_: object) -> Any:
        nonlocal spent, last
        now = time.monotonic()
        spent, last = spent + min(now - last, 1), now  # in a longer gap, the computer slept
        if spent > seconds:
            raise OutOfTime(_line_in(task, frame))
        return on_line

    def on_call(frame: FrameType, *_: object) -> Any:
        return on_line if _is_beside(frame.f_code.co_filename, task.path.parent) else None

    sys.settrace(on_call)
    try:
        mark(task, outcomes.append, seconds)
    except OutOfTime as stop:
        outcomes.append(out_of_time(seconds, task.text, *stop.args))
    finally:
        sys.settrace(tracer)
    return outcomes


def _line_in(task: Task, frame: FrameType) -> int:
    """The line of the task's file that is running in this frame or a caller, or 0."""
    stack = traceback.walk_stack(frame)
    return next((n or 0 for f, n in stack if f.f_code.co_filename == str(task.path)), 0)


def serve() -> None:
    """The other process. It answers in a file, as a student's code could print into a pipe."""
    import psutil

    scratch = Path(sys.argv.pop())
    pid, seconds, tasks = pickle.loads((scratch / "tasks").read_bytes())
    (scratch / "tasks").unlink()
    supervisor, main, task = psutil.Process(pid), threading.get_ident(), tasks[0]

    def send(message: object) -> None:
        outcomes.write(f"{json.dumps(message)}\n".encode())

    def is_wanted() -> bool:
        with suppress(psutil.NoSuchProcess):
            return supervisor.is_running() and supervisor.status() != psutil.STATUS_ZOMBIE
        return False

    def look_on() -> None:
        """Say which line is running, and if it waits. Leave if the supervisor was killed.

        Only Linux can tell from outside whether a process waits or gets no turn. From inside it
        shows everywhere: this thread gets its turn, and the other has neither moved nor computed.
        """
        before, used = None, 0.0
        while is_wanted():
            faulthandler.dump_traceback_later(seconds + 600, file=2, exit=True)  # if we are stuck
            time.sleep(BEAT)
            frame = sys._current_frames()[main]
            place = frame.f_code, frame.f_lasti
            send([_line_in(task, frame), place == before and time.process_time() - used < BEAT / 5])
            before, used = place, time.process_time()
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(1)

    with open(scratch / "outcomes", "ab", 0) as outcomes:
        threading.Thread(target=look_on, daemon=True).start()
        for task in tasks:
            send(task.exercise.name)  # its clock starts, and what goes wrong is a student's doing
            mark(task, lambda outcome: send(asdict(outcome)), seconds)
        time.sleep(5)  # the supervisor ends this process, with any that the student's code started
        os._exit(0)
