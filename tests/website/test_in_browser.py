"""The Python that the site's worker calls, here without a browser."""

import base64
import io
import json
import zipfile

import pytest

from minirc.cli import main
from minirc.course.exercises.catalogue import built_in
from tests.support.students import edited, solution
from website.coding import WRONG_ATTENTION
from website.in_browser import backward, exercises

INPUTS = "normal(3, 4), normal(5, 4), normal(5, 2)"
RIGHT = edited(WRONG_ATTENTION, "axis=0", "axis=1")


def ask(action, **request):
    return json.loads(exercises.reply(action, json.dumps(request)))


def opening(name, content, student=""):
    return ask("unpacked", name=name, content=base64.b64encode(content).decode(), student=student)


def test_a_check_gives_what_the_command_gives(tmp_path, capsys):
    text = edited(solution("derive_matmul"), "grad @ b.T", "2 * grad @ b.T")
    (tmp_path / "derive_matmul.py").write_text(text, "utf-8")
    main(["exercises", "check", str(tmp_path), "derive_matmul", "--json"])
    [expected] = json.loads(capsys.readouterr().out)["exercises"]
    reply = ask("check", name="derive_matmul", text=text, student="")
    assert (reply["status"], reply["hint"]) == (expected["status"], expected["hint"])
    assert reply["verdict"] == "partly right: 5 of 10 points"
    assert "2 * grad" in text.splitlines()[reply["line"] - 1]
    assert reply["repair"]


def test_a_personal_exercise_never_offers_its_repair():
    [_, debug, *_] = ask("personal_exercises", student="ada")["exercises"]
    request = {"name": debug["name"], "text": debug["starter"] + "x = 1", "student": "ada"}
    reply = ask("check", **request)
    assert (reply["status"], reply["repair"]) == ("wrong", "")


def test_spellings_of_an_id_share_their_work_and_a_bad_id_is_refused():
    def places(student):
        listed = ask("personal_exercises", student=student)["exercises"]
        return [(exercise["key"], exercise["version"]) for exercise in listed]

    assert places("Ada L.") == places("ada l")
    assert not set(places("ada")) & set(places("bob"))
    assert "letter or digit" in ask("personal_exercises", student="?!")["error"]


def test_the_download_has_this_students_work_and_names_the_ids_that_it_lacks():
    stored = {"derive_personal/ada": "é", "derive_personal/bob": "b", "last_week": "w"}
    reply = ask("packed", stored=stored | {"any backward": "x"}, student="../Ada")
    assert (reply["name"], reply["otherIds"]) == ("Ada.zip", ["bob"])
    content = base64.b64decode(reply["content"])
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert archive.read("last_week.py") == b"w"
        assert archive.read("derive_sigmoid.py").decode() == built_in("derive_sigmoid").starter
        assert "any backward.py" not in archive.namelist()
    again = opening(reply["name"], content, student="bob")
    assert again["student"] == "../Ada"
    begun = {x["key"]: x["text"] for x in again["exercises"] if x["text"] != x["starter"]}
    assert begun == {"derive_personal/ada": "é"}
    assert ["last_week.py" in reason for reason in again["leftOut"]] == [True]


def test_one_file_opens_however_it_was_saved():
    content = "# café\r\nx = 1\r\n".encode("utf-16")
    [exercise] = opening("derive_sigmoid (1).py", content)["exercises"]
    assert (exercise["key"], exercise["text"]) == ("derive_sigmoid", "# café\nx = 1\n")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("work.zip", "not a complete zip"),
        ("notes.py", "not the .py file of an exercise"),
        ("a.pdf", "not a Python file"),
        ("derive_personal.py", "your ID"),
    ],
)
def test_a_file_that_cannot_be_opened_gets_its_cause(name, cause):
    assert cause in opening(name, b"x = 1")["error"]


@pytest.mark.parametrize(
    ("code", "inputs", "status", "words", "place", "line"),
    [
        (RIGHT, f"{INPUTS}  # Q, K and V", "passed", "`attention`", None, None),
        (WRONG_ATTENTION, INPUTS, "wrong", "wrong axis", backward.CODE, 12),
        (edited(RIGHT, "@primitive\n", ""), INPUTS, "error", "`@primitive`", None, None),
        (edited(RIGHT, "(grad):", "(grad)"), INPUTS, "error", "SyntaxError", backward.CODE, 9),
        (RIGHT, "normal(3, 4),\nnope", "error", "NameError", backward.INPUTS, 2),
        (RIGHT, "normal(3, 4", "error", "SyntaxError", backward.INPUTS, 1),
        (RIGHT, INPUTS.replace("5, 4", "5, 3"), "error", "do not fit", backward.CODE, 5),
        ("raise SystemExit", "", "error", "SystemExit", backward.CODE, 1),
    ],
)
def test_any_backward_gets_a_finding_at_its_line(code, inputs, status, words, place, line):
    finding = backward.check(f"{code}\nprint('hello')", inputs)
    assert (finding["status"], finding.get("place"), finding.get("line")) == (status, place, line)
    assert words in finding["hint"]
    assert status != "passed" or finding["printed"] == "hello\n"


def test_a_hurried_check_that_ran_out_of_time_says_that_the_whole_one_may_find_more(monkeypatch):
    monkeypatch.setattr("website.in_browser.HURRIED_SEARCH", 0)
    request = json.dumps({"code": WRONG_ATTENTION, "inputs": INPUTS})
    first, whole = (json.loads(backward.reply(x, request)) for x in ("hurried_check", "check"))
    assert (first["status"], first["mayFindMore"], first["repair"]) == ("wrong", True, None)
    assert whole["repair"]
    assert whole["repair"] not in whole["hint"]
