"""An exercise in a notebook. `%exercise NAME` fills the cell, and `%%exercise NAME` grades it.

The cell counts as the exercise's file, so it gets the same grade here as when it is handed in.
"""

import argparse
import json
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minirc.course.exercises import folder
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.cases import Exercise
from minirc.course.exercises.supervisor import Limits
from minirc.errors import InputError

USAGE = "write %exercise NAME [--from FOLDER] [--student ID]"


def register(shell: Any) -> None:
    def exercise(line: str, cell: str | None = None) -> None:
        try:
            chosen = _chosen(line)
        except InputError as error:
            print(f"%exercise: {error}", file=sys.stderr)
            return
        if cell is None:
            shell.set_next_input(f"%%exercise {line}\n{chosen.starter}", replace=True)
            return
        text = f"\n{cell}"  # its first line is the cell's second
        plan = folder.planned(chosen, Path.cwd() / f"{chosen.name} cell", text.encode(), hints=True)
        [grade] = folder.carried_out([plan], Limits())
        print(grade)
        if grade.status not in ("error", "timeout"):
            shell.run_cell(text)  # for the cells that follow

    shell.register_magic_function(exercise, "line_cell")


def _chosen(line: str) -> Exercise:
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    parser.add_argument("--from", dest="source", type=Path)
    parser.add_argument("--student")
    try:
        args, [name] = parser.parse_known_args(shlex.split(line.replace("\\", "/")))
    except (argparse.ArgumentError, ValueError):
        raise InputError(USAGE) from None
    assignment = Assignment.load(args.source) if args.source else Assignment()
    assignment = assignment.choosing([name]).for_student(args.student)
    return assignment.exercise(assignment.names[0])


def cells(content: bytes) -> Iterator[tuple[str, str]]:
    """The name and the code of each exercise in a notebook's file."""
    for cell in json.loads(content)["cells"]:
        found = re.match(r"\s*%%exercise +(\w+).*", source := "".join(cell["source"]))
        if found and cell["cell_type"] == "code":
            yield found[1], source[found.end() :]
