import errno
import gc
import json
import os
import signal
import subprocess
import sys
import time
import weakref

import numpy as np
import pytest

from minirc import InputError, Reader
from minirc.cli import main
from minirc.files import writing
from minirc.models.checkpoints import Checkpoint
from minirc.reader import launch, train
from minirc.reader.trainer import ReaderTrainer
from minirc.training import progress, run
from tests.support.readers import TINY, write_toy_file


@pytest.fixture
def options(tmp_path):
    """27 questions to train on, so 4 steps an epoch."""
    file = write_toy_file(tmp_path / "toy.json")
    return TINY | {"train": file, "batch_size": 8, "eval_every": 5, "cooldown": 0.5, "steps": 10}


def outcome(folder):
    """All that a run leaves, apart from its times."""
    latest, best = (Checkpoint.load(folder / f"{name}.safetensors") for name in ("latest", "best"))
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_bytes().splitlines()]
    weights = [checkpoint.weights for checkpoint in (latest, best)]
    return weights, latest.optimizer, [row | {"seconds": 0} for row in rows]


def before_step(monkeypatch, number, action):
    step = ReaderTrainer.step

    def watched(trainer, share_done):
        if trainer.steps + 1 == number:
            monkeypatch.setattr(ReaderTrainer, "step", step)
            action(trainer)
        return step(trainer, share_done)

    monkeypatch.setattr(ReaderTrainer, "step", watched)


@pytest.mark.parametrize(
    "where",
    [
        "cpu",
        pytest.param("stand-in", marks=pytest.mark.slow),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ],
)
def test_a_run_writes_its_folder_and_returns_its_best_scores(
    tmp_path, options, where, device_named
):
    device = device_named(where)
    scores = train(out := tmp_path / "run", preset="baseline", device=device, **options)
    names = "best.safetensors config.json latest.safetensors learning-curve.png metrics.jsonl"
    assert sorted(os.listdir(out)) == names.split()
    config = json.loads((out / "config.json").read_bytes())
    assert (config["format"], config["model"]["attention"]) == (3, "basic")
    rows = outcome(out)[2]
    assert [row["step"] for row in rows] == [5, 10]
    assert scores["f1"] == max(row["f1"] for row in rows)


def test_the_best_checkpoint_outlives_a_worse_score(tmp_path, options, monkeypatch):
    scores = iter([50.0, 10.0, 50.0])
    monkeypatch.setattr(ReaderTrainer, "score", lambda *_: {"f1": next(scores), "exact_match": 0.0})
    options |= {"cooldown": 0.0}
    assert train(tmp_path / "long", **options)["step"] == 5
    train(tmp_path / "short", **options | {"steps": 5})
    np.testing.assert_equal(outcome(tmp_path / "long")[0][1], outcome(tmp_path / "short")[0][0])


@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, 4), (signal.SIGTERM, 7)])
def test_an_interrupted_run_ends_bit_for_bit_where_a_whole_one_does(
    tmp_path, options, monkeypatch, number, step
):
    train(tmp_path / "whole", **options)
    before_step(monkeypatch, step, lambda _: signal.raise_signal(number))
    with pytest.raises(KeyboardInterrupt, match=f"saved after step {step}"):
        train(tmp_path / "cut", **options)
    train(tmp_path / "cut", resume=True)
    np.testing.assert_equal(outcome(tmp_path / "cut"), outcome(tmp_path / "whole"))


def test_a_finished_run_can_be_made_longer(tmp_path, options):
    options |= {"cooldown": 0.0, "steps": None}
    train(tmp_path / "whole", **options | {"epochs": 2})
    train(tmp_path / "parts", **options | {"steps": 5})
    train(tmp_path / "parts", resume=True, **options | {"epochs": 2})
    np.testing.assert_equal(outcome(tmp_path / "parts"), outcome(tmp_path / "whole"))


def test_minutes_end_a_run_after_at_least_one_step(tmp_path, options):
    assert train(tmp_path / "run", **options | {"steps": None, "minutes": 1e-6})["step"] == 1


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_its_checkpoints(
    tmp_path, options, monkeypatch
):
    def poison(trainer):
        trainer.reader.model.attention.weight.data *= np.nan

    before_step(monkeypatch, 7, poison)
    with pytest.raises(InputError, match="stopped at step 7: the loss is nan"):
        train(out := tmp_path / "run", **options)
    assert Checkpoint.load(out / "latest.safetensors").training["steps"] == 5
    assert Reader.load(out).answer("The fox eats.", "Who?").probability > 0


