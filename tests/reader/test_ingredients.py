"""What makes a reader learn quickly. Muon's test is with the optimizers'."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minirc import Reader
from minirc.cli import main
from minirc.reader import TrainSettings, train
from minirc.reader.trainer import ReaderTrainer
from minirc.squad.batches import Batcher
from minirc.squad.corpus import Corpus
from minirc.squad.examples import Example
from minirc.squad.forms import FORMS, form, traits
from minirc.squad.matching import match_features
from minirc.squad.vocabulary import Vocabulary, stem
from tests.support.readers import EXAMPLES, TINY, tiny_reader, write_toy_file

COMMON = Vocabulary(["the", ".", "in", "was"])


def example(passage, question, span=(0, 0)):
    return Example(tuple(passage.split()), tuple(question.split()), span)


def cropped(whole, length):
    words = Vocabulary(sorted({word.lower() for word in whole.passage}))
    batch = Corpus([whole], Batcher(words, COMMON)).batch(np.array([0]), length)
    kept = [words.items[i - 2] for i in batch.word_ids[batch.passages[0]]]
    return Example(tuple(kept), whole.question, tuple(batch.spans[0]))


def test_each_match_feature_marks_the_words_that_it_should():
    asked = example("Bell invented the phone . The phone rang in 1876", "Who invents the phone")
    batch = Batcher(COMMON, COMMON, common=COMMON)([asked])
    passage, question = match_features(batch)
    word, root, rare, once, after, before, share, relative, rarity, capital, digit = passage[0].T
    assert word.tolist() == [0, 0, 1, 1, 0, 1, 1, 0, 0, 0]
    assert root.tolist() == [0, 1, 1, 1, 0, 1, 1, 0, 0, 0]
    assert rare.tolist() == [0, 1, 0, 1, 0, 0, 1, 0, 0, 0]  # "the" is the commonest word of all
    assert once.tolist() == [0, 1, 0, 0, 0, 0, 0, 0, 0, 0]
    assert after.tolist() == [0, 0, 1, 1, 0, 0, 1, 0, 0, 0]
    assert before.tolist() == [0, 1, 1, 0, 0, 1, 0, 0, 0, 0]
    np.testing.assert_allclose(share, [2 / 3] * 5 + [1 / 3] * 5, rtol=1e-5)
    np.testing.assert_allclose(relative, [1] * 5 + [0.5] * 5, rtol=1e-5)
    assert 0 == rarity[2] < rarity[4] < rarity[8] < rarity[0] == 1
    assert (np.flatnonzero(capital).tolist(), np.flatnonzero(digit).tolist()) == ([0, 5], [9])
    assert question[0, :, 1].tolist() == [0, 1, 1, 1]


def test_words_share_a_stem_and_a_form_by_their_spelling():
    assert len({stem(word) for word in ("plays", "Played", "playing", "play")}) == 1
    assert stem("is") != stem("i")
    forms = [form(word, COMMON) for word in ("The", "the", "1876", "2001", "76", "oddly", "badly")]
    assert [forms.index(number) for number in forms] == [0, 0, 2, 2, 4, 5, 5]
    assert form("\ud800", COMMON) < FORMS
    assert traits("?", COMMON) == (1, False, False, True)


def test_a_crop_keeps_the_answers_sentence_and_then_its_rival():
    whole = example(
        "Owls hunt mice . It rained all day . Foxes hunt hares . So it goes",
        "Who hunt mice",
        (9, 9),
    )
    short = cropped(whole, 8)
    assert (" ".join(short.passage), short.span) == ("owls hunt mice . foxes hunt hares .", (4, 4))


@given(words=st.lists(st.sampled_from([".", "owls", "hunt", "a"]), min_size=1), data=st.data())
def test_a_crop_has_the_length_asked_for_and_the_same_answer(words, data):
    first, last = sorted(data.draw(st.integers(0, len(words) - 1)) for _ in range(2))
    length = data.draw(st.integers(last - first + 1, len(words) + 1))
    short = cropped(Example(tuple(words), ("owls",), (first, last)), length)
    assert len(short.passage) == min(length, len(words))
    assert list(short.passage[short.span[0] : short.span[1] + 1]) == words[first : last + 1]


def test_passages_are_cropped_and_rates_are_low_only_at_first():
    settings = TrainSettings(crop=0.5, crop_length=5, warmup=3, muon_lr=0.01)
    trainer, rates = ReaderTrainer(tiny_reader("fast"), EXAMPLES, settings), []
    assert trainer.next_batch(0.49).length == 5
    assert trainer.next_batch(0.5).length is None
    for _ in range(5):
        trainer.step()
        rates.append([group["lr"] for group in trainer.optimizer.param_groups])
    np.testing.assert_allclose(rates, np.outer([0.25, 0.5, 0.75, 1, 1], [0.001, 0.01]))


def test_a_preset_brings_its_recipe_and_flags_override_it(tmp_path):
    words = [
        "train",
        "--preset=fast",
        f"--train={write_toy_file(tmp_path / 'toy.json')}",
        "--steps=1",
    ]
    assert (
        main([*words, f"--out={tmp_path / 'run'}", "--hidden=4", "--no-match-features", "--crop=0"])
        == 0
    )
    saved = json.loads((tmp_path / "run" / "config.json").read_bytes())
    assert (saved["model"]["match_features"], saved["training"]["crop"]) == (False, 0)
    assert saved["training"]["muon_lr"] > 0


def test_a_run_with_every_ingredient_resumes_bit_for_bit(tmp_path, monkeypatch):
    options = TINY | {
        "train": write_toy_file(tmp_path / "toy.json"),
        "preset": "fast",
        "hidden": 32,
    }
    options |= {
        "steps": 6,
        "batch_size": 8,
        "crop": 0.7,
        "crop_length": 20,
        "eval_every": 3,
        "workers": 1,
    }
    train(tmp_path / "whole", **options)
    step = ReaderTrainer.step
    with monkeypatch.context() as patch:
        patch.setattr(
            ReaderTrainer, "step", lambda self, done: step(self, done) if self.steps < 4 else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            train(tmp_path / "broken", **options)
    train(tmp_path / "broken", resume=True)
    states = [
        Reader.load(tmp_path / name / "latest.safetensors").model.state_dict()
        for name in ("whole", "broken")
    ]
    np.testing.assert_equal(*states)


@pytest.mark.parametrize(
    ("options", "shares", "factors"),
    [
        ({"steps": 20, "max_warmup": 0.1}, [0, 0.05, 0.1, 0.15], [1 / 31, 0.5, 1, 1]),
        ({"steps": 4, "max_warmup": 1}, [0, 0.25, 0.5, 0.75], [1 / 31, 0.25, 0.5, 0.75]),
        ({"steps": 1000, "max_warmup": 0.1}, [0, 0.001, 0.002], [1 / 31, 2 / 31, 3 / 31]),
        ({"minutes": 1, "max_warmup": 0.1}, [0, 0.5, 0.55, 0.6], [1 / 31, 2 / 31, 0.5, 1]),
        ({"steps": 4}, [0, 0.25, 0.5], [1 / 31, 2 / 31, 3 / 31]),  # as a released run resumes
    ],
)
def test_no_warm_up_outlasts_its_run_and_loading_does_not_shorten_it(options, shares, factors):
    trainer = ReaderTrainer(tiny_reader(), EXAMPLES, TrainSettings(warmup=30, lr=1e-3, **options))
    for share, factor in zip(shares, factors, strict=True):
        trainer.step(share)
        assert trainer.optimizer.lr == pytest.approx(1e-3 * factor)
