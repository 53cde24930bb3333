"""When this ran, which of the code was not minirc's own, as shipped?

Each Python function that is entered must come from minirc, and have its hash in data/hashes.json.
After changing minirc itself, rewrite that list with `python -m minirc.changed_code`.
"""

import ast
import gc
import hashlib
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from importlib import resources
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

from minirc.patching import PACKAGE, sources

Result = TypeVar("Result")

HASHES = resources.files("minirc_data") / "hashes.json"
LIBRARIES = {*sys.stdlib_module_names, "numpy", "tokenizers"}  # what they call back is judged
SEALED = ("importlib", "logging", "warnings", "cupy")  # what these call is their own affair

# `python -m` would warn that the package has imported this file already, which does no harm here.
warnings.filterwarnings("ignore", "'minirc.changed_code' found in sys.modules", RuntimeWarning)


class _Stop(BaseException):
    """It passes through any `except Exception` in the code that is running."""


def changed_code(
    run: Callable[[], Result], stop_at_first: bool = False
) -> tuple[Result, list[str]]:
    """Call the lambda `run`. Returns its result, and a list that is empty if all was as shipped.

        logits, changes = changed_code(lambda: model(ids))

    An entry reads "nn/gru.py is edited", or "`causal_mask` is replaced by window.py". With
    `stop_at_first`, no line of changed code runs, and if there is any, the result is None.

    The lines of `run` itself do not count, and other threads are not seen. Nor is a value that was
    assigned at run time, or a function that is not written in Python, so compare the numbers too.
    """
    entered: dict[int, CodeType] = {}
    changes: set[str] = set()
    # Only its id: a frame that held itself would keep every caller's arrays alive after the return.
    here, own = id(sys._getframe()), getattr(run, "__code__", None)

    def note(frame: FrameType, event: str, _: Any) -> None:
        if event != "call" or id(code := frame.f_code) in entered:
            return
        if code is own or _is_a_librarys(frame) or _is_shipped(code):
            entered[id(code)] = code
        elif not _is_sealed(frame, here):
            entered[id(code)] = code
            changes.add(_describe(code))
            if stop_at_first:
                raise _Stop

    result: Any = None
    profiler: Any = sys.getprofile()
    was_collecting = gc.isenabled()
    gc.disable()  # a collection would run the finalizers of objects that have no part in this
    sys.setprofile(note)
    try:
        result = run()
    except _Stop:
        pass
    finally:
        if hasattr(profiler, "enable"):  # cProfile, which only its own method can put back
            profiler.enable()
        else:
            sys.setprofile(profiler)
        if was_collecting:
            gc.enable()
    # Python reports no calls while it waits at a breakpoint.
    return result, sorted(changes) if entered else ["a debugger hides which code runs"]


def _is_a_librarys(frame: FrameType) -> bool:
    """That includes the methods which Python writes for our dataclasses and named tuples."""
    package = _package(frame)
    is_generated = frame.f_code.co_filename == "<string>" and frame.f_code.co_name != "<module>"
    return package in LIBRARIES or (is_generated and bool(re.match("minirc$|namedtuple_", package)))


def _is_sealed(frame: FrameType, outermost: int) -> bool:
    sealed = [vars(sys.modules[name]) for name in SEALED if sys.modules.get(name)]
    caller: FrameType | None = frame
    while caller is not None and id(caller) != outermost:
        if _package(caller) in SEALED or any(caller.f_globals is names for names in sealed):
            return True
        caller = caller.f_back
    return False


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_shipped(code: CodeType) -> bool:
    """Source counts only if it compiles to this very code. A notebook may have reloaded a file."""
    file = _path_of(code.co_filename)
    if file not in sources:
        return False
    shipped = _shipped().get(file, ())
    return _hashes(sources[file]).get(code) in shipped or (
        Path(file).is_file() and _hashes(Path(file).read_bytes()).get(code) in shipped
    )


