"""The personal exercises about attention: each can be solved, and only by its own answer."""

import hashlib
import itertools
import os
import re

import numpy as np
import pytest

from minirc.cli import main
from minirc.course.exercises import supervisor, variants
from minirc.course.exercises.variant_exercises import NAMES, generated
from tests.support.students import edited, marked, write
from tests.support.variants import by_hand, predicted, solved


def having(*names):
    """The first ID whose variant has these pieces."""
    students = (f"s{i}" for i in itertools.count())
    pieces = {*names}
    return next(
        s for s in students if pieces <= {x.name for x in vars(variants.drawn("", s)).values()}
    )


POOLS = variants.SCORES, variants.BIASES, variants.MASKS, variants.GROUPINGS
EVERY_PIECE = [having(*(pool[i % len(pool)].name for pool in POOLS)) for i in range(7)]
ADA = having("soft-capped", "the previous token", "sliding window", "neighbours share")


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "students", [[ADA], pytest.param(EVERY_PIECE, marks=pytest.mark.slow)], ids=["one", "all"]
)
def test_the_starter_earns_nothing_and_the_equations_give_the_answer(name, students, edition):
    for exercise in (generated(name, "", student, edition) for student in students):
        unsolved, right = (
            marked(exercise, exercise.starter),
            marked(exercise, solved(exercise.starter)),
        )
        assert (unsolved.status, unsolved.points) == ("not started", 0)
        assert (right.hint, right.points) == ("", 10)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_an_answer_to_another_variant_earns_nothing(name):
    ours, theirs = (generated(name, "", student, 2) for student in EVERY_PIECE[:2])
    assert marked(ours, solved(theirs.starter)).points == 0


def test_students_and_courses_get_different_variants():
    drawn = [variants.drawn(key, f"s{i}") for key in ("one", "two") for i in range(100)]
    assert len(set(drawn)) == 200
    assert variants.drawn("", "Zoë O'Neil") == variants.drawn("", "zoe oneil")


def test_what_an_id_gives_never_changes():
    tables = [generated("predict_variant", "key", f"s{i}", 1).starter for i in range(20)]
    numbers = [re.findall(r"h = \d|m = \d\.\d|\[-?\d, -?\d\]", text) for text in tables]
    codes = [[x.code for x in vars(variants.drawn("key", f"s{i}")).values()] for i in range(20)]
    assert hashlib.sha256(repr([numbers, codes]).encode()).hexdigest()[:12] == "2f34a4a6444a"
    tables = [generated("predict_variant", "key", f"s{i}", 2).starter for i in range(20)]
    assert hashlib.sha256(ascii(tables).encode()).hexdigest()[:12] == "54b1b4d91932"


def test_the_values_that_the_grader_knows_are_no_answer():
    exercise = generated("write_variant", "", ADA, 2)
    assert marked(exercise, exercise.solution).points == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "cause", "points"),
    [
        ("write_variant", "h // (H // G) for", "h % G for", "another grouping", 8),
        ("write_variant", "D**0.5", "1", "no √D", 7),
        ("write_variant", "return -m", "return m", "flipped sign", 8),
        ("write_variant", "(d - 1)", "(-d - 1)", "i and j swapped", 8),
        ("write_variant", "[[0 <= i - j <", "[[0 <= i - j <=", "off by one", 7),
        ("write_variant", " & mask[:, None, None]", "[None, None]", "padding is visible", 7),
        ("write_variant", "queries[...,", "queries.detach()[...,", "cut graph", 7),
        ("derive_variant", "j] += grad", "j] = grad", "overwriting", 7.5),
        ("derive_variant", "return dq, dk", "return dq, None", "missing return", 7.5),
        ("derive_variant", "D**0.5 * q", "D**0.5 * qq", "unknown name", 7.5),
        ("derive_variant", "(-((d - 1)", "(((d - 1)", "flipped sign", 7.5),
    ],
)
def test_one_mistake_costs_one_part_and_is_named(name, old, new, cause, points):
    exercise = generated(name, "", ADA, 2)
    grade = marked(exercise, edited(solved(exercise.starter), old, new))
    assert ([outcome.cause for outcome in grade.failed], grade.points) == ([cause], points)


