"""minirc compare"""

import json
import re
import shutil
import sys
from pathlib import Path
from statistics import mean, stdev

import pytest

from minirc import Reader, lm
from minirc.cli import main
from minirc.files import plugins
from minirc.reader import train
from minirc.reader.parts import PARTS
from minirc.squad import evaluate, read_questions
from minirc.squad.comparison import compare
from minirc.training import learning_curve
from minirc.viz import figures
from minirc.viz.comparison import plot_comparison
from tests.reader.test_parts import PLUGIN
from tests.support.readers import QUESTIONS, TINY, tiny_reader, write_toy_file

RELEASED = Path(__file__).parent.parent / "releases" / "2751d8a"
TEXT = "the café is shut\n" * 30


@pytest.fixture(autouse=True)
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED / "bidaf", "run")
    questions = read_questions(write_toy_file(tmp_path / "dev.json", passages=12))
    Path("gold.json").write_bytes(json.dumps({q.id: q.answers[0].text for q in questions}).encode())
    Path("other.json").write_bytes(b'{"elsewhere": "x"}')
    return questions


@pytest.fixture
def drawn(monkeypatch):
    """The figures that would have been saved. Rendering one is slow."""
    found = []
    monkeypatch.setattr(figures, "save_figure", lambda figure, path: found.append(figure))
    return found


def curves(figure, title):
    [axes] = [axes for axes in figure.axes if title in axes.get_title()]
    return [line.get_xydata().tolist() for line in axes.lines]


def test_one_table_and_one_figure(questions, capsys):
    name = "_$x^$.json"  # not a valid formula
    shutil.copy("gold.json", name)
    assert main(["compare", "run", name, "run/best.safetensors", "--dev", "dev.json"]) == 0
    out = capsys.readouterr().out
    rows = [re.split(r"\s{3,}", line.strip()) for line in out.splitlines()]
    f1 = evaluate(questions, Reader.load("run").predict(questions))["f1"]
    assert rows[1] == [f"run 2: {name}"]
    assert [cell.split()[0] for cell in rows[5][2:]] == [f"{f1:.1f}", "100.0", f"{f1:.1f}"]
    assert rows[6][1].startswith(f"+{100 - f1:.1f} (+")
    assert rows[6][2] == "+0.0 (+0.0, +0.0)"
    assert rows[7] == ["beyond chance?", "yes", "no"]
    assert "--seed" in out
    assert Path("comparison.png").read_bytes().startswith(b"\x89PNG")


def test_the_curves_are_each_runs_own_against_minutes(drawn):
    rows = [{"seconds": 30, "loss": 9}, {"seconds": 120, "loss": 4, "f1": 55}]
    Path("run/metrics.jsonl").write_bytes("\n".join(map(json.dumps, rows)).encode())
    assert main(["compare", "gold.json", "run", "--dev", "dev.json"]) == 0
    assert curves(drawn[0], "loss") == [[], [[0.5, 9], [2, 4]]]
    assert curves(drawn[0], "held-out") == [[], [[2, 55]]]


@pytest.mark.parametrize("damage", [b'{"seconds": 1, "lo', b"[1]", b'{"seconds": 1, "loss": "x"}'])
def test_a_damaged_history_costs_only_the_curves(damage, drawn, capsys):
    Path("run/metrics.jsonl").write_bytes(damage)
    assert main(["compare", "gold.json", "run", "--dev", "dev.json"]) == 0
    assert "metrics.jsonl is damaged" in capsys.readouterr().err
    assert len(drawn[0].axes) == 3


def test_a_run_that_has_seen_the_questions_and_missing_answers_get_a_notice(drawn, capsys):
    files = {"train": str(Path("dev.json").absolute()), "dev": None}
    Path("run/config.json").write_bytes(json.dumps({"files": files}).encode())
    Path("few.json").write_bytes(json.dumps({read_questions("dev.json")[0].id: "x"}).encode())
    assert main(["compare", "run", "few.json", "--dev", "dev.json"]) == 0
    err = capsys.readouterr().err
    assert "run had dev.json as its --train" in err
    assert "few.json has no answer to" in err