def test_a_full_disk_keeps_the_checkpoint_that_the_clock_saved(tmp_path, options, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(run, "SAVE_SECONDS", -1)
    before_step(monkeypatch, 3, lambda _: monkeypatch.setattr(os, "fsync", full))
    with pytest.raises(InputError, match="No space left"):
        train(out := tmp_path / "run", **options)
    assert Checkpoint.load(out / "latest.safetensors").training["steps"] == 2


def test_a_folder_keeps_its_run_against_other_options_and_files(tmp_path, options):
    train(out := tmp_path / "run", **options | {"steps": 1})
    before = {path: path.read_bytes() for path in out.iterdir()}
    other = write_toy_file(tmp_path / "other.json", passages=5)
    for arguments, message in [
        (options, "already holds a run; continue it with --resume"),
        ({"resume": True, "hidden": 8}, "has --hidden 4, not 8"),
        ({"resume": True, "preset": "baseline"}, "has --preset bidaf, not baseline"),
        ({"resume": True, "train": other}, "began on different questions"),
        ({"resume": True, "glove": other}, "leave out --glove"),
    ]:
        with pytest.raises(InputError, match=message):
            train(out, **arguments)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    with pytest.raises(InputError, match=r"no latest\.safetensors to resume from"):
        train(tmp_path / "typo", resume=True)


def test_without_a_file_the_downloads_are_used_or_asked_for(tmp_path, options, monkeypatch):
    cache = {}
    monkeypatch.setattr(launch, "cached", cache.get)
    file = options.pop("train")
    with pytest.raises(InputError, match="minirc download squad"):
        train(tmp_path / "run", **options)
    cache |= {"train": file, "glove": tmp_path / "vectors.txt"}
    cache["glove"].write_text("fox 1 2 3 4 5\n", encoding="utf-8")
    train(tmp_path / "run", **options)
    assert Reader.load(tmp_path / "run").model.words.weight.data[2].tolist() == [1, 2, 3, 4, 5]


def test_a_second_run_in_the_folder_is_refused_before_it_reads_or_writes(
    tmp_path, options, monkeypatch
):
    def intrude(_):
        for resume in (False, True):
            with pytest.raises(InputError, match="another run is training in"):
                train(tmp_path / "run", resume=resume, train="never opened")

    before_step(monkeypatch, 1, intrude)
    assert train(tmp_path / "run", **options | {"steps": 1})["step"] == 1


def test_a_run_that_cannot_start_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="typo"):
        train(tmp_path / "runs" / "new", train=tmp_path / "typo.json")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("length", [{"steps": 2}, {"epochs": 1}, {"minutes": 1e-9}])
