"""minirc for a visitor: a folder with Pyodide and NumPy for the browser, and a wheel for pip."""

import hashlib
import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from minirc.course.exercises.assignment import MANIFEST, Assignment
from website import ROOT, downloads

# Not every web server knows that .mjs is JavaScript, so these two get other names.
MODULES = {"pyodide.js": "pyodide.mjs", "pyodide.asm.js": "pyodide.asm.mjs"}
FETCHED = ["pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"]  # by Pyodide itself
NOT_NEEDED = {"__pycache__", "tests", "f2py", "include"}  # folders


@dataclass(frozen=True)
class Python:
    folder: str  # within the site
    sizes: dict[str, int]  # of its files

    def worker(self, module: str, models: bool = False) -> dict[str, object]:
        """What static/python.js needs to start a worker that calls this module's `reply`."""
        archives = ["packages.zip", "models.zip"] if models else ["packages.zip"]
        query = urlencode({"module": module, "archive": archives}, doseq=True)
        size = sum(self.sizes[name] for name in (*FETCHED, *archives))
        return {"address": f"{self.folder}/worker.js?{query}", "bytes": size}


def write_python(site: Path, course: Assignment | None) -> Python:
    pyodide = downloads.from_npm(downloads.PYODIDE)
    files = {name: (pyodide / name).read_bytes() for name in FETCHED}
    files |= {name: (pyodide / original).read_bytes() for name, original in MODULES.items()}
    files["worker.js"] = (ROOT / "website/worker.js").read_bytes()
    packages = _files(downloads.wheels("tqdm", "charset-normalizer"), "")
    packages |= _files(ROOT / "minirc", "minirc") | _files(ROOT / "data", "minirc_data")
    packages |= _files(ROOT / "website/in_browser", "website/in_browser")
    if course is not None:
        packages[f"website/in_browser/{MANIFEST}"] = course.as_json().encode()
    models = {name: packages.pop(name) for name in [*packages] if name.endswith(".safetensors")}
    files |= {"packages.zip": _zipped(packages), "models.zip": _zipped(models)}

    # The folder is named after its contents, so a browser's cache never mixes two versions.
    folder = f"python/{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}"
    (site / folder).mkdir(parents=True)
    for name, content in files.items():
        (site / folder / name).write_bytes(content)
    return Python(folder, {name: len(content) for name, content in files.items()})


def write_wheel(site: Path) -> str:
    """minirc for pip, which a downloaded notebook installs. Returns its path within the site."""
    with tempfile.TemporaryDirectory() as copy:  # in the checkout, old files in build/ would get in
        for name in ("minirc", "data"):
            shutil.copytree(ROOT / name, Path(copy, name))
        for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, copy)
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, "--no-index", "--wheel-dir", site / "wheel", copy], check=True)
    [wheel] = site.glob("wheel/*.whl")
    return f"wheel/{wheel.name}"


def _files(folder: Path, package: str) -> dict[str, bytes]:
    paths = {Path(package, file.relative_to(folder)): file for file in sorted(folder.rglob("*"))}
    return {
        path.as_posix(): file.read_bytes()
        for path, file in paths.items()
        if file.is_file() and NOT_NEEDED.isdisjoint(path.parts)
    }


def _zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated
    return packed.getvalue()
