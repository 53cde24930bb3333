"""The page "Check any backward": gradcheck on a primitive and the inputs that a visitor typed."""

import io
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

import minirc
from minirc import GradcheckError, nn
from minirc.autograd import Primitive
from minirc.course import crashes
from minirc.course.exercises.sources import compiled
from minirc.course.exercises.worker import Opening
from minirc.errors import InputError
from website.in_browser import hurried, replying

CODE, INPUTS = "your code", "the inputs"  # in place of the names of files
GIVEN = {"np": np, "minirc": minirc, "nn": nn}
GIVEN |= {name: getattr(minirc, name) for name in ("Array", "Backward", "Tensor", "primitive")}


def check(code: str, inputs: str) -> dict[str, Any]:
    """The finding, and the `line` of the `place`, CODE or INPUTS, that it speaks of."""
    printed = Opening()
    stream = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    with redirect_stdout(stream), redirect_stderr(stream):
        try:
            finding = {"status": "passed", "hint": _checked(code, inputs)}
        except (Exception, SystemExit) as error:
            finding = _failure(error)
    return finding | {"printed": printed.getvalue().decode("utf-8", "replace")}


def _checked(code: str, inputs: str) -> str:
    sys.modules["pasted"] = module = ModuleType("pasted")  # dataclasses look for it there
    random, names = np.random.default_rng(0), vars(module)
    names |= GIVEN | {"normal": lambda *shape: random.normal(size=shape)}
    exec(compiled(code, CODE), names)
    own = [x for x in names.values() if isinstance(x, Primitive) and x.__module__ == "pasted"]
    if not own:
        raise InputError("The code defines no primitive. Put `@primitive` above the function.")
    call = compiled(f"call({inputs}\n)", INPUTS)
    compiled("", INPUTS)  # so that no message quotes our `call(`
    reports = []
    exec(call, names | {"call": lambda *x, **k: reports.append(minirc.gradcheck(own[-1], *x, **k))})
    return f"`{own[-1].forward.__name__}`: {reports[0]}"


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, InputError):
        return {"status": "error", "hint": str(error)}
    if isinstance(error, SyntaxError):
        hint = f"{type(error).__name__} in {error.filename}: {error.msg}"
        return {"status": "error", "hint": hint, "place": error.filename, "line": error.lineno}
    if isinstance(error, GradcheckError) and (error.faulty_line or not error.__cause__):
        place = {"place": error.faulty_file, "line": error.faulty_line, "repair": error.repair}
        return {"status": "wrong", "hint": str(replace(error, repair=None)), **place}
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    theirs = [frame for frame in frames if frame.filename in (CODE, INPUTS)]
    place = {"place": theirs[-1].filename, "line": theirs[-1].lineno} if theirs else {}
    first = str(error) if isinstance(error, GradcheckError) else crashes.described(error)
    return {"status": "error", "hint": "\n  ".join([first, *crashes.explained(error)[0]]), **place}


reply = replying(check, hurried(check))