@pytest.mark.slow
def test_a_length_already_past_scores_the_run_and_is_not_saved(
    tmp_path, options, monkeypatch, length
):
    monkeypatch.setattr(run, "LOG_STEPS", 4 if "epochs" in length else 50)
    before_step(monkeypatch, 4, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(out := tmp_path / "run", **options | {"steps": 5})
    assert train(out, resume=True, **length)["step"] == 4
    train(out, resume=True)
    assert [(row["step"], "f1" in row) for row in outcome(out)[2]] == [(4, True), (5, True)]


def test_a_resume_takes_the_same_vectors_anywhere_and_no_others(tmp_path, options):
    (glove := tmp_path / "vectors.txt").write_text("fox 1 2 3 4 5\n", encoding="utf-8")
    train(out := tmp_path / "run", glove=glove, **options | {"steps": 1})
    moved = glove.rename(tmp_path / "moved.txt")
    for text in ("fox 1 2 3 4 6\n", "owl 1 2 3 4 5\n", "fox 1 2\n"):
        glove.write_text(text, encoding="utf-8")
        with pytest.raises(InputError, match="leave out --glove"):
            train(out, resume=True, glove=glove, steps=2)
    assert train(out, resume=True, glove=moved)["step"] == 1


def test_a_resume_notices_a_best_checkpoint_that_is_not_the_runs_own(
    tmp_path, options, monkeypatch, caplog
):
    monkeypatch.setattr(ReaderTrainer, "score", lambda t: {"f1": 50 - t.steps, "exact_match": 0.0})
    train(out := tmp_path / "run", **options | {"steps": 2, "eval_every": 1})
    best, latest = out / "best.safetensors", out / "latest.safetensors"
    good = best.read_bytes()
    for damaged in (good[:-1], good[:-1] + bytes([good[-1] ^ 1]), latest.read_bytes()):
        best.write_bytes(damaged)
        with pytest.raises(InputError, match="not this run's model of step 1"):
            train(out, resume=True, steps=3)
    best.unlink()
    assert train(out, resume=True, steps=3)["step"] == 2
    assert "is gone" in caplog.text
    assert train(out, resume=True)["step"] == 2


def test_a_best_checkpoint_of_the_latest_step_is_written_again(tmp_path, options):
    train(out := tmp_path / "run", **options | {"steps": 1})
    good = (best := out / "best.safetensors").read_bytes()
    best.write_bytes(good[:100])
    (partial := out / "best.safetensors.0123abcd.partial").touch()
    train(out, resume=True)
    assert best.read_bytes() == good
    assert not partial.exists()


def test_running_out_of_memory_names_the_mend_that_works(tmp_path, options, monkeypatch, capsys):
    def exhaust(_):
        np.empty(2**60, np.uint8)

    command = ["train", f"--train={options['train']}", f"--out={tmp_path / 'run'}", "--steps=3"]
    before_step(monkeypatch, 2, exhaust)
    assert main([*command, "--hidden=8"]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert "out of memory" in message
    assert "Try again with a smaller --batch-size, --hidden or --model" in message
    assert not (tmp_path / "run").exists()

    before_step(monkeypatch, 3, exhaust)
    assert main([*command, "--hidden=4", "--eval-every=2"]) == 1
    assert "free some memory and use --resume" in capsys.readouterr().err
    assert main([*command, "--resume"]) == 0


def test_a_run_that_died_before_it_saved_a_step_does_not_block_its_folder(
    tmp_path, options, monkeypatch
):
    before_step(monkeypatch, 2, lambda _: sys.exit())
    with pytest.raises(SystemExit):
        train(out := tmp_path / "run", **options)
    assert (out / "latest.safetensors").exists()
    train(out, **options | {"steps": 1, "hidden": 2})
    assert Reader.load(out).config.hidden == 2


def test_a_log_file_gets_whole_lines(tmp_path, options, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    files = [f"--train={options['train']}", f"--out={tmp_path / 'run'}"]
    main(["train", *files, "--steps=2", "--workers=1"])
    log = capsys.readouterr().err
    assert "\r" not in log
    assert [line.split()[0] for line in log.splitlines()] == [
        "word",
        "training",
        "50%",
        "100%",
        "step",
    ]


def test_files_that_a_viewer_holds_do_not_end_the_run(tmp_path, options, monkeypatch, caplog):
    def held(source, target, replace=os.replace):
        if target.suffix != ".safetensors":
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(writing, "RETRY_SECONDS", [0])
    monkeypatch.setattr(os, "replace", held)
    assert train(out := tmp_path / "run", **options | {"steps": 1})["step"] == 1
    assert sorted(os.listdir(out)) == ["best.safetensors", "latest.safetensors"]
    assert "learning-curve.png: Access is denied" in caplog.text


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_a_model_too_large_for_the_memory_gets_a_message(tmp_path, options):
    command = f"'{sys.executable}' -m minirc train --train toy.json --out run --steps 1 --hidden"
    limited = f"ulimit -v 2000000; OPENBLAS_NUM_THREADS=1 {command} 2048"
    done = subprocess.run(limited, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("minirc train: out of memory.")
    assert subprocess.run(f"{command} 4", shell=True, cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_a_run_killed_again_and_again_ends_where_a_whole_one_does(tmp_path, options):
    options |= {"train": str(options["train"]), "steps": 30, "eval_every": 1}
    out, latest = tmp_path / "killed", tmp_path / "killed" / "latest.safetensors"
    for attempt, delay in enumerate([0.0, 0.13, 0.31, 0.47]):
        call = f"train({str(out)!r}, resume={attempt > 0}, **{options!r})"
        stamp = latest.exists() and latest.stat().st_mtime_ns
        with subprocess.Popen(
            [sys.executable, "-c", f"from minirc.reader import *; {call}"]
        ) as job:
            while job.poll() is None and (latest.exists() and latest.stat().st_mtime_ns) == stamp:
                time.sleep(0.01)
            time.sleep(delay)
            job.kill()
        Reader.load(out)
    train(out, resume=True)
    train(tmp_path / "whole", **options)
    np.testing.assert_equal(outcome(out), outcome(tmp_path / "whole"))


def test_a_short_run_has_a_short_warm_up_unless_one_is_given(tmp_path, options):
    for name, given, most in [("usual", {}, 0.1), ("given", {"warmup": 30}, 1)]:
        train(tmp_path / name, preset="fast", **options | given | {"steps": 1})
        saved = json.loads((tmp_path / name / "config.json").read_bytes())["training"]
        assert (saved["warmup"], saved["max_warmup"]) == (30, most)


def test_no_checkpoint_of_a_run_waits_for_the_garbage_collector(tmp_path, monkeypatch):
    """The commands collect seldom, so a cycle would cost a copy of the weights for every save."""
    saved, save = [], Checkpoint.save
    monkeypatch.setattr(
        Checkpoint, "save", lambda c, to: saved.append(weakref.ref(c)) or save(c, to)
    )
    options = TINY | {"train": write_toy_file(tmp_path / "toy.json"), "workers": 1}
    gc.disable()
    try:
        train(tmp_path / "run", steps=2, eval_every=1, **options)
        assert len(saved) >= 3
        assert not any(checkpoint() for checkpoint in saved)
    finally:
        gc.enable()
