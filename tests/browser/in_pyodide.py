"""These run in Pyodide, which has no threads, processes or matplotlib. .ci/browser starts them."""

import json
import os
import shutil
import sys
import weakref
from importlib import resources
from pathlib import Path

import pytest

import minirc
from minirc.cli import main
from minirc.course.exercises.assignment import PERSONAL
from minirc.course.exercises.catalogue import NAMES

DATA = resources.files("minirc_data")
SOLUTIONS = resources.files("minirc.course.exercises.built_in")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    assert sys.platform == "emscripten"
    monkeypatch.chdir(tmp_path)


def grades(capsys, *arguments):
    capsys.readouterr()
    main(["exercises", "check", *map(str, arguments), "--json"])
    return {row["name"]: row["status"] for row in json.loads(capsys.readouterr().out)["exercises"]}


def test_every_gradient_passes_its_check():
    assert main(["gradcheck"]) == 0


def test_a_deep_graph_is_freed_whole_without_overflowing_the_stack():
    y = minirc.Tensor([1.0], requires_grad=True) * 1
    first = weakref.ref(y.data)
    for _ in range(50_000):
        y = y * 1
    assert first() is not None
    del y
    assert first() is None


def test_the_packaged_reader_predicts_what_it_does_outside_the_browser():
    assert main(["predict", str(DATA / "toy-dev.json"), "--out", "answers.json"]) == 0
    native = Path(__file__).with_name("native.json")
    assert json.loads(Path("answers.json").read_bytes()) == json.loads(native.read_bytes())


def test_a_spreadsheet_in_an_old_encoding_is_read():
    rows = "id,context,question\n1,Gustave Eiffel built the café in 1889.,When was it built?\n"
    Path("quiz.csv").write_text(rows, "cp1252")
    assert main(["predict", "quiz.csv", "--out", "answers.json"]) == 0
    assert json.loads(Path("answers.json").read_bytes()) == {"1": "1889"}


def test_an_answer_is_explained_as_a_page(capsys):
    text = ["--context", "Lisbon lies on the Tagus.", "--question", "Which river is Lisbon on?"]
    assert main(["ask", *text, "--html", "why.html"]) == 0
    assert "Tagus" in capsys.readouterr().out
    assert "Tagus" in Path("why.html").read_text("utf-8")


def test_a_reader_trains_and_resumes(capsys):
    command = ["train", f"--train={DATA / 'toy-dev.json'}", "--hidden=4", "--out=run"]
    assert main([*command, "--steps=2"]) == 0
    assert main([*command, "--steps=3", "--resume"]) == 0
    assert json.loads(Path("run/metrics.jsonl").read_bytes().splitlines()[-1])["step"] == 3
    assert minirc.Reader.load("run").answer("Owls", "Who?").text == "Owls"


def test_the_grader_passes_every_solution_and_no_starter(capsys):
    assert grades(capsys, SOLUTIONS, *NAMES, "--timeout=120") == dict.fromkeys(NAMES, "passed")
    main(["exercises", "start", "work"])
    assert set(grades(capsys, "work", *NAMES, "--timeout=120").values()) == {"not started"}


def test_an_id_gives_the_personal_exercises_that_it_gives_outside_the_browser(capsys):
    """Here an integer has 32 bits."""
    assert main(["exercises", "start", "mine", *PERSONAL, "--student=ada"]) == 0
    for name in PERSONAL:
        native = Path(__file__).with_name("native") / f"{name}.py"
        assert Path("mine", f"{name}.py").read_bytes() == native.read_bytes()
    assert set(grades(capsys, "mine", *PERSONAL, "--timeout=120").values()) == {"not started"}


def test_the_grader_stops_a_loop_and_sees_an_edited_helper(capsys):
    os.mkdir("work")
    Path("work/derive_sigmoid.py").write_text("from helper import *", "utf-8")
    Path("work/helper.py").write_text("while True: pass", "utf-8")
    assert grades(capsys, "work", "derive_sigmoid", "--timeout=1") == {"derive_sigmoid": "timeout"}
    Path("work/helper.py").write_text("sigmoid = None", "utf-8")
    assert grades(capsys, "work", "derive_sigmoid") == {"derive_sigmoid": "wrong"}
    shutil.copy(SOLUTIONS / "derive_sigmoid.py", "work/helper.py")
    assert grades(capsys, "work", "derive_sigmoid") == {"derive_sigmoid": "passed"}
