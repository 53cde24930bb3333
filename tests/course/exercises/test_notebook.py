"""An exercise in a cell: the same in a notebook and in a script."""

import re
import runpy
from pathlib import Path

import jupytext
import pytest

from minirc import InputError
from minirc.course import exercises
from minirc.course.exercises import supervisor
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.catalogue import NAMES, built_in
from minirc.course.exercises.cells import Notebook
from minirc.course.exercises.sources import CHECK, same_code
from tests.support.notebooks import AS_LEFT
from tests.support.students import UNWRITTEN, edited, marked, solution, write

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
    for name, student in [*((name, None) for name in NAMES), ("debug_personal", "ada")]:
        exercises.starter(name, student=student)
        cells.append(capsys.readouterr().out)
    lines = printed("# %%\n".join(cells)).splitlines()
    assert [line.split(maxsplit=1)[1] for line in lines] == ["not started"] * (len(NAMES) + 1)


@pytest.mark.slow
def test_a_script_grades_each_cell_by_itself(printed):
    assert printed(LESSON + CELL + RIGHT).split()[1:] == [
        "not",
        "started",
        "derive_sigmoid",
        "passed",
    ]
    told = printed(LESSON + edited(RIGHT, "y * (1 - y)", "slope(y).t"))
    assert "line 13\n        return grad * slope(y).t" in told


def test_a_check_with_no_answer_says_what_is_missing(printed):
    told = printed(LESSON + '# %%\nexercises.check("derive_sigmoid")')
    assert told.split(maxsplit=1)[1] == "not started\n    No cell that has run defines `sigmoid`.\n"


def answers(cells, name):
    return [code for _, code in Notebook(cells, Assignment().known()).answers(name)]


@pytest.mark.parametrize("cells", AS_LEFT.values(), ids=AS_LEFT)
def test_a_right_answer_passes_as_a_student_left_it(cells):
    assert marked("derive_sigmoid", answers(cells, "derive_sigmoid")[-1]).status == "passed"


def test_only_what_an_answer_needs_is_run():
    [code] = answers(
        ["y = grad = train()", *AS_LEFT["a helper in an earlier cell"]], "derive_sigmoid"
    )
    assert "def slope" in code
    assert "train" not in code


def test_exercises_that_share_a_name_keep_their_own_cells():
    names = "debug_self_attention", "write_causal_attention"
    cells = ["def attention(x, mask): 'of the lesson'"]
    for name in names:
        cells += [solution(name), f'exercises.check("{name}")']
    notebook = Notebook([*cells, "check(name)"], Assignment().known())
    for name in names:
        assert Notebook([*cells, ""], Assignment().known()).latest(name).startswith(solution(name))
        assert any(code.startswith(solution(name)) for _, code in notebook.answers(name))


@pytest.mark.slow
def test_in_each_lesson_the_exercises_are_unsolved_and_can_be_solved():
    """The lesson's own functions neither answer an exercise nor get in an answer's way."""
    found = set()
    for path in sorted(Path(__file__).parents[3].glob("tutorials/[0-9]*.py")):
        cells = [cell.source for cell in jupytext.read(path).cells if cell.cell_type == "code"]
        for i, name in [(i, name) for i, cell in enumerate(cells) for name in CHECK.findall(cell)]:
            [code] = answers(cells, name)
            assert same_code(code, built_in(name).starter), (path, name)
            answer = re.sub(r"(?m)^(from|import) .*", "", solution(name))
            solved = [*cells[:i], f'{answer}\nexercises.check("{name}")', *cells[i + 1 :]]
            assert marked(name, *answers(solved, name)).status == "passed", (path, name)
            found.add(name)
    assert found == set(NAMES)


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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_live_kernel_passes_the_same_answers(tmp_path):
    from nbclient import NotebookClient
    from nbformat.v4 import new_code_cell, new_notebook

    forget = "%reset -f\nget_ipython().history_manager.reset()"
    sources = [cell for cells in AS_LEFT.values() for cell in (forget, *cells)]
    notebook = new_notebook(cells=list(map(new_code_cell, sources)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    told = "".join(output.get("text", "") for cell in notebook.cells for output in cell.outputs)
    calls = "".join(sources).count("exercises.check(")
    assert re.findall(r"derive_sigmoid +(.*)", told) == ["passed"] * calls
