import json
from collections import Counter, defaultdict
from importlib import resources

import pytest

from minirc.course.demo import toy_questions
from minirc.squad import toy


@pytest.mark.parametrize("split", toy.SPLITS)
def test_the_shipped_files_are_what_the_generator_writes(split):
    shipped = json.loads((resources.files("minirc_data") / f"toy-{split}.json").read_bytes())
    assert shipped == toy.generate(split)
    assert "Synthetic" in shipped["note"]


def test_no_held_out_passage_was_trained_on():
    train, dev = ({q.context for q in toy_questions(split)} for split in ("train", "dev"))
    assert len(dev - train) == 30


@pytest.mark.parametrize(
    ("seen", "bound"),
    [(lambda words: (), 1 / 9), (lambda words: words[0], 1 / 3), (lambda words: words[3], 1 / 3)],
    ids=["nothing", "only the question word", "only the animal"],
)
def test_the_best_reader_that_ignores_the_question_scores_badly(seen, bound):
    questions, answers = toy_questions("dev"), defaultdict(Counter)
    for q in questions:
        answers[q.context, seen(q.question.split())][q.answers[0].text] += 1
    best = sum(max(counts.values()) for counts in answers.values())
    assert best / len(questions) == pytest.approx(bound)
