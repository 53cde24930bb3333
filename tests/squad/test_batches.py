"""Vocabularies, examples and batches."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from minirc import InputError
from minirc.squad import GoldAnswer, Question
from minirc.squad.batches import Batcher, shuffled_groups, sorted_groups
from minirc.squad.examples import Example, hold_out, training_examples
from minirc.squad.vocabulary import UNKNOWN, Vocabulary


def test_a_word_falls_back_to_its_folded_form():
    vocabulary = Vocabulary(["paris", "Turkey", "turkey", "café", "'s", "<unk>"])
    words = ["Paris", "Turkey", "TURKEY", "Cafe\u0301", "’s", "<unk>", "Lyon"]
    assert [vocabulary.word_id(word) for word in words] == [2, 3, 4, 5, 6, 7, UNKNOWN]


def test_ids_do_not_depend_on_the_hash_seed():
    program = (
        "from minirc.squad.vocabulary import *\n"
        "print(*Vocabulary.most_common(Counter(set('edcba')) + Counter('d'), 4).items)"
    )
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
        assert printed.split() == [b"d", b"a", b"b", b"c"]


def test_answers_that_cannot_be_pointed_at_are_skipped_and_reported(caplog):
    context = "the 1990s came and went"
    questions = [
        Question("inside", context, "When was it then?", (GoldAnswer("1990", 4),)),
        Question("late", context, "What?", (GoldAnswer("and went", 15),)),
        Question("absent", context, "What?", (GoldAnswer("x", None),)),
    ]
    examples = training_examples(questions, max_context=4, max_question=2)
    assert examples == [Example(("the", "1990s", "came", "and"), ("When", "was"), (1, 1))]
    assert "past token 4: 1 (late)" in caplog.text
    assert "not in the passage: 1 (absent)" in caplog.text
    with pytest.raises(InputError, match="nothing to train on"):
        training_examples(questions[1:], max_context=4)


@pytest.mark.parametrize("titled", [True, False])
def test_whole_articles_are_held_out_in_any_order_of_the_file(titled):
    questions = [
        Question(str(i), f"passage {i // 2}", "?", title=str(i // 4) * titled) for i in range(200)
    ]
    kept, held = hold_out(questions)
    assert (len(kept), len(held)) == (180, 20)
    assert not {q.title or q.context for q in kept} & {q.title or q.context for q in held}
    assert set(hold_out(questions[::-1])[1]) == set(held)
    assert hold_out(questions[:2]) == (questions[:2], [])


def test_a_batch_lists_each_word_and_passage_once():
    batcher = Batcher(Vocabulary(["rome", "fell"]), Vocabulary("Rel"), max_word=3)
    passage = ("Rome", "fell", "Rome")
    batch = batcher(
        [Example(passage, ("rome", "?")), Example(("fell",), ("?",)), Example(passage, ("fell",))]
    )
    assert batch.word_ids.tolist() == [0, 2, 3, 2, UNKNOWN]
    assert batch.char_ids.tolist() == [[0, 0, 0], [2, 1, 1], [1, 3, 4], [1, 1, 1], [1, 0, 0]]
    assert batch.passages.tolist() == [[1, 2, 1], [2, 0, 0]]
    assert batch.passage_of.tolist() == [0, 1, 0]
    assert batch.questions.tolist() == [[3, 4], [4, 0], [2, 0]]
    assert batch.context_mask.sum(axis=1).tolist() == [3, 1, 3]
    assert batch.in_question.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


@pytest.fixture
def uneven():
    lengths = np.random.default_rng(0).integers(20, 300, 2003)
    return [Example(("a",) * length, (str(i),)) for i, length in enumerate(lengths)]


def test_an_epoch_has_each_example_once_with_little_padding(uneven):
    order = shuffled_groups(np.array([len(e.passage) for e in uneven]), 8, np.random.default_rng(0))
    groups = [[uneven[i] for i in group] for group in order]
    assert Counter(e for group in groups for e in group) == Counter(uneven)
    assert len(groups) == 251
    longest = [max(len(e.passage) for e in group) for group in groups]
    assert 8 * sum(longest) < 1.03 * sum(len(e.passage) for e in uneven)
    assert longest[:20] != sorted(longest[:20])


def test_prediction_groups_keep_to_their_budget(uneven):
    groups = list(sorted_groups([len(e.passage) for e in uneven], 1000))
    assert sorted(i for group in groups for i in group) == list(range(len(uneven)))
    assert max(len(group) * len(uneven[group[0]].passage) for group in groups) <= 1000