def test_a_plugins_part_is_compared(drawn, monkeypatch, capsys):
    monkeypatch.setitem(PARTS, "attention", dict(PARTS["attention"]))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "imported", [])
    Path("compared.py").write_bytes(PLUGIN.encode())
    exec(PLUGIN, {"__name__": "trained"})
    tiny_reader(attention="mine").save("mine.safetensors")
    del PARTS["attention"]["mine"]
    command = ["compare", "run", "mine.safetensors", "--dev", "dev.json"]
    assert main(command) == 1
    assert "--plugin" in capsys.readouterr().err
    assert main([*command, "--plugin", "compared.py"]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "two runs or more"),
        (["run", "rnu"], "rnu does not exist"),
        (["run", "other.json"], "other.json answers none of the questions"),
        (["run", "run", "--out", "new.json"], "end it in .png"),
    ],
)
def test_a_mistake_is_refused_before_any_run_predicts(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(Reader, "predict", lambda *_, **__: pytest.fail("it predicted"))
    assert main(["compare", *arguments, "--dev", "dev.json"]) == 1
    assert message in capsys.readouterr().err


def test_names_stay_text_in_the_legend():
    names = ["_a$b$", "x" * 99 + "\nend"]
    figure = plot_comparison(compare(QUESTIONS, [[{}], [{}]]), names, [[(0, [])], [(0, [])]])
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == [r"_a\$b\$", f"{'x' * 10}…{'x' * 39} end"]


def last_table(out):
    rows = [re.split(r"\s{3,}", line.strip()) for line in out.splitlines()]
    start = next(i for i, row in enumerate(rows) if row[0] == "seeds")
    return rows[start + 1 : rows.index([""], start)]


@pytest.fixture
def train_lm(monkeypatch):
    monkeypatch.setattr("minirc.lm.trainer.SAMPLE", 3)
    monkeypatch.setattr(learning_curve, "save_curve", lambda *arguments: None)
    Path("text.txt").write_text(TEXT, "utf-8")
    tiny = {"dim": 8, "heads": 1, "num_layers": 1, "context": 8, "steps": 8, "text": "text.txt"}
    return lambda out, **options: lm.train(out, **tiny | options)


def test_language_models_are_grouped_by_seed_and_scored_on_their_held_out_text(
    train_lm, drawn, capsys
):
    for seed in range(3):
        train_lm(f"a{seed}", seed=seed, lr=1e-6, muon_lr=0)
        train_lm(f"b{seed}", seed=seed, lr=0.05, muon_lr=0)
    train_lm("c", lr=1e-6, muon_lr=0, tokenizer="bpe", vocabulary=260)
    assert main(["compare", "a0", "b0", "c", "a1", "b1", "a2", "b2"]) == 0
    out = capsys.readouterr().out
    assert "group 1: a0, a1, a2\ngroup 2: b0, b1, b2  (--lr 0.05)\n" in out
    first, second, third = last_table(out)
    models = [lm.LanguageModel.load(f"a{seed}") for seed in range(3)]
    bits = [lm.evaluate(model, TEXT[-len(TEXT) // 10 :])["bits_per_byte"] for model in models]
    size = sum(p.size for p in models[0].model.parameters())
    assert first[1:3] + first[4:] == ["3", f"{size:,}", f"{mean(bits):.3f}", f"{stdev(bits):.3f}"]
    assert (second[-1], third[-1]) == ("better", "too few seeds to tell")
    assert len(curves(drawn[0], "Held-out")) == 7


def test_language_models_need_one_text_and_no_reader_beside_them(train_lm, drawn, capsys):
    Path("other.txt").write_text(TEXT[::-1], "utf-8")
    train_lm("a")
    train_lm("b", text="other.txt", seed=1)
    for words, message in [
        (["a", "b"], "no held-out text in common"),
        (["a", "run"], "a is a language model, and run is not"),
        (["a", "a", "--dev=dev.json"], "--dev is for readers"),
        (["a", "b", "--text=dev.json"], "cannot score a on dev.json: characters"),
        (["run", "run"], "give --dev FILE"),
    ]:
        assert main(["compare", *words]) == 1
        assert message in capsys.readouterr().err
    Path("text.txt").rename("moved.txt")
    assert main(["compare", "a", "a"]) == 1
    assert "give it as --text" in capsys.readouterr().err
    assert main(["compare", "a", "b", "a", "--text=moved.txt"]) == 0
    out, notices = capsys.readouterr()
    assert "bytes that were held out of moved.txt" in notices
    assert [row[1] for row in last_table(out)] == ["1", "1", "1"]  # other data, and a repeat


def test_readers_that_differ_in_their_seed_are_one_column(questions, drawn, capsys, monkeypatch):
    monkeypatch.setattr(learning_curve, "save_curve", lambda *arguments: None)
    for seed in (0, 1):
        train(f"s{seed}", preset="baseline", train="dev.json", steps=1, seed=seed, **TINY)
    assert main(["compare", "s0", "gold.json", "s1", "--dev=dev.json"]) == 0
    out = capsys.readouterr().out
    f1 = [evaluate(questions, Reader.load(run).predict(questions))["f1"] for run in ("s0", "s1")]
    assert re.search(rf"F1 +108 +{mean(f1):.1f} \(.*\) +100.0 ", out)
    assert last_table(out)[0][-2:] == [f"{mean(f1):.1f}", f"{stdev(f1):.1f}"]
