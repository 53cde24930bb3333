"""Marking a student's files in another process, which is stopped at the limits of time and memory.

Starting Python takes longer than marking a file, so one process takes all of a student's files.
If a file ends it, a new process carries on with the next. No process sees two students.
"""

import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import minirc
from minirc.course.exercises.scoring import Grade, Outcome, graded, is_complete, out_of_time
from minirc.course.exercises.worker import Task, mark_here
from minirc.errors import InputError
from minirc.training.workers import THREAD_LIMITS

NO_PROCESSES = sys.platform == "emscripten"  # Python in a browser, which has no threads either
PATIENCE = 60  # seconds beyond the limit, for Python to start on a busy machine
PROGRAM = "from minirc.course.exercises.worker import serve; serve()"


@dataclass(frozen=True)
class Limits:
    seconds: float = 15  # for one exercise
    megabytes: int = 1000
    stop: threading.Event = field(default_factory=threading.Event)  # set it to give up at once


def run(
    tasks: Sequence[Task], limits: Limits, cwd: Path | None = None
) -> Generator[Grade, None, None]:
    """A grade for each task, in order."""
    if NO_PROCESSES:
        yield from (graded(task.exercise, mark_here(task, limits.seconds)) for task in tasks)
        return
    waiting = deque(tasks)
    while waiting:
        outcomes = []
        with closing(_outcomes(list(waiting), limits, cwd)) as stream:
            for outcome in stream:
                outcomes.append(outcome)
                if is_complete(waiting[0].exercise, outcomes):
                    yield graded(waiting.popleft().exercise, outcomes)
                    outcomes = []
                    if not waiting:
                        return


def _outcomes(
    tasks: list[Task], limits: Limits, cwd: Path | None
) -> Generator[Outcome, None, None]:
    """What one process reports, and at last, if it is still being asked, why that ended."""
    import psutil  # it has compiled code, which a browser lacks

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        (scratch / "tasks").write_bytes(pickle.dumps((tasks, limits.seconds)))
        process = _start(scratch, cwd)
        family, looked, heard = {psutil.Process(process.pid)}, 0.0, time.monotonic()
        try:
            with open(scratch / "outcomes", "a+b") as file:
                lines, ending = _whole_lines(file), None
                while ending is None:
                    time.sleep(0.02)
                    status, now = process.poll(), time.monotonic()
                    for line in filter(None, next(lines)):
                        heard = now
                        yield _outcome(line)
                    if limits.stop.is_set():
                        raise KeyboardInterrupt
                    if now - looked > 0.2:
                        family, looked = _with_children(family), now
                    if status is not None or now - heard > limits.seconds + PATIENCE:
                        ending = _ending(status, scratch / "stuck", tasks, limits)
                    elif _megabytes(family) > limits.megabytes:
                        hint = f"Stopped at {limits.megabytes} MB of memory. Does something grow?"
                        ending = Outcome("error", hint, "out of memory", ends=True)
                if not file.tell():  # it was never ready, so this is nobody's grade
                    raise InputError(f"the grader did not start. {ending.hint.split('. ')[0]}")
                yield ending
        finally:
            for member in _with_children(family):
                with suppress(psutil.Error):
                    member.kill()
            process.wait()


def _start(scratch: Path, cwd: Path | None) -> "subprocess.Popen[bytes]":
    # It imports this very minirc, and (-P) no module from the folder in place of Python's.
    places = [str(Path(minirc.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = os.environ | dict.fromkeys(THREAD_LIMITS, "1")
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, places))
    return subprocess.Popen(
        [sys.executable, "-P", "-B", "-c", PROGRAM, scratch],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment,
        cwd=cwd,
    )


def _whole_lines(file: Any) -> Iterator[list[bytes]]:
    """Each time that it is asked, the lines that have been finished since."""
    rest = b""
    file.seek(0)
    while True:
        *lines, rest = (rest + file.read(1 << 20)).split(b"\n")
        rest = rest[-(1 << 20) :]
        yield lines


def _outcome(line: bytes) -> Outcome:
    try:
        return Outcome(**json.loads(line))
    except (ValueError, TypeError):
        return Outcome("error", "The file wrote into the grader's results.", "crash", ends=True)


def _ending(status: int | None, stuck: Path, tasks: list[Task], limits: Limits) -> Outcome:
    """`stuck` holds a traceback if the process was ended by its timer."""
    dump = stuck.read_text("utf-8", "replace") if stuck.exists() else ""
    if status is not None and not dump:
        hint = f"Python stopped, with status {status}, before the end."
        return Outcome("error", hint, "Python stopped", ends=True)
    by_name = {task.path.name: task.text.split("\n") for task in tasks}
    for name, number in re.findall(r'([^"/\\]+)", line (\d+)', dump):
        for line in by_name.get(name, [])[int(number) - 1 : int(number)]:
            return out_of_time(limits.seconds, f"\n  In line {number}: {line.strip()[:200]}")
    return out_of_time(limits.seconds)


def _with_children(family: set[Any]) -> set[Any]:
    import psutil

    found = set()
    for member in family:
        with suppress(psutil.Error):
            found |= {member} if member in found else {member, *member.children(recursive=True)}
    return found


def _megabytes(family: set[Any]) -> float:
    import psutil

    total = 0
    for member in family:
        with suppress(psutil.Error):
            total += member.memory_info().rss
    return total / 1e6
