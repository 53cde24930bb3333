"""An exercise is one Python file: the task, its solution between markers, and then its cases.

minirc's own are written so, and a course's too. docs/grading.md has the format.
"""

import ast
import re
from pathlib import Path
from types import ModuleType
from typing import Any

from minirc.course import crashes
from minirc.course.exercises.cases import Exercise, Mistake, Part, reseed
from minirc.course.exercises.permissions import prefixes, stating
from minirc.course.exercises.sources import decoded, loaded
from minirc.errors import InputError

MARKER = re.compile(r"(\s*)#+ *((?i:begin solution|end solution|begin cases))\b")


def read(path: Path, level: str, secret: str = "") -> Exercise:
    """The cases' random numbers depend on the file's name and the `secret` alone."""
    text = decoded(path.read_bytes(), path)
    starter, solution = _split(text, path)
    reseed(secret + path.stem)
    with crashes.reported(f"{path}: "):
        module = loaded(text, str(path))
        may_use, parts = _listed(module, "MAY_USE", str), _listed(module, "PARTS", Part)
        mistakes = _listed(module, "MISTAKES", Mistake)
        list(map(prefixes, may_use))
        ast.parse(starter, "the starter")
    if all(part.hidden for part in parts):
        raise InputError(f"{path}: PARTS needs a part that is not hidden, for students' hints")
    if lost := [mistake.old for mistake in mistakes if mistake.old not in solution]:
        raise InputError(f"{path}: a mistake replaces {lost[0]!r}, which the solution lacks")
    starter = stating(may_use, starter)
    parts = tuple(sorted(parts, key=lambda part: part.hidden))  # so no hint can quote their inputs
    return Exercise(path.stem, level, starter, may_use, parts, solution, mistakes)


def _listed(module: ModuleType, name: str, kind: type) -> tuple[Any, ...]:
    found = getattr(module, name, [])
    if not (isinstance(found, list | tuple) and all(isinstance(x, kind) for x in found)):
        entries = "names in quotes" if kind is str else f"{kind.__name__.lower()}(...)"
        raise TypeError(f"{name} has to be a list of {entries}")
    return tuple(found)


def _split(text: str, path: Path) -> tuple[str, str]:
    """The starter and the solution. A marker that is astray is refused: it could leak an answer."""
    lines, starter, indent, own_lines, blocks = text.split("\n"), list[str](), None, False, 0
    for number, line in enumerate(lines, 1):
        found = MARKER.match(line)
        marker = found[2].upper() if found else ""
        expected = ("BEGIN SOLUTION", "BEGIN CASES") if indent is None else ("END SOLUTION",)
        if marker not in expected and (marker or re.search(r"#+ *(BEGIN|END)", line)):
            raise InputError(
                f"{path}, line {number}: a marker is misspelt or out of place; the next one is "
                f"`# {'` or `# '.join(expected)}`, on a line of its own"
            )
        if marker == "BEGIN CASES" and blocks:
            return "\n".join(starter).rstrip() + "\n", "\n".join(lines[: number - 1])
        if found and marker == "BEGIN SOLUTION":
            indent, own_lines, blocks = found[1], False, blocks + 1
        elif marker == "END SOLUTION":
            starter += [] if own_lines else [f"{indent}raise NotImplementedError  # your code here"]
            indent = None
        elif indent is None:
            starter.append(line)
        elif given := re.match(r"(\s*)# STARTER: ?(.*)", line):
            starter.append(given[1] + given[2])
            own_lines = True
    raise InputError(
        f"{path} needs `# BEGIN SOLUTION`, `# END SOLUTION` and then `# BEGIN CASES`; if it is "
        "not an exercise, begin its name with _"
    )
