import pytest

from minirc.squad import GoldAnswer, Question
from minirc.squad.mistakes import answer_length, judge, question_word


def asked(*golds, question="What?"):
    return Question("a", "Some passage.", question, tuple(GoldAnswer(g, None) for g in golds))


@pytest.mark.parametrize(
    ("prediction", "gold", "kind"),
    [
        ("The Red Sea.", "red sea", "exact"),
        ("stopped again", "stopped", "runs on"),
        ("Oslo's", "Oslo", "runs on"),
        ("北京大学", "北京", "runs on"),
        ("May", "May 5, 1821", "stops short"),
        ("red sea coast", "the deep red sea", "overlaps"),
        ("sea red", "red sea", "overlaps"),
        ("1 – 2", "1–2", "overlaps"),
        ("started", "art", "elsewhere"),
        ("the cat", "the dog", "elsewhere"),
        (".", "dog", "elsewhere"),
        (" ", "dog", "no answer"),
    ],
)
def test_kinds(prediction, gold, kind):
    assert judge(asked(gold), {"a": prediction}).kind == kind


def test_a_missing_prediction_is_never_exact():
    assert judge(asked("the"), {}).kind == "no answer"


def test_the_gold_answer_with_the_best_f1_decides():
    outcome = judge(asked("sea", "deep red sea", "bus"), {"a": "red sea"})
    assert (outcome.gold, outcome.kind, outcome.f1) == ("deep red sea", "stops short", 0.8)
    assert judge(asked("sea red", "red sea"), {"a": "red sea"}).kind == "exact"


@pytest.mark.parametrize(
    ("question", "word"),
    [
        ("In WHICH year, and where?", "which"),
        ("Whose hat?", "who"),
        ("What's that?", "what"),
        ("How  much?", "how many"),
        ("How far?", "how"),
        ("Name the whole show.", "other"),
    ],
)
def test_question_words(question, word):
    assert question_word(asked(question=question)) == word


def test_answer_lengths():
    groups = [answer_length(asked("x " * length, "y")) for length in (1, 5, 6, 10, 11)]
    assert groups == ["1", "5", "6-10", "6-10", "11+"]
