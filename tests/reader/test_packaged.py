"""The reader that ships in the package is what its model card says."""

import json
import re
from pathlib import Path

import pytest

from minirc import Reader
from minirc.cli import main
from minirc.models.checkpoints import Checkpoint
from minirc.squad import evaluate, read_questions

ROOT = Path(__file__).parents[2]
PASSAGE = "Gustave Eiffel built the tower in 1889. It is 330 metres tall and stands in Paris."
ANSWERS = {
    "Who built the tower?": "Gustave Eiffel",
    "When was the tower built?": "1889",
    "How tall is it?": "330 metres",
    "Where does it stand?": "Paris",
}


def test_it_is_small_and_holds_learned_vectors_and_no_optimizer():
    file = ROOT / "data" / "reader.safetensors"
    checkpoint = Checkpoint.load(file)
    assert file.stat().st_size <= 5_000_000
    assert not checkpoint.description["frozen_words"]
    assert not checkpoint.optimizer
    assert not checkpoint.training


@pytest.mark.parametrize("question", ANSWERS)
def test_load_defaults_to_it(question):
    assert Reader.load().answer(PASSAGE, question).text == ANSWERS[question]


def test_ask_and_predict_default_to_it(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["ask", "--context", PASSAGE, "--question", "Who built the tower?"]) == 0
    assert capsys.readouterr().out == "Gustave Eiffel\n"

    rows = [{"id": question, "context": PASSAGE, "question": question} for question in ANSWERS]
    Path("quiz.json").write_text(json.dumps(rows), encoding="utf-8")
    assert main(["predict", "quiz.json", "--out", "answers.json"]) == 0
    assert json.loads(Path("answers.json").read_bytes()) == ANSWERS


@pytest.mark.slow
def test_its_dev_scores_are_the_model_cards(real_data):
    questions = read_questions(real_data / "dev-v1.1.json.gz")
    scores = evaluate(questions, Reader.load().predict(questions))
    card = (ROOT / "docs" / "model-cards.md").read_text(encoding="utf-8")
    f1, exact = re.search(r"^\| SQuAD 1.1 dev.*?\| ([\d.]+) \| ([\d.]+) \|", card, re.M).groups()
    assert scores == pytest.approx({"f1": float(f1), "exact_match": float(exact)}, abs=0.1)
