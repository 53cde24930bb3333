"""A student's own part, or an edit of minirc's, through the `lm` commands."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import minirc
from minirc import InputError, nn
from minirc.cli import main
from minirc.lm import LanguageModel, train
from minirc.lm.trainer import TextTrainer
from minirc.models.checkpoints import Checkpoint
from minirc.nn.slots import PARTS
from minirc.training import learning_curve

PLUGIN = """
import numpy as np
import minirc
from minirc import nn

@minirc.lm.part("attention", "mine")
class Mine(nn.Module):
    def __init__(self, dim, heads):
        self.gain, self.value = nn.Parameter(np.ones(1, np.float32)), nn.Linear(dim, dim)

    def forward(self, x):
        mask = nn.causal_mask(x.shape[1], x.shape[1])
        weights = nn.tap(minirc.softmax(self.gain * (x @ x.mT), mask=mask))
        return weights @ self.value(x), weights

@minirc.lm.part("feed_forward", "centred")
class Centred(nn.Module):
    def __init__(self, dim):
        self.fixed, self.mean = minirc.randn(dim, dim), np.zeros(dim, np.float32)

    def forward(self, x):
        y = (x - self.mean) @ self.fixed
        if self.training:
            self.mean += 0.5 * (x.data.mean(axis=(0, 1)) - self.mean)
        return y

@minirc.lm.part("feed_forward", "sine")
def sine(dim):
    return nn.Sequential(nn.Linear(dim, dim), minirc.sin, nn.Linear(dim, dim))
"""
TINY = {"dim": 8, "heads": 2, "num_layers": 1, "context": 8, "batch_size": 4, "cooldown": 0}
TRAIN = ["train", "--text=text.txt", *(f"--{k.replace('_', '-')}={v}" for k, v in TINY.items())]
GENERATE = ["generate", "--prompt=the", "--tokens=12", "--temperature=0"]
MINE = "--plugin=mine.py"


@pytest.fixture(autouse=True)
def lm(tmp_path, monkeypatch, capsys):
    """Runs an `lm` command as if in a new process. Returns what it printed, and its notices."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("minirc.lm.trainer.SAMPLE", 5)
    monkeypatch.setattr(learning_curve, "save_curve", lambda *arguments: None)
    Path("text.txt").write_text("the secret café is shut\n" * 30, "utf-8")
    Path("mine.py").write_text(PLUGIN, "utf-8")

    def run(*words, status=0):
        with monkeypatch.context() as patch:
            for slot, parts in PARTS.items():
                patch.setitem(PARTS, slot, dict(parts))
            found, printed = main(["lm", *words]), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def weights(run):
    return Checkpoint.load(f"{run}/latest.safetensors").weights


def test_a_plugins_parts_train_resume_write_and_are_evaluated(lm):
    new = [*TRAIN, MINE, "--attention=mine", "--feed-forward=sine", "--positions=none"]
    lm(*new, "--out=whole", "--steps=4", "--warmup=0")
    lm(*new, "--out=run", "--steps=2", "--warmup=0")
    lm("train", "--resume", "--out=run", "--steps=4", MINE)
    np.testing.assert_equal(weights("run"), weights("whole"))
    assert weights("run")["blocks.0.attention.gain"] != 1
    assert json.loads(Path("run/config.json").read_bytes())["plugins"] == [
        str(Path("mine.py").resolve())
    ]

    assert len(lm(*GENERATE, "--model=run", MINE).out) == len("the") + 12 + 1
    evaluate = ["evaluate", "--text=text.txt", "--model=run", MINE]
    assert lm(*evaluate).out != lm(*evaluate, "--knock-out=0.0").out
    assert lm(*GENERATE, MINE).out == lm(*GENERATE).out  # the packaged model


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_parts_stored_arrays_are_saved_and_resume_exactly_with_any_workers(lm, workers):
    new = [*TRAIN, MINE, "--attention=mine", "--feed-forward=centred", f"--workers={workers}"]
    notices = lm(*new, "--out=whole", "--steps=4", "--warmup=0").err
    assert ("sharing each batch among 2" in notices) == (workers == 2)
    assert "--positions is learned" in notices
    lm(*new, "--out=run", "--steps=2", "--warmup=0")
    lm("train", "--resume", "--out=run", "--steps=4", MINE)
    np.testing.assert_equal(weights("run"), weights("whole"))
    assert weights("run")["blocks.0.feed_forward.mean"].all()


