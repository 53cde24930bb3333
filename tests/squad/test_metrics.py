import pytest

from minirc.squad import GoldAnswer, Question, evaluate


def asked(key, *golds):
    return Question(key, "Some passage.", "What?", tuple(GoldAnswer(gold, None) for gold in golds))


@pytest.mark.parametrize(
    ("prediction", "golds", "exact", "f1"),
    [
        ("go go", ["go"], 0, 200 / 3),
        ("1–2", ["1-2"], 0, 0),
        (".", ["the"], 100, 0),
        ("The  U.S.", ["us"], 100, 100),
        ("theatre", ["atre"], 0, 0),
        ("red car", ["car red", "bus"], 0, 100),
        ("bus", ["red bus", "a bus"], 100, 100),
    ],
)
def test_scores_follow_the_official_rules(prediction, golds, exact, f1):
    scores = evaluate([asked("a", *golds)], {"a": prediction})
    assert scores == pytest.approx({"exact_match": exact, "f1": f1})


def test_a_missing_prediction_counts_and_an_unanswerable_question_does_not():
    questions = [asked("a", "x"), asked("missing", "the"), asked("unanswerable")]
    assert evaluate(questions, {"a": "x", "unknown": "y"}) == {"exact_match": 50, "f1": 50}
