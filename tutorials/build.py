"""Run lessons and write their notebooks: python tutorials/build.py [LESSON.py ...]

The notebooks are made without SQuAD, even if it is downloaded, since its text has another licence.
"""

import os
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient


def build(lesson: Path) -> None:
    notebook = jupytext.read(lesson)
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {}
    with tempfile.TemporaryDirectory() as empty:
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=empty, env=os.environ | {"MINIRC_CACHE": empty})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = nbformat.from_dict({"kernelspec": kernel})
    nbformat.write(notebook, lesson.with_suffix(".ipynb"))


if __name__ == "__main__":
    for lesson in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("[0-9]*.py"))):
        print(lesson.name)
        build(lesson)
