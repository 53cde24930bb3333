"""Marking a student's files in another process, which is stopped at the limits of time and memory.

Starting Python takes longer than marking a file, so one process takes all of a student's files.
If a file ends it, a new process carries on with the next. No process sees two students.

The time that counts is what the file spends computing or waiting by its own choice. So neither a
busy machine nor one that goes to sleep changes a grade.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import minirc
from minirc.course.exercises.cases import Exercise
from minirc.course.exercises.scoring import UNDECIDED, Grade, Outcome, graded, out_of_time
from minirc.course.exercises.worker import BEAT, Task, mark_here
from minirc.errors import InputError
from minirc.training.workers import THREAD_LIMITS

NO_PROCESSES = sys.platform == "emscripten"  # Python in a browser, which has no threads either
PATIENCE = 300  # seconds beyond the limit, after which a busy machine leaves a file undecided
STOPPED = "Python stopped"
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
    waiting, outcomes, is_second_try = deque(tasks), list[Outcome](), False
    while waiting:
        first = waiting[0]
        rest = replace(first.exercise, parts=first.exercise.parts[len(outcomes) :])
        batch = [replace(first, exercise=rest), *list(waiting)[1:]]
        with closing(_outcomes(batch, limits, cwd)) as stream:
            for outcome, is_last in stream:
                exercise = waiting[0].exercise
                if is_last and outcome.cause == STOPPED and not is_second_try:
                    is_second_try = True  # the system may have ended it, for another's memory
                    break
                outcomes += _shared(outcome, exercise, len(outcomes)) if is_last else [outcome]
                if len(outcomes) == len(exercise.parts) or outcomes[-1].ends:
                    yield graded(waiting.popleft().exercise, outcomes)
                    outcomes, is_second_try = [], False
                    if not waiting:
                        return


def _shared(ending: Outcome, exercise: Exercise, done: int) -> list[Outcome]:
    """The end of a process counts for the next parts too, until one calls another function."""
    parts = exercise.parts[done:]
    alike = takewhile(lambda part: part.needs & parts[0].needs, parts)
    return [replace(ending, ends=False) for _ in alike]


def _outcomes(
    tasks: list[Task], limits: Limits, cwd: Path | None
) -> Generator[tuple[Outcome, bool], None, None]:
    """What one process reports, and at last (with True), if it is still asked, why that ended."""
    import psutil  # it has compiled code, which a browser lacks

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        (scratch / "tasks").write_bytes(pickle.dumps((os.getpid(), limits.seconds, tasks)))
        process = _start(scratch, cwd)
        meter = Meter(psutil.Process(process.pid))
        try:
            with open(scratch / "outcomes", "a+b") as file:
                messages, ending, text, line = _messages(file), None, "", 0
                texts = (task.text for task in tasks)
                while ending is None:
                    time.sleep(0.02)
                    status = process.poll()
                    meter.read()
                    for message in next(messages):
                        if isinstance(message, Outcome):
                            yield message, False
                        elif isinstance(message, str):  # the next task begins
                            meter.restart()
                            text, line = next(texts, ""), 0
                        else:
                            line, is_waiting = message
                            meter.idle += BEAT * is_waiting
                    if limits.stop.is_set():
                        raise KeyboardInterrupt
                    if status is not None:
                        hint = f"Python stopped, with status {status}, before the end."
                        ending = Outcome("error", hint, STOPPED)
                    elif meter.megabytes > limits.megabytes:
                        hint = f"Stopped at {limits.megabytes} MB of memory. Does something grow?"
                        ending = Outcome("error", hint, "out of memory")
                    elif max(meter.computed, meter.idle) > limits.seconds and file.tell():
                        ending = out_of_time(limits.seconds, text, line)
                    elif meter.waited > limits.seconds + PATIENCE:
                        ending = UNDECIDED
                if not file.tell():  # it was never ready, so this is nobody's grade
                    raise InputError(f"the grader did not start. {ending.hint.split('. ')[0]}")
                yield ending, True
        finally:
            for member in meter.find_family():
                with suppress(psutil.Error):
                    member.kill()
            process.wait()


class Meter:
    """The time and the memory of a process, with those of any that it has started."""

    def __init__(self, process: Any) -> None:
        self.family, self.processor = {process}, {process: 0.0}  # seconds, at the last reading
        self.megabytes, self.last, self.searched = 0.0, time.monotonic(), time.monotonic()
        self.restart()

    def restart(self) -> None:
        self.computed = self.idle = self.waited = 0.0  # seconds: its own two kinds, and ours

    def read(self) -> None:
        import psutil

        now = time.monotonic()
        passed, self.last = min(now - self.last, 0.2), now  # in a longer gap, we were stopped too
        if now > self.searched + 0.2:
            self.family, self.searched = self.find_family(), now
        self.megabytes = 0.0
        for member in self.family:
            with suppress(psutil.Error), member.oneshot():
                seconds = sum(member.cpu_times()[:2])
                self.computed += seconds - self.processor.get(member, 0)
                self.processor[member] = seconds
                self.megabytes += member.memory_info().rss / 1e6
        self.waited += passed

    def find_family(self) -> set[Any]:
        import psutil

        found = set()
        for member in self.family:
            with suppress(psutil.Error):
                found |= {member, *(() if member in found else member.children(recursive=True))}
        return found


def _start(scratch: Path, cwd: Path | None) -> "subprocess.Popen[bytes]":
    # It imports this very minirc, and (-P) no module from the folder in place of Python's.
    # A plot opens no window, which would wait to be closed.
    places = [str(Path(minirc.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = os.environ | dict.fromkeys(THREAD_LIMITS, "1") | {"MPLBACKEND": "agg"}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, places))
    return subprocess.Popen(
        [sys.executable, "-P", "-B", "-c", PROGRAM, scratch],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment,
        cwd=cwd,
    )


def _messages(file: Any) -> Iterator[list[Any]]:
    """Each time that it is asked, the lines that have been finished since."""
    rest = b""
    file.seek(0)
    while True:
        *lines, rest = (rest + file.read(1 << 20)).split(b"\n")
        rest = rest[-(1 << 20) :]
        yield list(map(_message, lines))


def _message(line: bytes) -> Outcome | str | tuple[int, bool]:
    """One of the three kinds that `serve` sends."""
    with suppress(ValueError, TypeError):
        match json.loads(line):
            case str(name):
                return name
            case [int(number), bool(is_waiting)]:
                return number, is_waiting
            case fields:
                return Outcome(**fields)
    return Outcome("error", "The file wrote into the grader's results.", "crash", ends=True)
