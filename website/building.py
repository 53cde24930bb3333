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
from website.lessons import lesson_files, lessons
from website.python import write_python, write_wheel

SOURCE = BUILD / "site-source"
# For the pages that Sphinx does not make. Its theme stores the visitor's choice as "mode".
THEME = b"""<script>
try {
  const mode = localStorage.getItem("mode");
  if (mode === "dark" || mode === "light") document.documentElement.dataset.theme = mode;
} catch {} // the browser stores nothing, so nothing was chosen
</script>
"""


def build(options: pages.Options) -> None:
    if not all(map(find_spec, ["myst_nb", "sphinx_book_theme", "setuptools"])):
        raise InputError('the site extra is missing; in the checkout, run `pip install ".[site]"`')
    mathjax = downloads.from_npm(downloads.MATHJAX)
    if options.repository is None:
        _say("No repository on GitHub is known, so no lesson links to Colab. See --repository.")
    for folder in (SOURCE, SITE):
        shutil.rmtree(folder, ignore_errors=True)

    extra = SOURCE / "extra"  # what goes into the site as it is
    python = write_python(extra, options.course)
    write_lab(extra / "lab", python)
    _write(pages.gather(options, python, write_wheel(extra)))
    _write(
        {"extra/walkthrough.html": _walkthrough(), "extra/_static/editor.js": downloads.editor()}
    )
    for page in (extra / "walkthrough.html", extra / "lab/index.html"):
        page.write_bytes(page.read_bytes().replace(b"</head>", THEME + b"</head>", 1))
    _write({f"extra/tutorials/{name}": x for path in lessons() for name, x in lesson_files(path)})
    for name in ("es5/tex-svg-full.js", "LICENSE"):
        _write({f"extra/_static/mathjax/{Path(name).name}": (mathjax / name).read_bytes()})

    _say("Building the pages ...")
    try:
        run_sphinx(SOURCE, SITE)
    finally:  # a site with a broken link can still be looked at
        shutil.copytree(extra, SITE, dirs_exist_ok=True)  # over the stand-in pages too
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


def _walkthrough() -> bytes:
    """With a link to the site at the foot of each screen."""
    page = as_page(lesson(walk())).replace("<nav>", '<nav><a href="index.html">minirc</a>')
    style = "<style>nav { grid-template-columns: auto minmax(0, 1fr) auto minmax(0, 1fr) }</style>"
    return page.replace("</head>", f"{style}\n</head>", 1).encode()


def _write(files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (SOURCE / name).parent.mkdir(parents=True, exist_ok=True)
        (SOURCE / name).write_bytes(content)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