def _describe(code: CodeType) -> str:
    if _path_of(code.co_filename) in sources:
        return f"{_short_name(code.co_filename)} is edited"
    file = Path(code.co_filename).name
    file = file if re.fullmatch(r"\D.*\.py", file) else "code typed into Python"
    for name, value in _names_in_minirc():
        if not type(value).__module__.startswith(("builtins", "functools", "minirc")):
            continue  # a library's object, such as Flask's `request`, may fail at any attribute
        while (wrapped := getattr(value, "__dict__", {}).get("__wrapped__")) is not None:
            value = wrapped
        if getattr(value, "__code__", None) is code:
            return f"`{name}` is replaced by {file}"
    return f"`{code.co_qualname.partition('.<locals>')[0]}` is from {file}"


def _names_in_minirc() -> Iterator[tuple[str, Any]]:
    for path, module in sorted(sys.modules.copy().items()):
        if path.partition(".")[0] == "minirc":
            for name, value in vars(module).items():
                yield name, value
                if isinstance(value, type) and value.__module__ == path:
                    yield from ((f"{name}.{key}", x) for key, x in vars(value).items())


@cache
def _hashes(source: bytes) -> dict[CodeType, str]:
    """For each function that `source` compiles to, the hash of the statement that defines it."""
    try:
        module = ast.parse(source)
    except SyntaxError:  # saved in the middle of an edit
        return {}
    codes, by_line = [compile(module, "", "exec", dont_inherit=True)], _by_line(source, module)
    for code in codes:  # the list grows as we go
        codes += [x for x in code.co_consts if isinstance(x, CodeType)]
    return {code: by_line.get(code.co_firstlineno, "") for code in codes[1:]}


def _by_line(source: bytes, module: ast.Module) -> dict[int, str]:
    """The hash of the function, method or assignment that each line belongs to.

    That covers the constants which it names, but not the rest of the file. So a new operation or an
    edit of one layer leaves its neighbours as shipped. So does a line of comment.
    """
    lines = [b"", *source.splitlines()]  # numbered from 1, and without their endings
    texts, constants, statements = {}, [], [*module.body]
    for node in statements:  # the list grows by the bodies of classes
        if isinstance(node, ast.ClassDef):
            statements += node.body
        if isinstance(node, ast.ClassDef | ast.Import | ast.ImportFrom):
            continue
        first = min(x.lineno for x in [node, *getattr(node, "decorator_list", [])])
        span = range(first, (node.end_lineno or first) + 1)
        texts[span] = b"\n".join(lines[i] for i in span if lines[i].strip()[:1] not in b"#")
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = re.match(rb"[\w\s,]*(?=[:=])", texts[span])  # none in `Tensor.T = ...`
            constants.append((_words(targets[0] if targets else b""), texts[span]))
    by_line: dict[int, str] = {}
    for span, text in texts.items():
        named = _words(text)
        for names, definition in reversed(constants):  # a constant may name an earlier one
            if names & named:
                text, named = text + definition, named | _words(definition)
        by_line |= dict.fromkeys(span, hashlib.sha256(text).hexdigest()[:10])
    return by_line


def _words(text: bytes) -> set[bytes]:
    return set(re.findall(rb"[^\W\d]\w*", text))


@cache
def _path_of(filename: str) -> str:
    """As `sources` spells it, though `sys.path` may hold a folder such as "./src"."""
    return str(Path(filename))


def _short_name(file: str) -> str:
    return Path(file).relative_to(PACKAGE).as_posix()


@cache
def _shipped() -> dict[str, set[str | None]]:
    listed = json.loads(HASHES.read_bytes())
    return {str(PACKAGE / name): set(hashes.split()) for name, hashes in listed.items()}


def current_hashes() -> dict[str, str]:
    """What data/hashes.json should hold."""
    found = {_short_name(file): _by_line(text, ast.parse(text)) for file, text in sources.items()}
    return {
        name: " ".join(sorted({*found[name].values()})) for name in sorted(found) if found[name]
    }


if __name__ == "__main__":
    Path(str(HASHES)).write_bytes(json.dumps(current_hashes(), indent=0).encode() + b"\n")
