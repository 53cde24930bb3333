"""A student's folder: writing the starters into it, and grading what it holds."""

import ast
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import minirc
from minirc.course.exercises.catalogue import EXERCISES, Exercise
from minirc.course.exercises.worker import OutOfTime, mark_here
from minirc.errors import InputError
from minirc.files.writing import write_text

TIME_LIMIT = 15  # seconds for one exercise
NO_PROCESSES = sys.platform == "emscripten"  # Python in a browser, which has no threads either

README = """\
# Exercises

Each file is one exercise, with its task at the top. None depends on another. In this folder:

    minirc exercises check .                   grades them all
    minirc exercises check . derive_sigmoid    grades one, and always gives a hint

From easy to hard:

{listing}
"""


@dataclass(frozen=True)
class Grade:
    name: str
    status: str  # passed, wrong, not started, error, timeout or missing
    hint: str = ""


def listing() -> list[str]:
    return [f"{e.name:24}{e.level:8}{e.title}" for e in EXERCISES.values()]


def start(folder: Path) -> tuple[list[str], list[str]]:
    """Write the files that the folder lacks. Returns the names written, and the names kept."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the exercises")
    texts = {exercise.file_name: exercise.starter for exercise in EXERCISES.values()}
    texts["README.md"] = README.format(listing="\n".join(f"    {line}" for line in listing()))
    kept = [name for name in texts if os.path.lexists(folder / name)]
    written = [name for name in texts if name not in kept]
    for name in written:
        write_text(folder / name, texts[name])
    return written, kept


def grade(folder: Path, names: Sequence[str] = (), seconds: float = TIME_LIMIT) -> Iterator[Grade]:
    """Grade the named exercises, or all. An untouched file is run only if it is named."""
    chosen = [EXERCISES[name] for name in dict.fromkeys(names or EXERCISES)]
    paths = {exercise: (folder / exercise.file_name).absolute() for exercise in chosen}
    untouched = {exercise for exercise in chosen if _untouched(exercise, paths[exercise])}

    def one(exercise: Exercise) -> Grade:
        if not os.path.isfile(paths[exercise]):
            hint = f"There is no {exercise.file_name}; `minirc exercises start` writes it again."
            return Grade(exercise.name, "missing", hint)
        if exercise in untouched and not names:
            return Grade(exercise.name, "not started")
        try:
            status, hint = (mark_here if NO_PROCESSES else _run)(
                exercise.name, paths[exercise], seconds
            )
        except (subprocess.TimeoutExpired, OutOfTime):
            hint = f"Stopped after {seconds:g} s. Is there a loop that never ends?"
            return Grade(exercise.name, "timeout", hint)
        fresh = exercise in untouched and status == "wrong"
        return Grade(exercise.name, "not started" if fresh else status, hint)

    if NO_PROCESSES:
        yield from map(one, chosen)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        yield from pool.map(one, chosen)


def _untouched(exercise: Exercise, path: Path) -> bool:
    """Is it still the starter, but for comments and layout?"""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(path.read_bytes())) == ast.dump(ast.parse(exercise.starter))
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _run(name: str, path: Path, seconds: float) -> tuple[str, str]:
    # The worker imports this very minirc, and (-P) no module from the folder in place of Python's.
    places = [str(Path(minirc.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, places))}
    command = [sys.executable, "-P", "-B", "-m", "minirc.course.exercises.worker"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        result = Path(scratch) / "result.json"  # not a pipe, which the file could print into
        process = subprocess.run(
            [*command, name, path, result],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            timeout=seconds,
        )
        if not result.exists():
            return "error", f"Python stopped, with status {process.returncode}, before the end."
        status, hint = json.loads(result.read_bytes())
    return status, hint
