"""The benchmarks compare like with like, and their scripts run."""

import json
import sys

import pytest
from safetensors.numpy import save_file

from benchmarks import __main__ as benchmarks
from benchmarks import ingredients, table, workers
from benchmarks.workloads import (
    DistilBertPrediction,
    Prediction,
    SmallOperations,
    TrainingSteps,
    TransformerBlock,
)
from tests.support.readers import EXAMPLES, QUESTIONS, TINY, tiny_reader, write_toy_file

pytestmark = pytest.mark.peer
pytest.importorskip("torch")


def training_steps(preset):
    reader = tiny_reader(preset)
    return TrainingSteps(reader, [reader.batcher(EXAMPLES)])


WORKLOADS = {preset: lambda preset=preset: training_steps(preset) for preset in benchmarks.PRESETS}
WORKLOADS |= {"block": TransformerBlock, "small": SmallOperations}
WORKLOADS |= {"predict": lambda: Prediction(tiny_reader(), QUESTIONS)}


@pytest.mark.parametrize("name", WORKLOADS)
def test_both_libraries_compute_the_same_loss(name):
    workload = WORKLOADS[name]()
    theirs, ours = (workload.setup(library, "cpu") for library in ("torch", "minirc"))
    assert ours[0] == pytest.approx(theirs[0], rel=1e-5)


def test_distilbert_is_the_same_model_in_both_libraries(tmp_path):
    pytest.importorskip("transformers")
    from tests.reader import test_pretrained as tiny

    sizes = {"dim": tiny.DIM, "hidden_dim": tiny.HIDDEN, "vocab_size": len(tiny.PIECES)}
    config = tiny.CONFIG | sizes | {"max_position_embeddings": tiny.POSITIONS}
    (tmp_path / "config.json").write_bytes(json.dumps(config).encode())
    (tmp_path / "tokenizer.json").write_bytes(json.dumps(tiny.TOKENIZER).encode())
    save_file(tiny.random_weights(), tmp_path / "model.safetensors")
    workload = DistilBertPrediction(str(tmp_path), QUESTIONS)
    theirs, ours = (workload.setup(library, "cpu") for library in ("torch", "minirc"))
    assert ours[0] == pytest.approx(theirs[0], rel=1e-5)
    assert ours[1]() == theirs[1]()


def test_products_are_counted():
    tokens, d = 32 * 128, 256
    assert TransformerBlock().flops() == 3 * 2 * tokens * (12 * d * d + 2 * 128 * d)


def test_the_benchmark_prints_a_row(tmp_path, monkeypatch, capsys):
    file = str(write_toy_file(tmp_path / "toy.json"))
    monkeypatch.setattr(sys, "argv", ["", file, "--only", "baseline", "--rounds", "1"])
    monkeypatch.setattr(benchmarks.logging, "disable", lambda level: None)
    benchmarks.main()
    assert "| `baseline` | " in capsys.readouterr().out


def test_each_number_of_workers_gets_a_row(tmp_path, monkeypatch, capsys):
    file = str(write_toy_file(tmp_path / "toy.json"))
    monkeypatch.setattr(sys, "argv", ["", file, "--preset", "baseline", "--rounds", "1"])
    monkeypatch.setattr(workers.logging, "disable", lambda level: None)
    monkeypatch.setattr(workers, "STEPS", 1)
    workers.main()
    assert [row.split()[1] for row in capsys.readouterr().out.splitlines()[2:]] == ["1", "2"]


def test_a_row_of_the_table_is_trained_once(tmp_path, monkeypatch, capsys):
    file, glove = str(write_toy_file(tmp_path / "toy.json")), tmp_path / "vectors.txt"
    glove.write_text("fox 1 2 3 4 5\n", encoding="utf-8")
    files = ["--train", file, "--dev", file, "--glove", str(glove), "--out", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["", *files, "--only", "bidaf", "bidaf"])
    monkeypatch.setitem(table.OPTIONS, "bidaf", TINY | {"steps": 2})
    table.main()
    first, second = capsys.readouterr().out.splitlines()[2:]
    assert first == second
    assert "(72.3)" in first


def test_an_ingredient_is_taken_out_of_its_run_and_no_other(tmp_path, monkeypatch, capsys):
    file, glove = str(write_toy_file(tmp_path / "toy.json")), tmp_path / "vectors.txt"
    glove.write_text("fox 1 2 3 4 5\n", encoding="utf-8")
    files = ["--train", file, "--glove", str(glove), "--out", str(tmp_path)]
    short = ["--minutes", "0.0001", "--seeds", "3", "--only", "nothing", "match-features"]
    monkeypatch.setattr(sys, "argv", ["", *files, *short])
    ingredients.main()
    assert "| match-features | `--no-match-features` | 1 |" in capsys.readouterr().out
    whole, without = (
        json.loads((tmp_path / f"without-{name}-3" / "config.json").read_bytes())
        for name in ("nothing", "match-features")
    )
    assert whole["model"]["match_features"]
    assert without == whole | {"model": whole["model"] | {"match_features": False}}
