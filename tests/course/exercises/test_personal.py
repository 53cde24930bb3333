"""The generated exercises: each starter fails, each can be solved, and only by its own answer."""

import hashlib

import pytest

from minirc.course.exercises.personal import NAMES, generated, made_for
from tests.support.students import marked, solved

each_kind = pytest.mark.parametrize("name", NAMES)


@each_kind
@pytest.mark.parametrize("count", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_an_answer_passes_its_own_exercise_and_not_the_next_students(name, count):
    exercises = [generated(name, f"course {count}", f"s{i}") for i in range(count)]
    for i, exercise in enumerate(exercises):
        answer = solved(exercise.starter)
        assert marked(exercise, exercise.starter).points == 0
        assert marked(exercise, answer).status == "passed"
        assert marked(exercises[i - 1], answer).points == 0


@each_kind
def test_the_same_id_gets_another_exercise_in_another_course(name):
    ours, theirs = (generated(name, key, "ada") for key in ("one", "two"))
    assert marked(theirs, solved(ours.starter)).points == 0


@each_kind
def test_an_id_may_be_spelt_in_several_ways(name):
    answer = solved(generated(name, "", "Zoë O'Neil").starter)
    assert made_for(answer) == "Zoë O'Neil"
    assert marked(generated(name, "", "zoe oneil"), answer).status == "passed"


def test_what_an_id_gives_never_changes():
    starters = [generated(name, "key", f"s{i}").starter for name in NAMES for i in range(20)]
    code = "".join(text.partition("@primitive")[2] for text in starters)
    assert hashlib.sha256(code.encode()).hexdigest()[:12] == "b696fe830d5a"
