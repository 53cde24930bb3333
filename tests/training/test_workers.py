"""Sharing a batch among processes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import minirc
from minirc import InputError, Reader, nn
from minirc.reader import TrainSettings, train
from minirc.reader.trainer import ReaderTrainer
from minirc.squad.batches import Batch
from minirc.training import sharing
from tests.support.readers import EXAMPLES, TINY, tiny_reader, write_toy_file

SCRIPT = """
import sys
import minirc
from minirc import nn
print("started", flush=True)

@minirc.reader.part("attention", "mine")
class Mine(nn.BasicAttention):
    def forward(self, *arguments):
        print("a part may print")
        return super().forward(*arguments)

import logging
logging.basicConfig(level=logging.INFO)
options = {"attention": "mine", "hidden": 4, "workers": 2, "steps": int(sys.argv[1])}
minirc.reader.train("run", train="toy.json", **options)
"""


@pytest.fixture
def options(tmp_path):
    return TINY | {"train": write_toy_file(tmp_path / "toy.json"), "batch_size": 8}


def weights(folder):
    return Reader.load(folder / "latest.safetensors").model.state_dict()


def started(trainer, count):
    assert sharing.start(trainer, count) == ""
    return trainer.workers


@pytest.mark.parametrize(("count", "at_once"), [(3, 4), (5, 4), (2, 1)])
def test_the_gradient_and_the_dropout_masks_are_those_of_one_process_and_piece(count, at_once):
    reader = tiny_reader(attention="bidaf+self", match_features=True, dropout=0.3)
    trainer = ReaderTrainer(reader, EXAMPLES, TrainSettings(crop=1, crop_length=7))
    reader.model.astype(np.float64)

    def outcome(at_once):
        minirc.seed(1)
        reader.model.zero_grad()
        loss = trainer.backward(replace(trainer.next_batch(0), rows_at_once=at_once))
        return [loss, minirc.randn().item(), *(p.grad for p in reader.model.parameters())]

    alone, in_pieces = outcome(4), outcome(3)
    with started(trainer, count):
        for found, expected in zip(outcome(at_once) + in_pieces, 2 * alone, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-13, rtol=0)
    assert all(worker.poll() is not None for worker in trainer.workers.others)


def test_threads_move_the_weights_exactly_as_one_does(monkeypatch):
    threads, move = set(), minirc.optim.Optimizer._move

    def noted(*arguments):
        threads.add(threading.current_thread())
        move(*arguments)

    def trained(large):
        monkeypatch.setattr("minirc.training.workers.LARGE", large)
        minirc.seed(0)
        trainer = ReaderTrainer(tiny_reader(hidden=32), EXAMPLES, TrainSettings(muon_lr=0.01))
        with started(trainer, 2):
            trainer.step(), trainer.step()
        return trainer.model.state_dict()

    monkeypatch.setattr(minirc.optim.Optimizer, "_move", noted)
    alone = trained(large=1e9)
    assert threads == {threading.current_thread()}
    np.testing.assert_equal(trained(large=0), alone)
    assert len(threads) > 1


@pytest.mark.slow
def test_resuming_is_exact_with_the_same_workers_and_close_with_others(tmp_path, options):
    for name, first, then in [("whole", 4, None), ("same", 2, {}), ("other", 2, {"workers": 1})]:
        train(tmp_path / name, workers=2, steps=first, **options)
        if then is not None:
            train(tmp_path / name, resume=True, steps=4, **then)
    np.testing.assert_equal(weights(tmp_path / "same"), whole := weights(tmp_path / "whole"))
    for name, values in weights(tmp_path / "other").items():
        np.testing.assert_allclose(values, whole[name], atol=2e-4)


def test_a_dead_worker_gives_a_clear_error_and_loses_no_checkpoint(tmp_path, options, monkeypatch):
    step = ReaderTrainer.step

    def fatal(trainer, share_done):
        if trainer.steps == 3:
            trainer.workers.others[0].kill()
        return step(trainer, share_done)

    with monkeypatch.context() as patch:
        patch.setattr(ReaderTrainer, "step", fatal)
        with pytest.raises(InputError, match=r"worker process died.*--resume"):
            train(tmp_path / "run", workers=2, steps=6, eval_every=2, **options)
    train(tmp_path / "run", resume=True, workers=1)
    rows = (tmp_path / "run" / "metrics.jsonl").read_bytes().splitlines()
    assert [json.loads(row)["step"] for row in rows] == [2, 4, 6]


def no_processes(*args, **kwargs):
    raise OSError("no processes here")


SOFTMAX = minirc.softmax


@pytest.mark.parametrize(
    ("owner", "name", "value", "reason"),
    [
        (subprocess, "Popen", no_processes, "no processes here"),
        (nn.BiDAF, "similarity", lambda self, c, q: 9 * c @ q.mT, "a different loss"),
        (Batch, "context_mask", property(lambda b: b.passages >= 0), "a different loss"),
        (minirc, "softmax", lambda x, **how: SOFTMAX(x.detach(), **how), "different gradients"),
        (
            minirc,
            "softmax",
            lambda x, **how: SOFTMAX(x.clip(-99, 99), **how),
            "different code (`softmax` is replaced",
        ),
    ],
)
@minirc.fast()
def test_what_workers_cannot_do_alike_is_done_in_one_process(
    owner, name, value, reason, monkeypatch
):
    monkeypatch.setattr(owner, name, value)
    trainer = ReaderTrainer(tiny_reader(), EXAMPLES, TrainSettings())
    assert reason in sharing.start(trainer, 2)
    assert trainer.workers is None


def test_a_model_that_mixes_its_rows_is_trained_in_one_process():
    trainer = ReaderTrainer(tiny_reader(), EXAMPLES, TrainSettings())
    modeling = trainer.model.modeling.forward
    trainer.model.modeling.forward = lambda x, mask: modeling(9 * (x - x.mean(axis=0)), mask)
    assert "a different loss when a batch is shared" in sharing.start(trainer, 2)


def test_the_usual_count_follows_the_cores_the_batch_and_the_thread_limits(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    assert [sharing.usual_count(most) for most in (0, 4, 8, 60)] == [1, 4, 8, 8]
    os.environ["OMP_NUM_THREADS"] = "3"
    assert sharing.usual_count(64) == 3


def test_a_script_with_its_own_part_needs_no_main_guard(tmp_path, options):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    done = subprocess.run(
        [sys.executable, "script.py", "2"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout + done.stderr).count("started") == 1
    assert "among 2 processes" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_killed_run_leaves_no_worker_and_no_shared_memory(tmp_path, options):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    before, command = set(os.listdir("/dev/shm")), [sys.executable, "script.py", "1000000"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as run:
        assert any(b"among 2 processes" in line for line in run.stderr)
        owned = [
            p
            for p in Path("/proc").glob("[0-9]*/stat")
            if f") S {run.pid} " in _state(p).replace(") R", ") S")
        ]
        run.send_signal(signal.SIGKILL)
        run.stderr.read()  # the worker holds this pipe too, so it ends only when the worker does
    time.sleep(0.2)
    assert len(owned) == 1
    assert _state(owned[0]) == "" or ") Z" in _state(owned[0])
    assert set(os.listdir("/dev/shm")) <= before


def _state(path):
    try:
        return path.read_text("utf-8")
    except OSError:
        return ""


def test_blas_has_one_thread_for_a_whole_step_and_all_of_them_afterwards(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    trainer, seen = ReaderTrainer(tiny_reader(), EXAMPLES, TrainSettings()), []
    monkeypatch.setattr(trainer.optimizer, "step", lambda: seen.append(threads()))
    with threadpool_limits(2, "blas"), started(trainer, 2):
        if threads() != {2}:
            pytest.skip("this BLAS does not let its threads be set")
        trainer.step()
        assert (seen, threads()) == ([{1}], {2})


def test_a_file_named_like_one_of_pythons_does_not_reach_the_workers(tmp_path, monkeypatch):
    for name in ("signal", "pickle", "random"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)", "utf-8")
    monkeypatch.chdir(tmp_path)
    with started(ReaderTrainer(tiny_reader(), EXAMPLES, TrainSettings()), 2) as workers:
        assert workers.others[0].poll() is None