def test_a_missing_plugin_is_the_cause_given_and_is_never_run_unasked(lm):
    lm(*TRAIN, MINE, "--attention=mine", "--out=run", "--steps=1")
    Path("mine.py").write_text("open('ran', 'w').close()", "utf-8")
    for words in ([*GENERATE, "--model=run"], ["train", "--resume", "--out=run"]):
        assert "plugin that is missing: mine.py. Add --plugin mine.py" in lm(*words, status=1).err
    assert not Path("ran").exists()


def test_a_layer_with_one_more_parameter_is_named_with_the_changed_code(monkeypatch):
    class Gained(nn.LayerNorm):
        def __init__(self, *sizes):
            stock.__init__(self, *sizes)
            self.gain = nn.Parameter(np.ones(1, np.float32))

        def forward(self, x):
            return self.gain * stock.forward(self, x)

    stock = nn.LayerNorm
    with monkeypatch.context() as patch:
        patch.setattr(nn, "LayerNorm", Gained)
        train("run", text="text.txt", steps=1, **TINY)
    with pytest.raises(InputError, match=r"has extra .*norms\.0\.gain.*Changed code when"):
        LanguageModel.load("run")


def test_a_layer_that_remembers_is_saved_and_sees_nothing_of_the_check(monkeypatch):
    attend = nn.CausalSelfAttention.attend

    def remembering(self, *arguments):
        output, weights = attend(self, *arguments)
        self.sharpest = float(weights.data.max())
        vars(self).setdefault("lengths", []).append(weights.shape[-1])
        return output, weights

    monkeypatch.setattr(nn.CausalSelfAttention, "attend", remembering)
    assert train("run", text="text.txt", steps=2, **TINY)["step"] == 2
    opened = LanguageModel.load("run")
    assert not hasattr(opened.model.blocks[0].attention, "sharpest")
    opened.next_tokens("the")
    opened.save("again.safetensors")
    assert opened.model.blocks[0].attention.lengths == [3]


def test_a_finished_run_is_not_written_to_by_other_code(lm, monkeypatch):
    train("run", text="text.txt", steps=2, **TINY)
    before = {file: file.stat().st_mtime_ns for file in Path("run").iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(nn.feed_forward, "gelu_tanh", minirc.sin)
        assert "may be poor" in lm("train", "--resume", "--out=run", "--allow-changed-code").err
        assert {file: file.stat().st_mtime_ns for file in Path("run").iterdir()} == before
        Path("run/best.safetensors").unlink()
        lm("train", "--resume", "--out=run", "--allow-changed-code")
    lm(*GENERATE, "--model=run/best.safetensors")


def test_a_resume_without_a_change_to_the_gradient_says_so(monkeypatch, caplog):
    forward = nn.LayerNorm.forward
    with monkeypatch.context() as patch:
        patch.setattr(nn.LayerNorm, "forward", lambda self, x: forward(self, x.detach()))
        train("run", text="text.txt", steps=1, **TINY)
    train("run", resume=True, steps=2)
    assert "other code. Changed code when it was saved: `LayerNorm.forward`" in caplog.text


def test_the_example_is_as_long_as_a_training_sequence_and_not_from_the_text():
    train("run", text="text.txt", steps=1, **TINY | {"context": 40})
    saved = Checkpoint.load("run/best.safetensors").description
    assert saved["length"] == 40 <= len(saved["example"]["input"][0])
    assert b"secret" not in Path("run/best.safetensors").read_bytes()


def test_a_failure_in_scoring_loses_no_step(monkeypatch):
    monkeypatch.setattr(TextTrainer, "held_out_loss", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train("run", text="text.txt", steps=3, **TINY)
    assert Checkpoint.load("run/latest.safetensors").training["steps"] == 3


def test_a_model_that_cannot_write_is_refused_before_its_first_step(monkeypatch):
    monkeypatch.setattr(nn.KVCache, "extend", lambda *_: 1 / 0)
    monkeypatch.setattr(TextTrainer, "step", None)
    with pytest.raises(ZeroDivisionError):
        train("run", text="text.txt", **TINY)
