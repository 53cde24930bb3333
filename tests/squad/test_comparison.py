"""The bootstrap, against what theory says of its width."""

import numpy as np
import pytest

from minirc.squad import GoldAnswer, Question, evaluate, read_predictions, read_questions
from minirc.squad.comparison import compare, estimate


def width(result):
    return result.interval[1] - result.interval[0]


def quiz(passages):
    asked = ["Who won?", "In which year?"]
    return [
        Question(f"{p}.{i}", f"red fox {p}", question, (GoldAnswer("red fox", 0),))
        for p in range(passages)
        for i, question in enumerate(asked)
    ]


def right_on(passages, questions):
    return {q.id: "red fox" if int(q.id.split(".")[0]) in passages else "fox" for q in questions}


def test_independent_questions_get_the_textbook_interval():
    values = np.random.default_rng(1).normal(size=400)
    result = estimate(values, np.arange(400))
    assert width(result) == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.06)
    assert np.mean(result.interval) == pytest.approx(values.mean(), abs=0.01)


def test_more_questions_that_go_the_same_way_as_their_passage_add_no_certainty():
    values, passages = np.random.default_rng(1).normal(size=100), np.arange(100)
    once, often = estimate(values, passages), estimate(values.repeat(5), passages.repeat(5))
    assert often.interval == pytest.approx(once.interval)


def test_a_passage_weighs_as_much_as_it_has_questions():
    passages = np.arange(200).repeat([1, 9] * 100)
    result = estimate(100.0 * (passages % 2), passages)
    assert result.interval[0] < result.value == 90 < result.interval[1]


def test_pairing_finds_a_gain_though_the_scores_intervals_overlap():
    questions = quiz(200)
    systems = [right_on(range(n), questions) for n in (100, 112, 100)]
    systems.append(right_on(range(20, 122), questions))
    first, better, same, other = compare(questions, systems).systems
    assert better.overall["f1"].interval[0] < first.overall["f1"].interval[1]
    assert better.gains["exact_match"].value == pytest.approx(6)
    assert better.gains["f1"].value == pytest.approx(2)
    assert [s.gains["f1"].beyond_chance for s in (better, same, other)] == [True, False, False]


@pytest.mark.parametrize(("passages", "differing"), [(3, 3), (3, 0), (200, 5)])
def test_a_few_passages_settle_nothing(passages, differing):
    questions = quiz(passages)
    systems = [right_on(range(n), questions) for n in (0, differing)]
    gain = compare(questions, systems).systems[1].gains["f1"]
    assert gain.beyond_chance is None
    assert (gain.interval is None) == (passages < 10)


def test_each_kind_of_question_is_scored_on_its_own():
    questions = quiz(3)
    result = compare(questions, [{q.id: "red fox" for q in questions[::2]}])
    assert (result.questions, result.passages, result.kinds) == (6, 3, {"which": 3, "who": 3})
    assert [x.value for x in result.systems[0].f1_by_kind.values()] == [0, 100]


def test_the_scores_are_the_official_ones(real_data):
    questions = read_questions(real_data / "dev-v1.1.json.gz")[:500]
    predictions = read_predictions(real_data / "predictions" / "logistic-regression.json")
    [system] = compare(questions, [predictions]).systems
    scores = {metric: result.value for metric, result in system.overall.items()}
    assert scores == pytest.approx(evaluate(questions, predictions))