def test_a_predicted_row_gets_a_hint_but_never_its_numbers():
    exercise = generated("predict_variant", "", ADA, 2)
    right = by_hand(exercise.starter)
    assert f"[{', '.join(f'{x:.2f}' for x in right[1])}]" in exercise.starter
    no_bias = by_hand(re.sub(r"slope is m = \d\.\d", "slope is m = 0.0", exercise.starter))
    rows = {
        "the bias is left out": no_bias[4],
        "weights that do not sum to 1": 2 * right[4],
        "zeros for the wrong keys": np.full(5, 0.2),
        "not a row": right[4, 1:],
    }
    for cause, row in rows.items():
        grade = marked(exercise, predicted(exercise.starter, [*right[2:4].tolist(), row.tolist()]))
        assert (grade.points, grade.failed[0].cause) == (6, cause)
        assert not re.search(r"\d\.\d", grade.hint)


def test_a_wrong_softmax_step_does_not_cost_the_step_that_follows_from_it():
    first, second = (generated("derive_variant", "", ADA, edition) for edition in (1, 2))
    assert first.starter == second.starter
    wrong = edited(solved(first.starter), " - (grad * a).sum(-1, keepdims=True)", "")

    def points(exercise, *edits):
        return marked(exercise, edited(wrong, *edits), seconds=0).points

    assert (points(first), points(second)) == (6.5, 9)
    assert points(second, "return ds, (ds", "return ds, (-ds") == 6.5
    assert points(second, "ds = a *", "ds = 0 *") == 6.5


def test_every_map_takes_nine_scores_and_no_other_starter_computes_it():
    for student in (f"s{i}" for i in range(30)):
        predict, derive = (generated(name, "key", student, 2).starter for name in NAMES[::2])
        assert np.count_nonzero(by_hand(predict)[2:], axis=1).tolist() == [3, 3, 3]
        for piece in ("score", "bias"):
            kinds = {re.search(rf"    {piece}: .*  \((.*)\)", x)[1] for x in (predict, derive)}
            assert len(kinds) == 2


@pytest.mark.parametrize("edition", [1, 2])
def test_without_a_course_a_map_is_graded_as_it_was_set(edition, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "NO_PROCESSES", True)
    answer = solved(generated("predict_variant", "", "ada", edition).starter)
    bare = "WEIGHTS" + answer.partition("WEIGHTS")[2]
    for text in (answer, bare):
        write(tmp_path, {"class/ada/predict_variant.py": text})
        command = ["exercises", "grade", str(tmp_path / "class"), "predict_variant"]
        assert main([*command, "--out", str(tmp_path / "grades.csv")]) == 0
        assert (tmp_path / "grades.csv").read_text("utf-8").split()[-1] == "ada,10,10"


def test_they_are_set_by_name(tmp_path, capsys):
    assert main(["exercises", "start", str(tmp_path), "write_variant"]) == 1
    assert "add --student" in capsys.readouterr().err
    assert main(["exercises", "start", str(tmp_path), *NAMES, "--student", "ada"]) == 0
    assert {path.stem for path in tmp_path.glob("*.py")} == set(NAMES)


@pytest.mark.parametrize("edition", [1, 2])
def test_a_newer_starter_of_either_edition_replaces_no_answer(edition, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "NO_PROCESSES", True)
    starter = generated("predict_variant", "", "ada", edition).starter
    files = {"predict_variant.py": solved(starter), "again/predict_variant.py": starter}
    os.utime(write(tmp_path / "class/ada", files) / "predict_variant.py", (1e9, 1e9))
    command = ["exercises", "grade", str(tmp_path / "class"), "predict_variant"]
    assert main([*command, "--out", str(tmp_path / "grades.csv")]) == 0
    assert (tmp_path / "grades.csv").read_text("utf-8").split()[-1] == "ada,10,10"


def test_a_layer_whose_backward_pass_raises_does_not_pass():
    exercise = generated("write_variant", "", "ada", 2)
    freeing = """
right = scores
def scores(queries, keys):
    result = right(queries, keys)
    result.node.backward = None
    return result
"""
    assert marked(exercise, solved(exercise.starter) + freeing).points == 7
