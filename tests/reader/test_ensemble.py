"""Ensembles, from Python and from the command line."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from minirc import InputError, Reader
from minirc.cli import main
from minirc.reader import Ensemble, ensemble
from minirc.reader.spans import Reading, choose_span
from minirc.squad import read_questions, tokenize
from tests.support.readers import QUESTIONS, tiny_reader, write_toy_file

PAIRS = [(question.context, question.question) for question in QUESTIONS]
CONTEXT, QUESTION = PAIRS[1]
ASK = ["ask", "--context", CONTEXT, "--question", QUESTION, "--json"]


@pytest.fixture
def members():
    """They differ in their layers, vocabularies, windows and longest answers."""
    return [tiny_reader(max_answer=2), tiny_reader("baseline", max_words=3, max_context=5)]


@pytest.fixture
def both(members, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for member, name in zip(members, "ab", strict=True):
        member.save(name)
    return ["--model", "a", "--model", "b"]


@pytest.mark.parametrize("greedy", [False, True])
def test_the_span_is_chosen_on_the_mean_of_the_members_probabilities(members, greedy, monkeypatch):
    monkeypatch.setattr(ensemble, "AT_A_TIME", 3)
    together, alone = Ensemble(members), [dict(member.read(PAIRS)) for member in members]
    predictions = together.predict(QUESTIONS, greedy=greedy)
    for index, reading in together.read(PAIRS):
        mean = np.mean([own[index].probabilities for own in alone], axis=0)
        np.testing.assert_allclose(reading.probabilities, mean, rtol=1e-5)
        first, last = choose_span(*mean, max_answer=20, greedy=greedy)
        answer = together.answer(*PAIRS[index], greedy=greedy)
        assert (answer.start, answer.end) == (
            reading.tokens.starts[first],
            reading.tokens.ends[last],
        )
        assert answer.probability == pytest.approx(mean[0, first] * mean[1, last], rel=1e-5)
        assert predictions.pop(QUESTIONS[index].id) == answer.text
    assert not predictions


def test_one_member_that_is_sure_against_an_answer_cannot_veto_it():
    """As it could if the logits were averaged."""
    logits = [np.array([[0.0, x]] * 2) for x in (9, 9, -5000)]
    readings = [Reading("a b", tokenize("a b"), x, max_answer=1) for x in logits]
    answer = ensemble.average(readings).answer()
    assert (answer.text, answer.probability) == ("b", pytest.approx(4 / 9, rel=1e-3))


def test_ask_and_predict_take_model_several_times(members, both, tmp_path, capsys):
    assert main([*ASK, *both]) == 0
    expected = Ensemble(members).answer(CONTEXT, QUESTION)
    assert json.loads(capsys.readouterr().out)["probability"] == expected.probability

    questions = read_questions(write_toy_file(tmp_path / "toy.json"))
    assert main(["predict", "toy.json", "--out", "answers.json", *both]) == 0
    written = json.loads((tmp_path / "answers.json").read_bytes())
    assert written == Ensemble(members).predict(questions)
    assert all(written != member.predict(questions) for member in members)


def test_no_member_is_overwritten(both, tmp_path, capsys):
    write_toy_file(tmp_path / "toy.json")
    assert main(["predict", "toy.json", "--out", "b", *both]) == 1
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [["--html", "why.html"], ["--knock-out", "0.0"]])
def test_flags_for_one_readers_attention_are_refused(both, flags, capsys):
    assert main([*ASK, *both, *flags]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert flags[0] in err
    assert "give --model once" in err


def test_members_must_share_a_tokeniser(both, tmp_path, capsys):
    pytest.importorskip("tokenizers")
    from tests.reader.test_pretrained import CONFIG, TOKENIZER, random_weights

    uncased = TOKENIZER | {"normalizer": TOKENIZER["normalizer"] | {"lowercase": True}}
    for name, tokenizer in {"cased": TOKENIZER, "copy": TOKENIZER, "uncased": uncased}.items():
        (folder := tmp_path / name).mkdir()
        (folder / "config.json").write_bytes(json.dumps(CONFIG).encode())
        (folder / "tokenizer.json").write_bytes(json.dumps(tokenizer).encode())
        save_file(random_weights(), folder / "model.safetensors")

    alone = Reader.load("cased").answer(CONTEXT, QUESTION)
    twice = Ensemble.load(["cased", "copy"]).answer(CONTEXT, QUESTION)
    assert (twice.text, twice.probability) == (alone.text, pytest.approx(alone.probability))
    with pytest.raises(InputError, match="cased and uncased split a passage into different"):
        Ensemble([Reader.load("cased"), Reader.load("uncased")])
    assert main([*ASK, *both, "--model", "cased"]) == 1
    assert "a and cased split a passage into different tokens" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda: Ensemble([]), "one Reader or more"),
        (lambda: Ensemble(tiny_reader()), "a list"),
        (lambda: Ensemble(["runs/a", "runs/b"]), "use Ensemble.load"),
        (lambda: Ensemble.load("runs"), "a list of models"),
        (lambda: Ensemble.load([]), "a list of models"),
        (lambda: Ensemble.load("runs/a", "runs/b"), "a list of models"),
        (lambda: Reader.load(["runs/a", "runs/b"]), "Ensemble.load takes a list"),
    ],
)
def test_a_wrong_call_says_which_is_right(mistake, fix):
    with pytest.raises(InputError, match=fix):
        mistake()
