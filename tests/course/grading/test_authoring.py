"""An instructor's own course: writing it, publishing it, and grading by it."""

import json
import shutil
from pathlib import Path

import pytest

from minirc.cli import main
from minirc.course import exercises
from minirc.course.grading.authoring import NEW_EXERCISE
from minirc.errors import InputError
from tests.support.students import UNWRITTEN, edited, solution, solved, write

ANSWER = "return grad * np.exp(x - y)"
OVERFLOWS = "return grad * np.exp(x) / (1 + np.exp(x))"
LAYER = '''"""Write the layer: a gate."""
from minirc import nn

class Gate(nn.Module):
    def __init__(self, features):
        self.linear = nn.Linear(features, features)

    def forward(self, x):
        # BEGIN SOLUTION
        # STARTER: return x
        return x * self.linear(x).sigmoid()
        # END SOLUTION

def longest(words):
    # BEGIN SOLUTION
    return max(words, key=len)
    # END SOLUTION

# BEGIN CASES
from minirc.course.exercises import call, layer, normal, part, values
MAY_USE = ["operations", "nn.Linear"]
PARTS = [
    part("longest", 1, values("longest", ["a", "secret"]), hidden=True),
    part("the gate", 2.5, call(layer("Gate", 3), normal(2, 3))),
]
'''


def run(*arguments):
    return main(["exercises", *arguments])


def answered(folder, name, answer):
    starter = Path(folder, name).read_text("utf-8")
    return edited(starter, UNWRITTEN, answer)


@pytest.fixture
def course():
    assert run("new", "course", "softplus") == 0
    return Path("course")


def settings(course, *edits):
    write(course, {"course.toml": edited((course / "course.toml").read_text("utf-8"), *edits)})


def test_the_students_copy_has_no_solution_no_hidden_case_and_no_secret(course):
    assert run("publish", "course", "--out", "copy") == 0
    everything = "".join(path.read_text("utf-8") for path in Path("copy").iterdir())
    secret = (course / "course.toml").read_text("utf-8").split('"')[1]
    for text in ("x - y", "large inputs", "800.0", "SOLUTION", secret):
        assert text not in everything


def test_the_copy_gives_hints_without_the_course(course, capsys):
    run("publish", "course", "--out", "copy")
    shutil.rmtree(course)
    assert run("start", "work", "--from", "copy") == 0
    write(Path("work"), {"softplus.py": answered("copy", "softplus.py", "return grad / np.exp(y)")})
    assert run("check", "work") == 1
    assert "Likely cause: inner derivative left out" in capsys.readouterr().out
    write(Path("work"), {"softplus.py": answered("copy", "softplus.py", OVERFLOWS)})
    assert run("check", "work") == 0
    exercises.starter("softplus", course="copy")
    assert capsys.readouterr().out.endswith("exercises.check(\"softplus\", course='copy')\n")


def test_hidden_parts_count_in_the_grade_and_keep_their_inputs_hidden(course, totals, capsys):
    run("publish", "course", "--out", "copy")
    answers = {"ada": ANSWER, "bob": f"print(x); {OVERFLOWS}"}
    for student, answer in answers.items():
        write(Path("class", student), {"softplus.py": answered("copy", "softplus.py", answer)})
    assert totals("class", "--from", "course") == {"ada": 10, "bob": 6}
    feedback = Path("grades-feedback/bob.txt").read_text("utf-8")
    assert "A hidden case fails: NaN." in feedback
    assert "800" not in feedback
    assert totals("class", "--from", "copy") == {"ada": 6, "bob": 6}
    assert "hidden parts are left out" in capsys.readouterr().err


def test_a_layer_a_plain_function_and_a_starter_of_ones_own(course, totals):
    write(course, {"gate.py": LAYER, "_notes.py": "no exercise"})
    assert run("publish", "course", "--out", "copy", "gate") == 0
    assert sorted(path.name for path in Path("copy").glob("*.py")) == ["gate.py"]
    right = answered("copy", "gate.py", "return sorted(words, key=len)[-1]")
    spy = answered("copy", "gate.py", "print(words)")
    right = edited(right, "return x\n", "return x / (1 + (-self.linear(x)).exp())\n")
    write(Path("class"), {"ada/gate.py": right, "bob/gate.py": spy})
    assert totals("class", "--from", "course", "gate") == {"ada": 3.5, "bob": 0}
    assert "secret" not in Path("grades-feedback/bob.txt").read_text("utf-8")


def test_weeks_points_and_personal_exercises(course, totals, capsys):
    settings(course, "# derive_", "derive_", "# week1", "week1")
    run("publish", "course", "--out", "copy")
    assert run("start", "week", "week1", "--from", "copy") == 0
    assert {path.stem for path in Path("week").glob("*.py")} == {"derive_sigmoid", "softplus"}

    assert run("start", "class/ada", "--from", "copy", "--student", "ada") == 0
    run("start", "class/bob", "derive_personal", "--student", "bob")  # without the course's secret
    for path in Path("class").glob("*/derive_personal.py"):
        write(path.parent, {path.name: solved(path.read_text("utf-8"))})
    write(Path("class/ada"), {"derive_sigmoid.py": solution("derive_sigmoid")})
    capsys.readouterr()
    run("check", "class/ada", "--json")
    assert json.loads(capsys.readouterr().out)["passed"] == 2
    assert totals("class", "--from", "course") == {"ada": 15, "bob": 0}
    assert "from another course?" in Path("grades-feedback/bob.txt").read_text("utf-8")


