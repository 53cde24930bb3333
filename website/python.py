"""Python for a visitor's browser: one folder with Pyodide, NumPy and minirc, for all the pages."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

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


def write_python(site: Path) -> Python:
    pyodide = downloads.from_npm(downloads.PYODIDE)
    files = {name: (pyodide / name).read_bytes() for name in FETCHED}
    files |= {name: (pyodide / original).read_bytes() for name, original in MODULES.items()}
    files["worker.js"] = (ROOT / "website/worker.js").read_bytes()
    files["models.zip"] = _zipped({"minirc_data": ROOT / "data"}, models=True)
    files["packages.zip"] = _zipped(
        {
            "": downloads.wheels("tqdm", "charset-normalizer"),
            "minirc": ROOT / "minirc",
            "minirc_data": ROOT / "data",
            "website/in_browser": ROOT / "website/in_browser",
        }
    )

    # The folder is named after its contents, so a browser's cache never mixes two versions.
    folder = f"python/{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}"
    (site / folder).mkdir(parents=True)
    for name, content in files.items():
        (site / folder / name).write_bytes(content)
    return Python(folder, {name: len(content) for name, content in files.items()})


def _zipped(folders: dict[str, Path], models: bool = False) -> bytes:
    """These packages without the models' weights, or the weights alone."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for package, folder in folders.items():
            for file in sorted(folder.rglob("*")):
                path = Path(package, file.relative_to(folder))
                is_wanted = (file.suffix == ".safetensors") == models
                if file.is_file() and is_wanted and NOT_NEEDED.isdisjoint(path.parts):
                    entry = zipfile.ZipInfo(path.as_posix())  # with a fixed date
                    archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()
