from collections import Counter

from minirc.squad import GoldAnswer, Question
from minirc.squad.statistics import Distribution, Statistics, measure


def test_passages_count_once_and_answers_in_tokens():
    context = "In the 1990s, Rome fell"
    statistics = measure(
        [
            Question("a", context, "When?", (GoldAnswer("lost", None), GoldAnswer("1990", 7))),
            Question("b", context, "What then?", (GoldAnswer("Rome fell", 14),)),
            Question("c", context, "Why?"),
        ]
    )
    assert {each.name: each.counts for each in statistics.distributions} == {
        "context length": {6: 1},
        "question length": {2: 2, 3: 1},
        "answer length": {1: 1, 2: 1},
        "word length": {1: 4, 2: 1, 3: 2, 4: 5, 5: 1},
        "answer start": {3: 1, 5: 1},
        "answer end": {3: 1, 6: 1},
    }
    assert statistics.characters[:2] == [("h", 5), ("e", 5)]


def test_a_limit_keeps_the_values_that_equal_it():
    summary = Distribution("", "", 20, Counter({21: 1, 1: 2, 20: 1})).summary()
    expected = {"count": 4, "mean": 10.75, "median": 1, "p99": 21, "max": 21}
    assert summary == expected | {"limit": 20, "kept": 75}


def test_the_alphabet_is_the_fifty_commonest_characters():
    characters = [(chr(0x100 + i), 3 if i < 50 else 1) for i in range(100)]
    assert Statistics([], characters).alphabet_share() == 75
