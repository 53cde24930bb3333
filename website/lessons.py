"""A lesson on the site: its page, its notebook with and without answers, and its diagrams."""

import io
import json
import re
import runpy
from collections.abc import Callable, Iterator
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from website import ROOT
from website.coding import CHECK, Exercises
from website.markdown import raw, under_the_title
from website.repository import Repository

ANSWER = re.compile(r"\s*<details>.*?</details>", re.DOTALL)  # of a Predict
PICTURE = re.compile(r"!\[([^\0]*?)\]\(data:image/png[^)]*\)")
DIAGRAM = re.compile(r"\]\(diagram:(\w+)\)")  # the same picture, in the lesson's source
NEEDS_THE_NOTEBOOK = "This cell uses the lesson's other cells, so run it in the notebook."
Cell = dict[str, Any]


def lessons() -> list[Path]:
    return sorted(ROOT.glob("tutorials/[0-9]*.ipynb"))


def lesson_page(
    lesson: Path, exercises: Exercises, repository: Repository | None, wheel: str
) -> str:
    """The notebook that Sphinx reads. `wheel` is minirc's address within the site."""
    notebook, diagrams = _read(lesson), iter(_diagram_names(lesson))
    cells, names, heading, is_predicted = [], [], "", False
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = PICTURE.sub(lambda x: _figure(x[1], next(diagrams)), cell["source"])
            heading = [heading, *re.findall("(?m)^## (.*)", cell["source"])][-1]
            is_predicted = "<details>" in cell["source"]
        elif found := CHECK.search(cell["source"]):
            cell = _markdown(exercises.placeholder(found[1]))
            names.append(found[1])
        else:
            cell["outputs"] = list(map(_with_alt_text, cell["outputs"]))
            if is_predicted and cell["outputs"]:
                cell["metadata"]["tags"] = ["hide-output"]
            if heading == "Exercises":
                cells.append(_markdown(raw(f'<p class="running">{NEEDS_THE_NOTEBOOK}</p>')))
        cells.append(cell)
    if names:
        cells.append(_markdown(exercises.script(names)))
    cells[0]["source"] = under_the_title(
        cells[0]["source"], *_ways_to_run(lesson, repository, wheel)
    )
    return json.dumps(notebook | {"cells": [c | {"id": f"c{i}"} for i, c in enumerate(cells)]})


def lesson_files(lesson: Path) -> Iterator[tuple[str, bytes]]:
    """What a lesson's page offers for download, by its path within tutorials/."""
    yield lesson.name, lesson.read_bytes()
    yield f"blank/{lesson.name}", blank(lesson).encode()
    for name in _diagram_names(lesson):
        figure = _diagrams()[name]()
        for kind, undated in (("svg", {"Date": None}), ("png", None)):
            with matplotlib.rc_context({"svg.hashsalt": name}):  # the same file at each build
                figure.savefig(file := io.BytesIO(), format=kind, dpi=250, metadata=undated)
            yield f"diagrams/{name}.{kind}", file.getvalue()


def blank(lesson: Path) -> str:
    """The notebook with no outputs, and no answer to a Predict."""
    notebook = _read(lesson)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
        else:
            cell["source"] = ANSWER.sub("", cell["source"])
    return json.dumps(notebook, indent=1)


def _read(lesson: Path) -> dict[str, Any]:
    notebook = json.loads(lesson.read_bytes())
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
    return notebook


def _markdown(source: str) -> Cell:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _ways_to_run(lesson: Path, repository: Repository | None, wheel: str) -> tuple[list[str], str]:
    """Buttons, and a note. site.js writes the wheel's address into a notebook as it is saved."""
    buttons = [
        f'<a href="{folder}{lesson.name}" download data-wheel="../{wheel}">{text}</a>'
        for folder, text in (("", "Download the notebook"), ("blank/", "Download it blank"))
    ]
    note = "The blank notebook has no outputs and no answers. "
    if repository is None:
        note += "For Colab, download either and upload it there."
    else:
        buttons.append(f"[Open in Colab]({repository.in_colab(f'tutorials/{lesson.name}')})")
        if '--quiet ".."' in (ROOT / "tutorials/install_cell.py").read_text("utf-8"):
            note += f'After "Open in Colab", first run `%pip install {repository.for_pip}`.'
    return buttons, f'<div class="running">\n\n{note}\n\n</div>\n'


def _diagram_names(lesson: Path) -> list[str]:
    return DIAGRAM.findall(lesson.with_suffix(".py").read_text("utf-8"))


@cache
def _diagrams() -> dict[str, Callable[[], Figure]]:
    files = sorted(ROOT.glob("tutorials/diagrams/*.py"))
    return {name: x for file in files for name, x in runpy.run_path(str(file)).items()}


def _figure(alt: str, name: str) -> str:
    image = f'<img src="diagrams/{name}.svg" alt="{escape(" ".join(alt.split()))}">'
    links = " ".join(
        f'<a href="diagrams/{name}.{kind}" download>Save as {kind.upper()}</a>'
        for kind in ("svg", "png")
    )
    return raw(f'<figure class="picture">{image}<figcaption>{links}</figcaption></figure>')


def _with_alt_text(output: dict[str, Any]) -> dict[str, Any]:
    """`show` has stored a plot's titles and labels beside it."""
    if "image/png" not in output.get("data", {}):
        return output
    labels = output["metadata"].get("image/png", {}).get("alt")
    alt = escape(f"A plot: {labels}" if labels else "A plot, drawn by the code above")
    image = f'<img src="data:image/png;base64,{output["data"]["image/png"].strip()}" alt="{alt}">'
    html = f'<figure class="picture">{image}<figcaption></figcaption></figure>'
    return output | {"data": {"text/html": html}, "metadata": {}}
