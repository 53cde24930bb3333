"""Run lessons and write their notebooks, or tell them all where to install minirc from.

A notebook leaves out its lesson's cells of claims, whose asserts would give the predictions away.
In the text, ![...](diagram:NAME) becomes the picture that the function NAME in diagrams/ draws.
The notebooks are made without SQuAD, even if it is downloaded, since its text has another licence.
"""

import argparse
import os
import re
import runpy
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

from minirc.course.lessons import small_png

FOLDER = Path(__file__).parent
INSTALL_CELL = FOLDER / "install_cell.py"
ADDRESS = re.compile(r'(?<=%pip install --quiet )".*"')
FIRST_CODE_CELL = re.compile(r"(?<=^# %%\n).*?(?=\n+^# %%)", re.MULTILINE | re.DOTALL)
DIAGRAM = re.compile(r"(?<=\]\()diagram:(\w+)(?=\))")
CACHES = ("MINIRC_CACHE", "HF_HUB_CACHE")  # a notebook must not depend on what is downloaded


def set_address(address: str) -> None:
    cell = ADDRESS.sub(lambda _: f'"{address}"', INSTALL_CELL.read_text("utf-8"))
    INSTALL_CELL.write_text(cell, "utf-8", newline="\n")


def stamp(lesson: Path) -> None:
    """Copy install_cell.py over the install cell of a lesson, and of its notebook."""
    cell, text = INSTALL_CELL.read_text("utf-8").strip(), lesson.read_text("utf-8")
    found = FIRST_CODE_CELL.search(text)
    if not found or not ADDRESS.search(found[0]):
        sys.exit(f"{lesson}: its first code cell should be a copy of {INSTALL_CELL}")
    lesson.write_text(text[: found.start()] + cell + text[found.end() :], "utf-8", newline="\n")
    if (path := lesson.with_suffix(".ipynb")).exists():
        notebook = nbformat.read(path, as_version=4)
        first = next(c for c in notebook.cells if c.cell_type == "code")
        first.source = jupytext.reads(f"# %%\n{cell}", "py:percent").cells[0].source
        nbformat.write(notebook, path)


def picture(name: str) -> str:
    """A diagram as a data URL, so that a notebook shows it wherever it is opened."""
    for source in sorted(FOLDER.glob("diagrams/*.py")):
        if f"\ndef {name}(" in source.read_text("utf-8"):
            return f"data:image/png;base64,{small_png(runpy.run_path(str(source))[name]())}"
    sys.exit(f"No file in {FOLDER / 'diagrams'} has a function {name}")


def build(lesson: Path) -> None:
    """Run a lesson in an empty folder, and save it with its outputs as a notebook."""
    notebook = jupytext.read(lesson, fmt="py:percent")  # a guessed format leaves %pip a comment
    notebook.cells = [c for c in notebook.cells if "claims" not in c.metadata.get("tags", [])]
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {}
        cell.source = DIAGRAM.sub(lambda found: picture(found[1]), cell.source)
    with tempfile.TemporaryDirectory() as empty:
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=empty, env=os.environ | dict.fromkeys(CACHES, empty))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = nbformat.from_dict({"kernelspec": kernel})
    nbformat.write(notebook, lesson.with_suffix(".ipynb"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", type=Path, metavar="LESSON.py", help="default: all")
    parser.add_argument(
        "--install-from",
        metavar="ADDRESS",
        help="write this git URL or wheel into every lesson and notebook, and run nothing",
    )
    args = parser.parse_args()
    for lesson in args.lessons:
        if lesson.suffix != ".py" or not lesson.is_file():
            parser.error(f"{lesson} is not a lesson's .py file")
    if args.install_from is not None:
        if args.lessons or not args.install_from.strip():
            parser.error("--install-from takes one address, and applies to every lesson")
        address = args.install_from.strip()
        if address.endswith(".git") and "://" in address and "git+" not in address:
            parser.error(f"pip needs git+ before a repository's URL: git+{address}")
        if unsafe := re.search(r'["`$%{}\n]', address):
            parser.error(f"a notebook's %pip line cannot hold the {unsafe[0]!r} in this address")
        set_address(address)
    for lesson in args.lessons or sorted(FOLDER.glob("[0-9]*.py")):
        print(lesson.name)
        stamp(lesson)
        if args.install_from is None:
            build(lesson)


if __name__ == "__main__":
    main()
