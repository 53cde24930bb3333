import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jupytext
import pytest

from minirc.course.exercises import starters

FOLDER = Path(__file__).parent.parent / "tutorials"
LESSONS = sorted(FOLDER.glob("[0-9]*.py"))
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def cells(path):
    return [(cell.cell_type, cell.source) for cell in jupytext.read(path).cells]


def outputs(notebook):
    return [output for cell in jupytext.read(notebook).cells for output in cell.get("outputs", [])]


def run(lesson, folder):
    environment = os.environ | {"MINIRC_CACHE": str(folder), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, lesson], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@each_lesson
def test_a_notebook_is_its_lesson_executed(lesson):
    notebook = lesson.with_suffix(".ipynb")
    assert cells(notebook) == cells(lesson), "run tutorials/build.py on the lesson"
    counts = [c.execution_count for c in jupytext.read(notebook).cells if c.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not [o for o in outputs(notebook) if o.output_type == "error" or "stderr" in o.values()]
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert notebook.stat().st_size < 200_000


def test_the_syllabus_has_every_lesson_with_its_exercises():
    rows = re.findall(r"^\| \d+ \|.*", (FOLDER / "README.md").read_text("utf-8"), re.MULTILINE)
    exercise, assigned = re.compile(r"`((?:derive|write|debug)_\w+)`"), set()
    for row, lesson in zip(rows, LESSONS, strict=True):
        assert f"({lesson.stem}.ipynb)" in row
        assert exercise.findall(row) == exercise.findall(lesson.read_text("utf-8"))
        assigned.update(exercise.findall(row))
    assert assigned == {path.stem for path in Path(starters.__file__).parent.glob("[a-z]*.py")}


@pytest.mark.slow
@each_lesson
def test_a_lesson_runs_as_a_script(lesson, tmp_path):
    run(lesson, tmp_path)
    assert list(tmp_path.glob("runs/tutorials/*.png"))


@pytest.mark.slow
def test_lesson_11_asks_the_papers_questions_once_squad_is_there(real_data, tmp_path):
    shutil.copy(real_data / "dev-v1.1.json.gz", tmp_path / "dev-v1.1.json")
    printed = run(LESSONS[10], tmp_path)
    assert printed.count("    gold ") == 4
    assert "needs SQuAD" not in printed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Jupyter's own
def test_building_gives_the_committed_text_and_a_picture(tmp_path):
    lesson = Path(shutil.copy(LESSONS[0], tmp_path))
    runpy.run_path(FOLDER / "build.py")["build"](lesson)
    built, committed = (outputs(path.with_suffix(".ipynb")) for path in (lesson, LESSONS[0]))
    assert [output.get("text") for output in built] == [output.get("text") for output in committed]
    assert any("image/png" in output.get("data", {}) for output in built)
