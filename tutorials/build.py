"""Run lessons and write their notebooks, or tell them all where to install minirc from.

The notebooks are made without SQuAD, even if it is downloaded, since its text has another licence.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent
INSTALL_CELL = FOLDER / "install_cell.py"
ADDRESS = re.compile(r'(?<=^    address = )".*"', re.MULTILINE)
FIRST_CODE_CELL = re.compile(r"(?<=^# %%\n).*?(?=\n+^# %%)", re.MULTILINE | re.DOTALL)


def set_address(address: str) -> None:
    quoted = json.dumps(address, ensure_ascii=False)
    cell = ADDRESS.sub(lambda _: quoted, INSTALL_CELL.read_text("utf-8"))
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
        next(c for c in notebook.cells if c.cell_type == "code").source = cell
        nbformat.write(notebook, path)


def build(lesson: Path) -> None:
    """Run a lesson in an empty folder, and save it with its outputs as a notebook."""
    notebook = jupytext.read(lesson)
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {}
    with tempfile.TemporaryDirectory() as empty:
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=empty, env=os.environ | {"MINIRC_CACHE": empty})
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
        set_address(address)
    for lesson in args.lessons or sorted(FOLDER.glob("[0-9]*.py")):
        print(lesson.name)
        stamp(lesson)
        if args.install_from is None:
            build(lesson)


if __name__ == "__main__":
    main()