def test_work_for_a_course_is_not_graded_without_it(course, refusal):
    run("start", "class/ada", "--from", "course")
    run("start", "class/bob", "--from", "course")
    assert "add --from" in refusal("grade", "class", "--out", "grades.csv")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (ANSWER, "return grad", "the solution of softplus does not pass"),
        (
            "# END SOLUTION",
            f"# STARTER: {OVERFLOWS}\n        # END SOLUTION",
            "starter of softplus passes",
        ),
        ("# END SOLUTION", "# END SOLUTON", "line 19: a marker is misspelt"),
        ("# BEGIN CASES", "", "and then `# BEGIN CASES`"),
        ("np.logaddexp(0, x)", "np.logaddexp(0, z)", "In line 14: y = np.logaddexp(0, z)"),
        ('call("softplus", normal(5))', 'call("softmin", normal(5))', "softmin"),
        ('"ordinary inputs", 6', '"ordinary inputs", 0', "points, which are above 0"),
        ("MAY_USE = []", 'MAY_USE = ["nn.Liner"]', "Liner"),
        ("normal(5))", "normal(5), key=len)", "a case cannot hold"),
        ("normal(5)))", "normal(5)), hidden=True)", "a part that is not hidden"),
        ('"exp(x - y)", ', '"exp(x-y)", ', "which the solution lacks"),
        ("PARTS = [", "PARTS = [[", "SyntaxError"),
    ],
)
def test_publish_names_a_fault_in_an_exercise(course, refusal, old, new, message):
    text = edited(NEW_EXERCISE, old, new)
    write(
        course, {"softplus.py": text if "exp(x - y)\n" in text else text.partition("MISTAKES")[0]}
    )
    assert message in refusal("publish", "course", "--out", "copy")
    assert not Path("copy").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# derive_sigmoid = 5", "derive_sigmod = 5", "did you mean derive_sigmoid"),
        ("# derive_sigmoid = 5", 'derive_sigmoid = "5"', "a number above 0"),
        ("# report = 40", "softplus = 40", "the name softplus is taken"),
        ("# percent = 10", 'percent = "10%"', "without %"),
        ("# percent = 10", "percent = 110", "at most 100"),
        ("# percent = 10", "points = 10", "takes percent and percent_per_day"),
        ('secret = "', 'secret = "Change this" # "', "everyone knows the secret"),
        ('secret = "', 'secret = "any text" # "', "everyone knows the secret"),
        ("[weeks]", "[week]", "misspelt"),
        ("[weeks]", "[weeks", "not valid TOML"),
        ("format = 2", "format = 3", "newer minirc"),
    ],
)
def test_publish_names_a_fault_in_the_settings(course, refusal, old, new, message):
    settings(course, old, new)
    assert message in refusal("publish", "course", "--out", "copy")


def test_a_course_of_format_1_goes_on_as_it_was_set(course):
    settings(course, "format = 2", "format = 1", 'secret = "', 'secret = "change this" # "')
    assert run("publish", "course", "--out", "copy") == 1
    assert run("start", "copy", "--from", "course") == 0  # as that refusal advises
    stored = Path("copy/exercises.json").read_text("utf-8")
    assert json.loads(stored)["format"] == 1
    assert not any(name in stored for name in ("edition", "charges_once", "written", "x - y"))
    assert (
        run("start", "work", "--from", "copy", "--student", "ada", "predict_variant", "softplus")
        == 0
    )
    assert "your own variant" in (first := Path("work/predict_variant.py").read_text("utf-8"))
    Path("work/predict_variant.py").unlink()
    assert run("start", "work", "predict_variant", "--student", "ada") == 0  # --from is forgotten
    assert Path("work/predict_variant.py").read_text("utf-8") == first
    assert json.loads(Path("work/exercises.json").read_bytes())["format"] == 1


def test_a_repair_is_given_for_practice_and_never_for_graded_work(course, refusal, totals, capsys):
    settings(course, "# derive_", "derive_")
    run("start", "class/ada", "--from", "course", "--student", "ada")
    for folder in ("class/ada", "practice"):
        write(Path(folder), {"derive_sigmoid.py": solution("derive_sigmoid", "1 - y", "1 + y")})
    for name in ("derive_sigmoid", "softplus", "derive_personal"):
        assert "gives no repair" in refusal("check", "class/ada", name, "--repair")
    with pytest.raises(InputError, match="gives no repair"):
        exercises.check("debug_personal", student="ada", repair=True)
    totals("class", "--from", "course")
    feedback = Path("grades-feedback/ada.txt").read_text("utf-8")
    assert ("(1 + y)" in feedback, "(1 - y)" in feedback) == (True, False)
    run("check", "practice", "derive_sigmoid", "--repair")
    assert "passes if line 18 is: return grad * y * (1 - y)" in capsys.readouterr().out


def test_no_command_overwrites_somebodys_work(course, refusal):
    assert "exists already" in refusal("new", "course", "softplus")
    assert "cannot name an exercise" in refusal("new", "course", "../week 1")
    assert "publish to another folder" in refusal("publish", "course", "--out", "course")
    assert "own folder" in refusal("start", "course")
    assert (
        run("publish", "course", "--out", "copy") == run("publish", "course", "--out", "copy") == 0
    )
    write(Path("copy"), {"softplus.py": "my work"})
    assert "not a starter as published" in refusal("publish", "course", "--out", "copy")
    assert (course / "softplus.py").read_text("utf-8") == NEW_EXERCISE
