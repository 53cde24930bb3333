"""`lm train` with a tokenizer of its own, from a trained model, and with LoRA."""

import json
import shutil

import numpy as np
import pytest

from minirc import InputError, nn
from minirc.cli import main
from minirc.lm import BPE, LanguageModel, evaluate, fine_tuning, head_scores, train
from minirc.lm.trainer import TextTrainer
from minirc.models.checkpoints import Checkpoint
from minirc.training import learning_curve

TEXT = "the café is shut\n" * 40
TINY = {"dim": 16, "heads": 2, "num_layers": 1, "context": 8, "batch_size": 4}


@pytest.fixture
def text(tmp_path, monkeypatch):
    monkeypatch.setattr("minirc.lm.trainer.SAMPLE", 6)
    monkeypatch.setattr(learning_curve, "save_curve", lambda *arguments: None)
    (tmp_path / "text.txt").write_text(TEXT, "utf-8")
    return tmp_path / "text.txt"


def publish(folder):
    pytest.importorskip("tokenizers")
    bpe = BPE.train(TEXT, 260)
    LanguageModel(nn.GPT(len(bpe), 16, 2, 1, context=16), bpe).export(folder)
    return folder


@pytest.fixture
def base(tmp_path):
    return publish(tmp_path / "base")


def weights(source):
    return LanguageModel.load(source).model.state_dict()


def test_a_run_learns_its_tokenizer_from_the_training_text_and_keeps_it(text, tmp_path):
    text.write_text(TEXT + "zq" * 30, "utf-8")
    train(tmp_path / "run", text=text, tokenizer="bpe", vocabulary=300, steps=2, **TINY)
    train(tmp_path / "run", resume=True, tokenizer="bpe", vocabulary=300, steps=3)
    lm = LanguageModel.load(tmp_path / "run")
    assert lm.tokens("the café zq") == ["the", " café", " ", "z", "q"]
    assert head_scores(lm)["induction"].shape == (1, 2)
    with pytest.raises(InputError, match="has --vocabulary 300, not 400"):
        train(tmp_path / "run", resume=True, vocabulary=400)


@pytest.mark.parametrize("lora", [None, 2])
def test_a_fine_tuned_model_learns_and_resumes_exactly(text, base, tmp_path, monkeypatch, lora):
    options = {"text": text, "model": base, "lora": lora, "steps": 12, "lr": 0.02, "warmup": 0}
    train(tmp_path / "whole", **options)
    before, after = (evaluate(LanguageModel.load(m), TEXT) for m in (base, tmp_path / "whole"))
    assert after["loss"] < before["loss"] - 0.1

    step = TextTrainer.step
    with monkeypatch.context() as patched:
        patched.setattr(TextTrainer, "step", lambda t, share: step(t, share / (t.steps != 7)))
        with pytest.raises(ZeroDivisionError):
            train(tmp_path / "cut", eval_every=5, **options)
    train(tmp_path / "cut", resume=True, **options)
    whole, cut = (weights(tmp_path / run / "latest.safetensors") for run in ("whole", "cut"))
    np.testing.assert_equal(cut, whole)
    changed = {name for name, array in weights(base).items() if (array != whole[name]).any()}
    assert not changed if lora else "tokens.weight" in changed


def test_a_lora_run_stores_its_adapters_and_knows_its_base(text, base, tmp_path, capsys):
    train(run := tmp_path / "run", text=text, model=base, lora=2, steps=2)
    stored = Checkpoint.load(run / "best.safetensors").weights
    assert {name.split(".")[-1] for name in stored} == {"down", "up"}
    expected = evaluate(LanguageModel.load(run), TEXT)
    LanguageModel.load(run).save(whole := tmp_path / "whole.safetensors")

    moved, command = shutil.move(base, tmp_path / "moved"), ["lm", "evaluate", f"--text={text}"]
    assert main([*command, f"--model={run}"]) == 1
    assert "give its new path as --base" in capsys.readouterr().err
    publish(base)
    assert main([*command, f"--model={run}"]) == 1
    assert "has different weights from those that they" in capsys.readouterr().err
    for flags in ([f"--model={run}", f"--base={moved}"], [f"--model={whole}"]):
        assert main([*command, *flags]) == 0
        assert json.loads(capsys.readouterr().out) == pytest.approx(expected)
    assert main([*command, f"--model={whole}", f"--base={moved}"]) == 1

    train(tmp_path / "next", text=text, model=run, base=moved, steps=1, lr=1e-9)
    assert evaluate(LanguageModel.load(tmp_path / "next"), TEXT) == pytest.approx(expected, 1e-4)
    train(run, resume=True, base=moved, steps=3)
    assert LanguageModel.load(run / "latest.safetensors").generate("the", 1)


