"""Running a user's Python file, so that the parts which it registers can be used."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from minirc.errors import InputError
from minirc.files.writing import PathLike

imported: list[Path] = []


def import_plugin(file: PathLike) -> None:
    """Import the file. It may import its neighbours."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"the plugin {file} is not a file; give --plugin a .py file")
    name = f"minirc_plugin_{len(imported)}"  # its own name might be that of a library
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    imported.append(path)
    try:  # from the source, since cached bytecode can miss an edit made within a second
        code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"the plugin {file} is not valid Python in UTF-8: {error}") from error
    exec(code, vars(module))


def modules() -> list[ModuleType]:
    """The plugins so far. No other process can import them by their names."""
    return [sys.modules[f"minirc_plugin_{number}"] for number in range(len(imported))]


def names(objects: Iterable[object]) -> list[str]:
    """The file names of the plugins, and of any other of the user's files that define these."""
    homes = {type(x).__module__ for x in objects} - {"__main__"}
    files = [_file(home) for home in homes if home.partition(".")[0] != "minirc"]
    return sorted({*(path.name for path in imported), *files} - {""})


def missing(names: Iterable[str]) -> list[str]:
    """Those of these files that have been imported neither as a plugin nor in Python."""
    found = {_file(name) for name in list(sys.modules) if name.partition(".")[0] != "minirc"}
    return [name for name in names if name not in found]


def _file(module: str) -> str:
    return Path(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "").name


@contextmanager
def using(files: Iterable[PathLike]) -> Iterator[None]:
    """Import these plugins for one command."""
    before = len(imported)
    try:
        with naming_plugin_lines():
            for file in files:
                import_plugin(file)
            yield
    finally:
        while len(imported) > before:
            imported.pop()
            del sys.modules[f"minirc_plugin_{len(imported)}"]


@contextmanager
def naming_plugin_lines() -> Iterator[None]:
    """An error that passes through a plugin gets its line there, in place of a traceback."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            frames = traceback.extract_tb(cause.__traceback__)
            if own := [frame for frame in frames if Path(frame.filename) in imported]:
                raise InputError(
                    f"{type(cause).__name__}: {cause}\n"
                    f"  in {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}"
                ) from error
            cause = cause.__cause__
        raise
