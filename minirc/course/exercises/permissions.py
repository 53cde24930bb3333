"""What an exercise may use, and the watch that holds a student's code to it.

The watch goes by which code runs, not by what the file imports, so an alias changes nothing.
It is on only while a case is being answered. Elsewhere a file may call what it likes, as it does
to test itself. What an allowed function calls in its turn is its own affair.
"""

import gc
import inspect
import os
import pkgutil
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

import numpy as np

import minirc
from minirc.autograd import Array, plain

OPERATIONS = [
    *("arithmetic", "elementwise", "probabilities", "reductions", "shaping", "support.indexing"),
    *(f"further.{file}" for file in ("arranging", "contracting", "gaussian", "numeric")),
]
GROUPS = {  # how each is spoken of, and the beginnings of the dotted names in it
    "operations": (
        "minirc's operations on Tensors, such as @ and minirc.softmax",
        [*(f"minirc.autograd.{file}." for file in OPERATIONS), "minirc.nn.probes.taps.tap."],
    ),
    "autograd": ("backward() and minirc.grad", ["minirc.autograd."]),
}
# Code that computes no answer. It may pass a call on, so we look through it to the caller.
TRANSPARENT = re.compile(
    r"numpy\.|minirc\.(patching"
    r"|course\.exercises\.(isolation|worker\.Opening|permissions\.Watch\.watching)"
    r"|autograd\.(tensor|interface|methods|habits|support\.(guards|coercion|device|masks|modes))"
    r"|autograd\.support\.(indexing\.as_\w+|matrices)|nn\.(module|buffers|checks))\."
)
# The parts of Python's library that would run code where the watch cannot see it.
ELSEWHERE = re.compile(r"(concurrent|multiprocessing|subprocess|queue|threading\.Thread\.start)\.")
FOREIGN = "code from outside the file"
PACKAGE = os.path.dirname(minirc.__file__)


def spoken(may_use: Sequence[str]) -> str:
    names = [GROUPS[name][0] if name in GROUPS else name for name in may_use]
    if not names:
        return "You may use NumPy and Python's own library, but none of minirc's operations."
    return f"You may use NumPy, Python's own library and {'; '.join(names)}. No other layer."


def stating(may_use: Sequence[str], starter: str) -> str:
    """The starter, with what it may use in a comment under its task."""
    task = re.match(r'(?s)\s*("""|\'\'\').*?\1\n', starter)
    end = task.end() if task else 0
    lines = textwrap.wrap(spoken(may_use), 96)
    return starter[:end] + "\n" * bool(end) + "".join(f"# {x}\n" for x in lines) + starter[end:]


def prefixes(name: str) -> list[str]:
    """How the dotted names begin of all that one entry of `may_use` allows."""
    if name in GROUPS:
        return GROUPS[name][1]
    found = pkgutil.resolve_name(f"minirc.{name}" if name.startswith("nn.") else name)
    if inspect.ismodule(found):
        return [f"{found.__name__}."]
    owners = found.__mro__ if inspect.isclass(found) else [found]
    return [f"{x.__module__}.{x.__qualname__}." for x in owners]


class Watch:
    """Notes in `offence` the first thing that the student's code uses and may not."""

    def __init__(self, code: CodeType, may_use: Iterable[str]) -> None:
        self.code, self.own = code, {id(inner) for inner in nested(code)}
        self.folder = os.path.join(os.path.dirname(code.co_filename), "")
        self.allowed = tuple(prefix for name in may_use for prefix in prefixes(name))
        self.offence = ""
        self._inputs: Sequence[Array] = ()
        self._kinds: dict[int, tuple[str, CodeType]] = {}

    def enter(self, function: Callable[..., Any], /, *inputs: Any, **options: Any) -> Any:
        """Call what the file offers. That too may be an alias for something of ours."""
        with self.watching():
            return function(*inputs, **options)

    @contextmanager
    def watching(self, inputs: Sequence[Array] = ()) -> Iterator[None]:
        """For a backward pass, give the `inputs` of its forward."""
        before, collecting, hook = sys.getprofile(), gc.isenabled(), self._notice
        self._inputs = inputs
        gc.disable()  # the collector runs anybody's code, at any moment
        with plain():
            sys.setprofile(hook)
            try:
                yield
            finally:
                kept = sys.getprofile()
                sys.setprofile(before if callable(before) else None)
                if collecting:
                    gc.enable()
        if kept is not hook:
            self.offence = self.offence or "sys.setprofile"

    def _notice(self, frame: FrameType, event: str, _: Any) -> None:
        if event != "call" or self.offence:
            return
        kind = self._kind(frame)
        if kind == "theirs":
            names = frame.f_code.co_varnames[: frame.f_code.co_argcount] if self._inputs else ()
            if any(self._is_nudged_input(frame.f_locals.get(name)) for name in names):
                self.offence = "finite differences"
        elif kind not in ("transparent", "allowed"):
            caller = frame.f_back
            while caller is not None and self._kind(caller) == "transparent":
                caller = caller.f_back
            if caller and (self._kind(caller) == "theirs" or caller.f_code is ENTER):
                self.offence = kind

    def _is_nudged_input(self, value: Any) -> bool:
        """A backward that tries its function a hair away from the input has derived nothing."""
        if type(value) is not np.ndarray or value.dtype.kind not in "fc":
            return False
        steps = [abs(value - x).max() for x in self._inputs if x.shape == value.shape and x.size]
        return any((value.dtype.kind == "c" or step > 1e-10) and step < 2e-3 for step in steps)

    def _kind(self, frame: FrameType) -> str:
        """One of theirs, transparent and allowed, or else the name of what is running."""
        if id(frame.f_code) not in self._kinds:
            self._kinds[id(frame.f_code)] = self._classify(frame), frame.f_code
        return self._kinds[id(frame.f_code)][0]

    def _classify(self, frame: FrameType) -> str:
        code, file = frame.f_code, frame.f_code.co_filename
        module = str(frame.f_globals.get("__name__"))
        is_real = getattr(sys.modules.get(module), "__dict__", None) is frame.f_globals
        name = f"{module}.{code.co_qualname}."
        if id(code) in self.own:
            return "theirs"
        if file.startswith("<") and not file.startswith("<frozen"):
            generated = code.co_name.startswith("__") or module.startswith("namedtuple_")
            return "transparent" if generated else FOREIGN  # as dataclasses write `__init__`
        if file == self.code.co_filename or not is_real or module == "exercise":
            return FOREIGN
        if module.partition(".")[0] in sys.stdlib_module_names and not ELSEWHERE.match(name):
            return "allowed" if "importlib._bootstrap" in file else "transparent"
        if TRANSPARENT.match(name):
            return "transparent"
        if name.startswith(self.allowed):
            return "allowed"
        beside = file.startswith(self.folder) and "site-packages" not in file[len(self.folder) :]
        return "theirs" if beside and not file.startswith(PACKAGE + os.sep) else name[:-1]


ENTER = Watch.enter.__code__


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)