def test_adapters_on_a_run_outlive_it_and_can_be_trained_on(text, tmp_path):
    train(first := tmp_path / "first", text=text, steps=1, **TINY)
    train(second := tmp_path / "second", text=text, model=first, lora=2, steps=2)
    shutil.rmtree(first)
    train(third := tmp_path / "third", text=text, model=second, steps=1, lr=1e-9)
    losses = [evaluate(LanguageModel.load(run), TEXT)["loss"] for run in (second, third)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)
    assert not any("down" in name for name in weights(third))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lora=4", "--lora is for fine-tuning"),
        ("--length=4", "--length is for fine-tuning"),
        ("--vocabulary=300", "add --tokenizer bpe"),
        ("--tokenizer=bpe --vocabulary=100", "--vocabulary must be a whole number from 256"),
        ("--model=BASE --dim=8 --tokenizer=bpe", "leave out --tokenizer, --dim"),
        ("--model=BASE --context=8", "--length sets the number"),
        ("--model=BASE --length=17", "reads at most 16 tokens"),
        ("--model=gpt2", "as owner/name, such as openai-community/gpt2"),
        ("--base=BASE", "--base goes with --resume"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(text, base, tmp_path, capsys, flags, message):
    flags = [flag.replace("BASE", str(base)) for flag in flags.split()]
    assert main(["lm", "train", f"--text={text}", f"--out={tmp_path / 'run'}", *flags]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("memory", "advice"), [(16e9, "Add --lora 8"), (4e9, "smaller --model")])
def test_a_run_that_cannot_fit_is_refused_before_the_weights_are_read(
    text, tmp_path, monkeypatch, memory, advice
):
    monkeypatch.setattr(fine_tuning, "memory_of_this_computer", lambda: memory)
    (large := tmp_path / "large").mkdir()
    config = {"model_type": "gpt2", "n_embd": 1600, "n_head": 25, "n_layer": 48}
    (large / "config.json").write_text(json.dumps(config), "utf-8")
    with pytest.raises(InputError, match=f"needs at least 43.5 GB.*{advice}"):
        train(tmp_path / "run", text=text, model=large)


@pytest.mark.slow
@pytest.mark.parametrize("where", [{"workers": 2}, {"device": "cuda"}], ids=["workers", "stand-in"])
def test_adapters_learn_the_same_elsewhere(text, base, tmp_path, stand_in, caplog, where):
    for run, options in (("here", {}), ("there", where)):
        train(tmp_path / run, text=text, model=base, lora=2, steps=3, warmup=0, **options)
    there = LanguageModel.load(tmp_path / "there", where.get("device", "cpu"))
    for name, array in weights(tmp_path / "here").items():
        np.testing.assert_allclose(there.model.state_dict()[name], array, atol=1e-4)
    here = LanguageModel.load(tmp_path / "here")
    assert there.generate("the", 4, beams=2) == here.generate("the", 4, beams=2)
    assert "one process" not in caplog.text


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": "2000\n"}),
        ("0::/job/step", {"job/memory.max": "2000\n", "job/step/memory.max": "max\n"}),
        ("5:cpu:/\n4:memory:/docker/1f\n0::/", {"memory/memory.limit_in_bytes": "2000\n"}),
    ],
    ids=["container", "cluster job", "version 1"],
)
def test_the_memory_is_the_containers(tmp_path, groups, limits):
    assert fine_tuning.memory_of_this_computer(tmp_path) > 1e8
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    assert fine_tuning.memory_of_this_computer(tmp_path) == 2000


def test_a_run_on_stories_has_their_end_as_one_token(text, tmp_path):
    text.write_text(TEXT.replace("\n", "<|endoftext|>\n"), "utf-8")
    train(tmp_path / "run", text=text, tokenizer="bpe", vocabulary=262, steps=1, **TINY)
    lm = LanguageModel.load(tmp_path / "run")
    assert lm.encode("<|endoftext|>") == lm.tokenizer.ends == [261]
