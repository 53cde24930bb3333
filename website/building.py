"""The steps of a build."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from minirc.course.walkthrough.computation import walk
from minirc.course.walkthrough.page import as_page
from minirc.course.walkthrough.steps import lesson
from minirc.errors import InputError
from website import BUILD, ROOT, SITE, downloads, pages
from website.lab import write_lab
from website.python import write_python
from website.repository import Repository

SOURCE = BUILD / "site-source"
# For the pages that Sphinx does not make. Its theme stores the visitor's choice as "mode".
THEME = b"""<script>
try {
  const mode = localStorage.getItem("mode");
  if (mode === "dark" || mode === "light") document.documentElement.dataset.theme = mode;
} catch {} // the browser stores nothing, so nothing was chosen
</script>
"""


def build(repository: Repository | None) -> None:
    if not all(map(find_spec, ["myst_nb", "sphinx_book_theme"])):
        raise InputError('Sphinx is missing; in the minirc checkout, run `pip install ".[site]"`')
    mathjax = downloads.from_npm(downloads.MATHJAX)
    if repository is None:
        _say("No repository on GitHub is known, so no lesson links to Colab. See --repository.")
    for folder in (SOURCE, SITE):
        shutil.rmtree(folder, ignore_errors=True)

    python = write_python(SOURCE / "extra")
    write_lab(SOURCE / "extra" / "lab", python)
    walkthrough = as_page(lesson(walk()))
    _write({"extra/walkthrough.html": walkthrough.encode()} | pages.gather(repository))
    _write({"extra/_static/editor.js": downloads.editor()})
    for page in (SOURCE / "extra/walkthrough.html", SOURCE / "extra/lab/index.html"):
        page.write_bytes(page.read_bytes().replace(b"</head>", THEME + b"</head>", 1))
    _write({f"extra/tutorials/{path.name}": path.read_bytes() for path in pages.lessons()})
    for name in ("es5/tex-svg-full.js", "LICENSE"):
        _write({f"extra/_static/mathjax/{Path(name).name}": (mathjax / name).read_bytes()})

    _say("Building the pages ...")
    try:
        run_sphinx(SOURCE, SITE)
    finally:  # a site with a broken link can still be looked at
        shutil.copytree(SOURCE / "extra", SITE, dirs_exist_ok=True)  # over the stand-in pages too
        if (SITE / "README.html").exists():
            shutil.copy(SITE / "README.html", SITE / "index.html")
    _say(f"The site is in {SITE}.")


def run_sphinx(source: Path, out: Path) -> None:
    """Every warning is an error, and a link to a missing file or heading is a warning."""
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "--jobs", "auto"]
    command += ["--no-color"]  # or, where CI is set, escape codes end up in our message
    command += ["--conf-dir", str(ROOT / "website"), "--doctree-dir", str(source / "_doctrees")]
    done = subprocess.run(
        [*command, source, out], capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        problems = done.stderr.replace(f"{source}{os.sep}", "").strip()
        raise InputError(f"these pages need fixing:\n{problems}")


def _write(files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (SOURCE / name).parent.mkdir(parents=True, exist_ok=True)
        (SOURCE / name).write_bytes(content)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
