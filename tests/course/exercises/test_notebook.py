"""An exercise in a cell: the same in a notebook and in a script."""

import runpy

import jupytext
import pytest

from minirc import InputError
from minirc.course import exercises
from minirc.course.exercises import supervisor
from minirc.course.exercises.catalogue import EXERCISES
from tests.support.students import UNWRITTEN, edited, write

LESSON = """\
# %%
import numpy as np
from minirc import primitive
from minirc.course import exercises
def slope(y):
    return y * (1 - y)
"""
CELL = f"""
# %%
@primitive
def sigmoid(x):
    y = 1 / (1 + np.exp(-x))
    def backward(grad):
        {UNWRITTEN}
    return y, backward

exercises.check("derive_sigmoid")
"""
RIGHT, WRONG = (edited(CELL, UNWRITTEN, f"return {x}y * (1 - y)") for x in ("grad * ", ""))


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    def by_script(text):
        runpy.run_path(str(write(tmp_path, {"lesson.py": text}) / "lesson.py"))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return by_script


def test_every_starter_says_that_it_is_not_started(printed, capsys, monkeypatch):
    monkeypatch.setattr(supervisor, "subprocess", None)
    cells = [LESSON]
    for name, student in [*((name, None) for name in EXERCISES), ("debug_personal", "ada")]:
        exercises.starter(name, student=student)
        cells.append(capsys.readouterr().out)
    lines = printed("# %%\n".join(cells)).splitlines()
    assert [line.split(maxsplit=1)[1] for line in lines] == ["not started"] * (len(EXERCISES) + 1)


@pytest.mark.slow
def test_a_script_grades_each_cell_by_itself(printed):
    assert printed(LESSON + CELL + RIGHT).split()[1:] == [
        "not",
        "started",
        "derive_sigmoid",
        "passed",
    ]
    told = printed(LESSON + edited(RIGHT, "y * (1 - y)", "slope(y)"))
    assert "In line 13: return grad * slope(y)" in told
    assert "the whole answer has to be in that cell" in told


def test_a_check_in_a_cell_of_its_own_says_what_to_do(printed):
    assert "in that cell" in printed(LESSON + '# %%\nexercises.check("derive_sigmoid")')


def test_a_wrong_call_is_explained():
    with pytest.raises(InputError, match="did you mean derive_sigmoid"):
        exercises.check("derive_sigmod")
    with pytest.raises(InputError, match="saved script"):
        exec('exercises.check("derive_sigmoid")')


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Jupyter's own
def test_a_notebook_gets_a_verdict_under_each_cell(tmp_path):
    from nbclient import NotebookClient

    notebook = jupytext.reads(LESSON + CELL + WRONG + RIGHT, "py:percent")
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    _, unsolved, wrong, right = ("".join(o.text for o in c.outputs) for c in notebook.cells)
    assert unsolved.split() == ["derive_sigmoid", "not", "started"]
    assert "upstream gradient left out" in wrong
    assert right.split() == ["derive_sigmoid", "passed"]
