import os
import re
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import jupytext
import pytest

from minirc.course.exercises.catalogue import NAMES
from tests.support import colab

FOLDER = Path(__file__).parent.parent / "tutorials"
LESSONS = sorted(FOLDER.glob("[0-9]*.py"))
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def cells(path):
    """What a student sees, with the address of each picture left out."""
    return [
        (cell.cell_type, re.sub(r"\]\((diagram|data):[^)]*\)", "](picture)", cell.source))
        for cell in jupytext.read(path, fmt="py:percent" if path.suffix == ".py" else None).cells
        if "claims" not in cell.metadata.get("tags", [])
    ]


def numbered(number):
    return LESSONS[number - 1]


def outputs(notebook):
    return [output for cell in jupytext.read(notebook).cells for output in cell.get("outputs", [])]


def run(lesson, folder, python=sys.executable, errors=""):
    environment = os.environ | {"MINIRC_CACHE": str(folder), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [python, lesson], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(errors, done.stderr), done.stderr
    return done.stdout


@each_lesson
def test_a_notebook_is_its_lesson_executed(lesson):
    notebook = lesson.with_suffix(".ipynb")
    assert cells(notebook) == cells(lesson), "run tutorials/build.py on the lesson"
    assert "\n    %pip install" in cells(notebook)[1][1]
    counts = [c.execution_count for c in jupytext.read(notebook).cells if c.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not [o for o in outputs(notebook) if o.output_type == "error" or "stderr" in o.values()]
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert notebook.stat().st_size < 200_000


@each_lesson
def test_a_lesson_has_the_parts_that_the_syllabus_promises(lesson):
    text = lesson.read_text("utf-8")
    install = (FOLDER / "install_cell.py").read_text("utf-8")
    assert text.split("# %%\n")[1].startswith(install)
    assert len(install.splitlines()) <= 5
    assert text.startswith(f"# %% [markdown]\n# # {LESSONS.index(lesson) + 1}. ")
    assert text.count("**Predict.**") == text.count("<details>") == text.count("</details>") >= 3
    assert "](diagram:" in text
    parts = re.findall(r"^# ## (The problem|Break it|Exercises|To discuss|Further)", text, re.M)
    in_order = ["The problem", "Break it", "Exercises", "To discuss", "Further"]
    assert list(dict.fromkeys(parts)) == in_order


@each_lesson
def test_a_lessons_claims_are_tested_where_a_student_does_not_see_them(lesson):
    shown = "\n".join(source for kind, source in cells(lesson) if kind == "code")
    assert not re.search(r"^\s*assert |\bdiagram\(", shown, re.MULTILINE)
    claims = [c.source for c in jupytext.read(lesson).cells if c.metadata.get("tags") == ["claims"]]
    assert len(claims) >= 3
    assert all("assert " in source for source in claims)


@each_lesson
def test_the_guide_answers_every_question(lesson):
    questions = lesson.read_text("utf-8").split("## To discuss")[1]
    guide = "\n".join(page.read_text("utf-8") for page in FOLDER.glob("guide/*.md"))
    answers = guide.split(f"\n### {int(lesson.name[:2])}. ")[1].split("\n#")[0]
    assert re.findall(r"\n(\d)\. ", answers) == re.findall(r"\n# (\d)\. ", questions) != []


def test_the_syllabus_has_every_lesson_with_its_exercises():
    rows = re.findall(r"^\| \d+ \|.*", (FOLDER / "README.md").read_text("utf-8"), re.MULTILINE)
    exercise, assigned = re.compile(r"`((?:derive|write|debug)_\w+)`"), set()
    for row, lesson in zip(rows, LESSONS, strict=True):
        assert f"({lesson.stem}.ipynb)" in row
        assert exercise.findall(row) == exercise.findall(lesson.read_text("utf-8"))
        assigned.update(exercise.findall(row))
    assert assigned == set(NAMES)


def test_each_track_takes_its_lessons_in_the_order_of_their_numbers():
    tracks = re.findall(
        r"^\| [A-Z]\w+ \| (\d[^|]*)", (FOLDER / "README.md").read_text("utf-8"), re.M
    )
    assert len(tracks) == 3
    for track in tracks:
        numbers = [int(number) for number in re.findall(r"\d+", track)]
        assert numbers == sorted(numbers)


@pytest.mark.slow
@each_lesson
def test_a_lesson_runs_as_a_script(lesson, tmp_path):
    if "import torch" in lesson.read_text("utf-8"):
        pytest.importorskip("transformers")
    run(lesson, tmp_path)
    assert list(tmp_path.glob("runs/tutorials/*.png"))


@pytest.mark.slow
def test_a_lesson_installs_minirc_from_the_address_that_its_instructor_set(tmp_path):
    """As on Colab: its packages but not minirc, and a lesson without the checkout."""
    course = shutil.copytree(FOLDER, tmp_path / "course")
    venv.create(tmp_path / "venv", with_pip=True)
    python = shutil.which("python", path=str(next(tmp_path.glob("venv/*/pip*")).parent))
    command, lesson = [sys.executable, course / "build.py"], course / LESSONS[0].name

    lost = subprocess.run([python, lesson], cwd=tmp_path, capture_output=True, text=True)
    assert lost.returncode == 1
    assert "ask your instructor" in lost.stdout

    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    ignored = shutil.ignore_patterns(".*", "runs", "build")
    subprocess.run([*pip, shutil.copytree(FOLDER.parent, tmp_path / "src", ignore=ignored)])
    subprocess.run([*command, "--install-from", next(tmp_path.glob("minirc-*.whl"))], check=True)
    assert cells(lesson) == cells(lesson.with_suffix(".ipynb"))

    pins = {f"{name}=={version}" for name, version in colab.CORE.items()}
    subprocess.run([python, "-m", "pip", "install", "--quiet", "ipython", *pins], check=True)
    install = next(code for kind, code in cells(lesson.with_suffix(".ipynb")) if kind == "code")
    (tmp_path / "notebook.py").write_text(
        "import chardet, filelock, psutil, requests, runpy\n"
        "from IPython import InteractiveShell\n"
        f"InteractiveShell.instance().run_cell({install!r}).raise_error()\n"
        f"runpy.run_path({str(lesson)!r})\n"
        "from minirc.squad import read_questions\n"
        "print(read_questions('quiz.csv')[0].context)\n",
        "utf-8",
    )
    (tmp_path / "quiz.csv").write_text("context,question\nCafé Blue,Who?\n", "cp1252")
    printed = run(tmp_path / "notebook.py", tmp_path, python, errors=r".*Windows-1252.*\n")
    assert "not started" in printed
    assert printed.endswith("Café Blue\n")
    installed = subprocess.check_output([python, "-m", "pip", "freeze"], text=True)
    assert pins <= set(installed.lower().split())


@pytest.mark.slow
def test_lesson_9_asks_the_papers_questions_once_squad_is_there(real_data, tmp_path):
    shutil.copy(real_data / "dev-v1.1.json.gz", tmp_path / "dev-v1.1.json")
    printed = run(numbered(9), tmp_path)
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
