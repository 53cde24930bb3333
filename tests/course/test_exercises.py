"""Every solution passes and every starter fails, and the grader survives what students write."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from minirc import Tensor, nn
from minirc.autograd import random
from minirc.cli import main
from minirc.course import exercises
from minirc.course.exercises import folder as grader
from minirc.course.exercises.catalogue import EXERCISES, LONG_MASK, MASK
from minirc.course.exercises.worker import mark
from minirc.nn.multi_head import split_heads

STARTERS, SOLUTIONS = (Path(exercises.__file__).parent / x for x in ("starters", "solutions"))


def solution(name):
    return (SOLUTIONS / f"{name}.py").read_text(encoding="utf-8")


def write(folder, name, text, encoding="utf-8"):
    (folder / f"{name}.py").write_text(text, encoding=encoding)
    return folder / f"{name}.py"


def test_the_catalogue_and_the_files_agree():
    for folder in (STARTERS, SOLUTIONS):
        assert {path.stem for path in folder.glob("*.py")} == {"__init__", *EXERCISES}


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes_and_the_starter_does_not(name):
    assert mark(name, SOLUTIONS / f"{name}.py") == ("passed", "")
    status, hint = mark(name, STARTERS / f"{name}.py")
    assert status == ("wrong" if name.startswith("debug") else "not started")
    assert hint


def test_the_solutions_compute_what_the_layers_do():
    def solved(name, function):
        return getattr(importlib.import_module(f"{exercises.__name__}.solutions.{name}"), function)

    rng = np.random.default_rng(0)
    c, q = Tensor(rng.normal(size=(3, 5, 4))), Tensor(rng.normal(size=(3, 4, 4)))
    bidaf, gru, norm = nn.BiDAF(4), nn.GRU(4, 2, bidirectional=True), nn.LayerNorm(4)
    pointer, scaled = nn.AnswerPointer(4, 3), nn.scaled_dot_product_attention
    _, pooling, _, p_end = pointer(c, q, LONG_MASK, MASK)
    state, scores = (pooling[:, :, None] * q).sum(axis=1), pointer.context_scores
    w = np.stack([scores.key.weight.data, scores.query.weight.data])
    pairs = [
        (solved("write_heads", "split_heads")(c, 2), split_heads(c, 2)),
        (solved("derive_attention", "attention")(c, q, q), scaled(c, q, q)[0]),
        (solved("derive_layer_norm", "layer_norm")(c[0], norm.weight, norm.bias), norm(c[0])),
        (solved("debug_bigru", "bigru")(q, MASK, *gru.layers[0]), gru(q, MASK)),
        (
            solved("write_bidaf", "bidaf")(c, q, bidaf.weight, LONG_MASK, MASK),
            bidaf(c, q, LONG_MASK, MASK)[0],
        ),
        (
            solved("write_pointer", "pointer")(c, state, w, scores.v, pointer.cell, LONG_MASK)[1],
            p_end,
        ),
    ]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "old", "new", "hint"),
    [
        ("derive_sigmoid", "grad * y", "y", "upstream gradient left out"),
        (
            "derive_sigmoid",
            "y = 1 / (1 + np.exp(-x))",
            "y = 0 * x",
            "forward of `sigmoid` is wrong",
        ),
        ("derive_sigmoid", "@primitive", "", "Keep `@primitive`"),
        ("derive_sigmoid", "def sigmoid", "def other", "has to define `sigmoid`"),
        (
            "derive_sigmoid",
            "grad * y",
            "print('seen', grad.shape) or y",
            "It printed:\nseen (2, 3)",
        ),
        ("derive_sigmoid", "grad * y", "gard * y", "In line 14: return gard"),
        ("derive_matmul", "b.T", "b", "if `b` is transposed"),
        (
            "derive_embedding",
            "np.add.at(grad_table, ids, grad)",
            "grad_table[ids] += grad",
            "overwr",
        ),
        ("derive_max_pool", " / largest.sum(axis=1, keepdims=True)", "", "tie"),
        (
            "derive_softmax",
            "(grad - (grad * y).sum(axis=-1, keepdims=True))",
            "grad",
            "missing term",
        ),
        ("derive_softmax", " - x.max(axis=-1, keepdims=True)", "", "is nan"),
        ("derive_cross_entropy", " / len(logits)", "", "is a mean taken for a sum"),
        ("derive_layer_norm", " - through_variance", "", "mean and variance"),
        ("derive_attention", "@ keys * scale", "@ keys", "1/sqrt(d) missing"),
        ("derive_gru_step", "grad * z + ", "", "`h` at index"),
        (
            "write_heads",
            "heads, -1).transpose(0, 2, 1, 3)",
            "heads, -1)[0]",
            "expected (1, 2, 2, 2)",
        ),
        ("write_masked_attention", " / x.shape[-1] ** 0.5", "", "forward of `attention` is wrong"),
        ("write_causal_attention", "dtype=bool", "k=1, dtype=bool", "no word sees ahead"),
        ("write_bidaf", "where(q_mask[:, None, :], s, -np.inf)", "s", "forward of `bidaf`"),
        ("write_pointer", "p_start[:, :, None]", "p_start.detach()[:, :, None]", "cut graph"),
    ],
)
def test_a_wrong_answer_gets_the_diagnosis_as_its_hint(tmp_path, name, old, new, hint):
    assert old in solution(name)
    status, given = mark(name, write(tmp_path, name, solution(name).replace(old, new)))
    assert status == "wrong"
    assert hint in given


def test_start_writes_no_solution_and_overwrites_nothing(tmp_path, capsys):
    folder = tmp_path / "new" / "übung 中"
    assert main(["exercises", "start", str(folder)]) == 0
    assert {path.stem for path in folder.iterdir()} == {"README", *EXERCISES}
    for name, exercise in EXERCISES.items():
        assert (folder / f"{name}.py").read_text(encoding="utf-8") == exercise.starter
    mine = write(folder, "derive_matmul", "my work")
    (folder / "write_bidaf.py").unlink()
    assert main(["exercises", "start", str(folder)]) == 0
    assert mine.read_text(encoding="utf-8") == "my work"
    assert (folder / "write_bidaf.py").exists()
    assert main(["exercises", "start", str(mine)]) == 1
    assert "is a file" in capsys.readouterr().err


def test_list_shows_all_three_kinds(capsys):
    assert main(["exercises", "list"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == list(EXERCISES)
    kinds = {line[32:].partition(":")[0] for line in lines}
    assert kinds == {"Derive the backward", "Write the layer", "Find the bug"}


def test_check_carries_on_past_broken_files(tmp_path, capsys, monkeypatch):
    main(["exercises", "start", str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "random", "raise SystemExit('a file of the student, not the library')")
    write(tmp_path, "derive_sigmoid", solution("derive_sigmoid") + "print('{')", "utf-8-sig")
    write(tmp_path, "derive_matmul", "def matmul(:")
    write(tmp_path, "derive_softmax", "import os; os._exit(0)")
    write(tmp_path, "debug_scores", EXERCISES["debug_scores"].starter.replace("0.5", "0.25"))
    write(tmp_path, "debug_bigru", EXERCISES["debug_bigru"].starter + "# I wonder\n")
    (tmp_path / "write_heads.py").unlink()
    capsys.readouterr()

    assert main(["exercises", "check", ".", "--json", "--timeout", "60"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["version"], report["passed"], report["total"]) == (1, 1, len(EXERCISES))
    assert {e["name"]: e["status"] for e in report["exercises"]} == {
        **dict.fromkeys(EXERCISES, "not started"),
        "derive_sigmoid": "passed",
        "derive_matmul": "error",
        "derive_softmax": "error",
        "debug_scores": "wrong",
        "write_heads": "missing",
    }
    assert "SyntaxError" in report["exercises"][1]["hint"]

    assert main(["exercises", "check", ".", "derive_sigmoid.py", "--timeout", "60"]) == 0
    assert main(["exercises", "check", ".", "debug_rms_norm", "--timeout", "60"]) == 1
    assert "not started\n    The gradient of `x` is wrong" in capsys.readouterr().out


def test_a_file_that_hangs_is_stopped(tmp_path, capsys):
    write(tmp_path, "derive_matmul", "while True: print('still here')")
    assert main(["exercises", "check", str(tmp_path), "--timeout", "1", "--json"]) == 1
    statuses = [e["status"] for e in json.loads(capsys.readouterr().out)["exercises"]]
    assert statuses[:3] == ["missing", "timeout", "missing"]


def test_without_processes_the_grader_leaves_its_own_as_it_was(tmp_path, monkeypatch):
    def status(helper, seconds=60):
        write(tmp_path, "helper", helper)
        [grade] = grader.grade(tmp_path, ["derive_sigmoid"], seconds)
        return grade.status

    def state():
        return [*sys.path], sys.stdin, sys.gettrace(), random.generator.bit_generator.state

    monkeypatch.setattr(grader, "NO_PROCESSES", True)
    monkeypatch.setattr(grader, "ThreadPoolExecutor", None)
    random.seed(1)
    before = state()
    write(tmp_path, "derive_sigmoid", "from helper import *")
    assert status("while True:\n try: 1 / 0\n except Exception: pass", seconds=0.05) == "timeout"
    assert status("input()") == "error"
    assert status("sigmoid = None") == "wrong"
    assert status(solution("derive_sigmoid")) == "passed"
    assert state() == before


@pytest.mark.parametrize(
    "text", ["raise SystemExit", "\0", "import no_such_module", "assert False"]
)
def test_a_file_that_does_not_load_is_an_error(tmp_path, text):
    status, hint = mark("derive_matmul", write(tmp_path, "derive_matmul", text))
    assert status == "error"
    assert hint


@pytest.mark.parametrize("arguments", [["nowhere"], [".", "no_such_exercise"]])
def test_a_wrong_argument_is_told_from_a_failed_exercise(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["exercises", "check", *arguments])
    assert arguments[-1] in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_passes_all_solutions_and_no_starter(capsys):
    assert main(["exercises", "check", str(SOLUTIONS), "--timeout", "60"]) == 0
    assert main(["exercises", "check", str(STARTERS), *EXERCISES, "--timeout", "60"]) == 1
    assert capsys.readouterr().out.count(" not started\n    ") == len(EXERCISES)
