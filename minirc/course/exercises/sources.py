"""Python files as text: reading them however they were saved, comparing them, and running them."""

import ast
import linecache
import re
import sys
import warnings
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path
from types import CodeType, ModuleType

from minirc.files.decoding import decode, not_text, with_newlines

LONGEST_PARSED = 100_000  # characters. Parsing a huge file could take more memory than we have
NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)

# An answer from a notebook is its cell, then this line, then what it needs of the other cells.
# That keeps the cell's line numbers. The others run first, after the imports that a notebook has.
OTHER_CELLS = "\n# %% What this cell needs of the others\n"
CHECK = re.compile(r"""^[ \t]*(?:\w+\.)*check\(\s*(?:name=)?["'](\w+)["']""", re.MULTILINE)
CELL_IMPORTS = """\
import math, minirc, numpy as np
from minirc import Array, Backward, Mask, Tensor, nn, primitive
from minirc import concatenate, maximum, softmax, stack, where
from minirc.course import exercises
from minirc.course.exercises import check
from unittest.mock import Mock as get_ipython  # what % and ! lines call
"""


def decoded(content: bytes, name: str | Path) -> str:
    """Latin-1 takes any bytes. It may garble a comment, but code is ASCII in every encoding."""
    match = decode(content, ["cp1252", "latin_1"])
    if match is None or "\0" in str(match):
        raise not_text(name)
    return with_newlines(str(match))


def defined_in(text: str) -> set[str]:
    """The names of its functions, classes and CONSTANTS. It need not be valid Python."""
    found = re.findall(r"(?m)^(?:def|class) +(\w+)|^([A-Z]+) *=", text)
    return {"".join(groups) for groups in found}


def parsed(text: str, path: str = "<unknown>") -> ast.Module:
    """Its statements, in the order in which they run."""
    tree, last = ast.parse(text, path), text.partition(OTHER_CELLS)[0].count("\n") + 1
    tree.body.sort(key=lambda x: (getattr(x, "module", "") != "__future__", x.lineno <= last))
    return tree


def compiled(text: str, path: str, tree: ast.Module | None = None) -> CodeType:
    """Tracebacks will quote `text`, whatever the file at `path` holds, if there is one."""
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    return compile(tree or text, path, "exec")


def loaded(text: str, path: str) -> ModuleType:
    sys.modules["solution"] = module = ModuleType("solution")  # dataclasses look for it there
    try:
        exec(compiled(text, path), vars(module))
    finally:
        del sys.modules["solution"]
    return module


def same_code(a: str, b: str) -> bool:
    """Whether they differ only in comments, types, layout, opening imports and `check`."""
    return bare(a) == bare(b) != ()


@lru_cache(maxsize=100)
def bare(text: str) -> tuple[str, ...]:
    """The lines of code that `same_code` compares, or none if the text is no answer at all."""
    if len(text) > LONGEST_PARSED:
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = parsed(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = None
            elif isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.FunctionDef):
                node.returns = None
        lines = ast.unparse(tree).split("\n")
    except NOT_PYTHON:
        return ()
    code = [x for x in lines if x.strip() not in ("", "None") and not x.startswith("get_ipython()")]
    code = [line for line in code if not CHECK.match(line)]
    return tuple(dropwhile(lambda line: line.startswith(("import ", "from ")), code))
