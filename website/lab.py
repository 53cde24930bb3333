"""The lab without a server: its page, and beside it a folder with Pyodide, NumPy and minirc."""

import hashlib
import io
import zipfile
from pathlib import Path

from minirc.lab.in_browser import packaged_bench
from minirc.pages.document import source
from website import ROOT, downloads

# Not every web server knows that .mjs is JavaScript, so these two get other names.
MODULES = {"pyodide.js": "pyodide.mjs", "pyodide.asm.js": "pyodide.asm.mjs"}
FETCHED = ["pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"]  # by Pyodide itself
NOT_NEEDED = {"__pycache__", "tests", "f2py", "include", "course"}  # folders


def write_lab(folder: Path) -> None:
    pyodide = downloads.from_npm(downloads.PYODIDE)
    files = {name: (pyodide / name).read_bytes() for name in FETCHED}
    files["packages.zip"] = _packages()
    fetched = sum(map(len, files.values()))
    files |= {name: (pyodide / original).read_bytes() for name, original in MODULES.items()}
    files["worker.js"] = source("lab/worker.js").encode()

    # The folder is named after its contents, so a browser's cache never mixes two versions.
    runtime = folder / hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    runtime.mkdir(parents=True)
    for name, content in files.items():
        (runtime / name).write_bytes(content)
    worker = {"address": f"{runtime.name}/worker.js", "bytes": fetched}
    (folder / "index.html").write_text(packaged_bench().html(worker), "utf-8")


def _packages() -> bytes:
    """minirc, its packaged models, and the libraries that the lab imports, as a zip file."""
    folders = {
        "": downloads.wheels("tqdm"),
        "minirc": ROOT / "minirc",
        "minirc_data": ROOT / "data",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for package, folder in folders.items():
            for file in sorted(folder.rglob("*")):
                path = Path(package, file.relative_to(folder))
                if file.is_file() and NOT_NEEDED.isdisjoint(path.parts):
                    entry = zipfile.ZipInfo(path.as_posix())  # with a fixed date
                    archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()
