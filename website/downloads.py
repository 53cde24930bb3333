"""Fetching what runs in a browser: packages from npm, and wheels for Pyodide from pip.

Each is kept in build/downloads, so only the first build needs a network. .ci/browser uses this too.
"""

import hashlib
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

from minirc.errors import InputError
from website import BUILD, ROOT

MATHJAX = "mathjax@3.2.2"
# A Pyodide release fixes the Python version and the platform tag, so the three change together.
PYODIDE, PYTHON, PLATFORM = "pyodide@314.0.8", "3.14", "pyemscripten_2026_0_wasm32"
NUMPY = "numpy>=2.6.0rc1"  # its first wheel for that platform is a pre-release
CACHE = BUILD / "downloads"


def from_npm(package: str) -> Path:
    """The folder of NAME@VERSION. Its dependencies are beside it."""

    def install(folder: Path) -> None:
        _npm(package, folder, "install", package)

    return _cached(package, install) / "node_modules" / package.split("@")[0]


def editor() -> bytes:
    """editor/editor.js and the parts of CodeMirror that it uses, as one module."""
    source = ROOT / "website/editor"

    def install(folder: Path) -> None:
        for name in ("package.json", "package-lock.json"):
            shutil.copy(source / name, folder)
        _npm("CodeMirror", folder, "ci")

    key = hashlib.sha256((source / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder = _cached(f"editor-{key}", install)
    shutil.copy(source / "editor.js", folder)
    esbuild = ["node", "node_modules/esbuild-wasm/bin/esbuild", "editor.js", "--bundle", "--minify"]
    flags = ["--format=esm", "--outfile=bundle.js", "--log-level=warning"]
    subprocess.run([*esbuild, *flags], cwd=folder, check=True)
    licences = sorted(folder.glob("node_modules/**/LICENSE"))
    notices = b"\n".join(dict.fromkeys(path.read_bytes() for path in licences))
    return (folder / "bundle.js").read_bytes() + b"/*\n" + notices + b"*/\n"


def wheels(*requirements: str) -> Path:
    """A folder from which Pyodide can import NumPy, these, and all that they require."""
    wanted = [NUMPY, *requirements]

    def install(folder: Path) -> None:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(folder)]
        target = ["--python-version", PYTHON, "--platform", PLATFORM, "--only-binary", ":all:"]
        _run("the wheels for Pyodide", [*pip, *target, *wanted])
        for wheel in list(folder.glob("*.whl")):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)
            wheel.unlink()

    key = hashlib.sha256(" ".join([PLATFORM, *wanted]).encode()).hexdigest()[:12]
    return _cached(f"wheels-{key}", install)


def _cached(name: str, install: Callable[[Path], None]) -> Path:
    """The folder gets its name only once it is complete."""
    folder, partial = CACHE / name, CACHE / f"{name}.partial"
    if not folder.exists():
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        install(partial)
        partial.rename(folder)
    return folder


def _npm(what: str, folder: Path, *arguments: str) -> None:
    if (npm := shutil.which("npm")) is None:
        raise InputError(
            f"npm is not on PATH, and is needed to fetch {what}; install Node.js, which includes it"
        )
    flags = ["--loglevel=error", "--no-audit", "--no-fund", "--ignore-scripts"]
    _run(what, [npm, *arguments, *flags, "--prefix", str(folder)])


def _run(what: str, command: list[str]) -> None:
    print(f"Fetching {what} ...", file=sys.stderr)
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise InputError(f"could not fetch {what}; check the network.\n{done.stderr.strip()}")
