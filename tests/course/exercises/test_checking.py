"""Every solution passes and every starter fails, and the grader survives what students write."""

import hashlib
import importlib
import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from minirc import Tensor, nn
from minirc.autograd.support import random
from minirc.cli import main
from minirc.course import exercises
from minirc.course.exercises import lengths, personal, supervisor
from minirc.course.exercises.catalogue import FIRST_TWENTY, NAMES, NEWEST, built_in
from minirc.course.exercises.sources import decoded
from minirc.nn.multi_head import split_heads
from tests.support.students import edited, marked, solution, solved, write

SOLUTIONS = Path(exercises.__file__).with_name("built_in")
MASK, LONG_MASK = lengths(4, 1, 2), lengths(2, 5, 3)


@pytest.fixture
def check(capsys):
    """The statuses that `exercises check --json` gives."""

    def statuses(*arguments):
        capsys.readouterr()
        main(["exercises", "check", "--json", "--timeout=60", *map(str, arguments)])
        return {e["name"]: e["status"] for e in json.loads(capsys.readouterr().out)["exercises"]}

    return statuses


def test_the_catalogue_and_the_files_agree():
    assert {path.stem for path in SOLUTIONS.glob("*.py")} == {"__init__", *NAMES}
    assert {exercise.points for exercise in map(built_in, NAMES)} == {10}


def test_starters_and_points_stay_as_released():
    """Students keep their files, and `grade` knows an untouched one by its starter."""
    released = [
        (x.name, x.level, x.starter, [(part.name, part.points) for part in x.parts])
        for x in map(built_in, NAMES)
        if x.name not in NEWEST
    ]
    assert hashlib.sha256(ascii(released).encode()).hexdigest()[:12] == "d5ec95a282b5"


@pytest.mark.parametrize("name", NAMES)
def test_the_solution_passes_and_the_starter_earns_nothing(name):
    assert marked(name, solution(name)).status == "passed"
    grade = marked(name, built_in(name).starter)
    assert grade.status == ("wrong" if name.startswith("debug") else "not started")
    assert grade.hint
    assert grade.points == 0


def test_the_solutions_compute_what_the_layers_do():
    def solved(name, function):
        return getattr(importlib.import_module(f"{exercises.__name__}.built_in.{name}"), function)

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


def test_the_cache_and_the_online_softmax_give_plain_attention():
    from minirc.course.exercises.built_in import write_kv_cache, write_online_softmax

    rng = np.random.default_rng(0)
    x, w = Tensor(rng.normal(size=(1, 4, 3))), Tensor(rng.normal(size=(3, 3, 2)))
    queries, keys, values = (x @ w[i] for i in range(3))
    expected = nn.scaled_dot_product_attention(queries, keys, values)[0].numpy()[0]
    last, _, _ = write_kv_cache.step(x[:, 3], w, keys[:, :3], values[:, :3])
    np.testing.assert_allclose(last.numpy()[0], expected[3], atol=1e-6)

    scores, state = (queries @ keys.mT)[0] / 2**0.5, [Tensor(np.zeros((4, 1)))] * 3
    for block in (slice(0, 1), slice(1, 4)):
        state = write_online_softmax.absorb(*state, scores[:, block], values[0, block])
    np.testing.assert_allclose(write_online_softmax.finish(*state[1:]).numpy(), expected, atol=1e-6)


def test_the_recurrences_do_what_they_are_for():
    from minirc.course.exercises.built_in import write_delta_rule, write_linear_attention

    q, k, v = np.random.default_rng(0).uniform(0.1, 1, (3, 2, 4, 3))
    weights = np.tril(q @ k.mT)
    found = write_linear_attention.linear_attention(*map(Tensor, (q, k, v))).numpy()
    np.testing.assert_allclose(found, weights / weights.sum(-1, keepdims=True) @ v, rtol=1e-5)

    key, value = k[:, 0] / np.linalg.norm(k[:, 0], axis=1, keepdims=True), v[:, 0]
    state = write_delta_rule.overwrite(*map(Tensor, (q[:, :3], key, value, np.ones(2)))).numpy()
    np.testing.assert_allclose((key[:, None] @ state)[:, 0], value, rtol=1e-5)


def test_the_flops_are_six_for_each_weight_and_token_and_those_of_the_map():
    from minirc.course.exercises.built_in.write_flops import step_flops

    model = nn.GPT(vocabulary=11, dim=8, heads=2, num_layers=3)
    named = dict(model.named_parameters())
    in_blocks = sum(x.size for name, x in named.items() if x.ndim == 2 and "blocks" in name)
    assert step_flops(2, 5, 8, 3, 11) == 2 * 5 * (6 * (in_blocks + 8 * 11) + 12 * 3 * 5 * 8)


def test_rotated_scores_depend_on_the_distance_alone():
    from minirc.course.exercises.built_in.write_rotary import rotate

    query, key = np.random.default_rng(0).normal(size=(2, 1, 1, 6)).repeat(5, axis=2)
    scores = (rotate(Tensor(query), 10) @ rotate(Tensor(key), 10).mT).numpy()[0]
    np.testing.assert_allclose(scores[1:, 1:], scores[:-1, :-1], atol=1e-6)
    assert abs(scores[0, 0] - scores[0, 1]) > 0.01


def test_start_writes_no_solution_and_overwrites_nothing(tmp_path, capsys):
    folder = tmp_path / "new" / "übung 中"
    assert main(["exercises", "start", str(folder)]) == 0
    assert {path.stem for path in folder.iterdir()} == {"README", "exercises", *NAMES}
    for name in NAMES:
        assert (folder / f"{name}.py").read_text(encoding="utf-8") == built_in(name).starter
    mine = write(folder, {"derive_matmul.py": "my work"}) / "derive_matmul.py"
    (folder / "write_bidaf.py").unlink()
    assert main(["exercises", "start", str(folder)]) == 0
    assert mine.read_text(encoding="utf-8") == "my work"
    assert (folder / "write_bidaf.py").exists()
    assert main(["exercises", "start", str(mine)]) == 1
    assert "is a file" in capsys.readouterr().err


def test_a_folder_grows_week_by_week(tmp_path, check):
    main(["exercises", "start", str(tmp_path), "derive_matmul"])
    assert check(tmp_path) == {"derive_matmul": "not started"}
    main(["exercises", "start", str(tmp_path), "--student", "ada", "write_heads"])
    names = ["derive_matmul", "write_heads", *personal.NAMES]
    assert check(tmp_path) == dict.fromkeys(names, "not started")


def test_personal_files_stay_with_their_id(tmp_path, capsys, check):
    assert main(["exercises", "start", str(tmp_path), "derive_personal"]) == 1
    assert "add --student" in capsys.readouterr().err
    main(["exercises", "start", str(tmp_path), "derive_personal", "--student", "ada"])
    assert main(["exercises", "start", str(tmp_path), "--student", "bob"]) == 1
    assert "made for another student" in capsys.readouterr().err
    path = tmp_path / "derive_personal.py"
    write(tmp_path, {path.name: solved(path.read_text("utf-8"))})
    assert check(tmp_path) == {"derive_personal": "passed"}


def test_a_personal_exercise_needs_an_id_to_be_checked(tmp_path, capsys):
    main(["exercises", "start", str(tmp_path), "derive_matmul"])
    main(["exercises", "check", str(tmp_path), "derive_personal"])
    assert "start DIR --student ID" in capsys.readouterr().out


def test_a_folder_from_before_exercises_json_has_the_first_twenty(tmp_path, check):
    write(tmp_path, {f"{n}.py": built_in(n).starter for n in FIRST_TWENTY})
    assert check(tmp_path) == dict.fromkeys(FIRST_TWENTY, "not started")
    assert len(FIRST_TWENTY) == 20
    main(["exercises", "start", str(tmp_path), "write_rotary"])
    assert list(check(tmp_path)) == [*FIRST_TWENTY, "write_rotary"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is damaged"),
        ('{"format": 1, "assignment": 5}', "is damaged"),
        ('{"format": 3}', "newer minirc"),
    ],
)
def test_a_record_that_cannot_be_read_is_explained(tmp_path, capsys, text, message):
    assert main(["exercises", "check", str(write(tmp_path, {"exercises.json": text}))]) == 1
    assert message in capsys.readouterr().err


def test_list_shows_every_kind(capsys):
    assert main(["exercises", "list"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == list(NAMES)
    kinds = {line.split(maxsplit=2)[2].partition(":")[0] for line in lines}
    assert kinds == {"Derive the backward", "Write the layer", "Write the function", "Find the bug"}


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030", "cp932"]
)
@pytest.mark.parametrize("name", ["derive_sigmoid", "write_bidaf"])
def test_a_file_may_be_saved_in_any_encoding(name, encoding):
    content = f"{solution(name)}# café, 注意\n".replace("\n", "\r\n").encode(encoding, "replace")
    assert marked(name, decoded(content, name)).status == "passed"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_students_name_in_a_file_is_read_as_it_was_saved(encoding):
    text = "# Made for student: Zoë O’Müller\n"
    assert decoded(text.encode(encoding), "a.py") == text


@pytest.mark.slow
def test_check_carries_on_past_broken_files(tmp_path, capsys, monkeypatch):
    main(["exercises", "start", str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    files = {
        "random.py": "raise SystemExit('a file of the student, not the library')",
        "derive_sigmoid.py": (solution("derive_sigmoid") + "print('{')").encode("utf-16"),
        "derive_matmul.py": "def matmul(:",
        "derive_embedding.py": bytes(range(256)),
        "derive_softmax.py": "import os; os._exit(0)",
        "debug_scores.py": edited(built_in("debug_scores").starter, "0.5", "0.25"),
        "debug_bigru.py": built_in("debug_bigru").starter + "# I wonder\n",
    }
    (write(tmp_path, files) / "write_heads.py").unlink()
    capsys.readouterr()

    assert main(["exercises", "check", ".", "--json", "--timeout", "60"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert list(report) == ["version", "passed", "total", "exercises"]
    assert {tuple(e) for e in report["exercises"]} == {("name", "status", "hint")}
    assert (report["version"], report["passed"], report["total"]) == (1, 1, len(NAMES))
    assert {e["name"]: e["status"] for e in report["exercises"]} == {
        **dict.fromkeys(NAMES, "not started"),
        "derive_sigmoid": "passed",
        **dict.fromkeys(["derive_matmul", "derive_embedding", "derive_softmax"], "error"),
        "debug_scores": "wrong",
        "write_heads": "missing",
    }
    assert "SyntaxError" in report["exercises"][1]["hint"]

    assert main(["exercises", "check", ".", "derive_sigmoid.py", "--timeout", "60"]) == 0
    assert main(["exercises", "check", ".", "debug_rms_norm", "--timeout", "60"]) == 1
    assert "not started\n    The gradient of `x` is wrong" in capsys.readouterr().out


@pytest.mark.slow
def test_a_loop_is_stopped_at_its_line_and_keeps_the_parts_before_it(tmp_path, capsys):
    text = solution("write_heads", "batch, _, length, _ = x.shape", "while True: x.shape")
    write(tmp_path, {"write_heads.py": text})
    assert main(["exercises", "check", str(tmp_path), "write_heads", "--timeout", "3"]) == 1
    printed = capsys.readouterr().out
    assert "In line 18: while True" in printed
    assert "“split_heads”: passed" in printed


@pytest.mark.slow
def test_a_process_that_a_file_starts_is_ended(tmp_path, check):
    text = (
        "import subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])\n"
        "open(__file__ + '.pid', 'w').write(str(child.pid))"
    )
    check(write(tmp_path, {"derive_matmul.py": text}), "derive_matmul")
    pid = int((tmp_path / "derive_matmul.py.pid").read_text("utf-8"))
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        psutil.Process(pid).wait(2)
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_grader_that_cannot_start_is_no_students_fault(capsys):
    assert main(["exercises", "check", str(SOLUTIONS), "derive_sigmoid", "--memory", "1"]) == 1
    assert "the grader did not start" in capsys.readouterr().err


def test_without_processes_the_grader_leaves_its_own_as_it_was(tmp_path, monkeypatch, check):
    def status(helper, *flags):
        write(tmp_path, {"helper.py": helper, "derive_sigmoid.py": "from helper import *"})
        return check(tmp_path, "derive_sigmoid", *flags)["derive_sigmoid"]

    def state():
        return [*sys.path], sys.stdin, sys.gettrace(), random.generator.bit_generator.state

    monkeypatch.setattr(supervisor, "NO_PROCESSES", True)
    monkeypatch.setattr(supervisor, "subprocess", None)
    random.seed(1)
    before = state()
    assert status("while True:\n try: 1 / 0\n except Exception: pass", "--timeout=1") == "timeout"
    assert status("input()") == "error"
    assert status("sigmoid = None") == "wrong"
    assert status(solution("derive_sigmoid")) == "passed"
    assert state() == before


@pytest.mark.parametrize(
    "text", ["raise SystemExit", "\0", "import no_such_module", "assert False"]
)
def test_a_file_that_does_not_load_is_an_error(text):
    grade = marked("derive_matmul", text)
    assert grade.status == "error"
    assert grade.hint


@pytest.mark.parametrize("arguments", [["nowhere"], [".", "no_such_exercise"]])
def test_a_wrong_argument_is_told_from_a_failed_exercise(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["exercises", "check", *arguments])
    assert arguments[-1] in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_passes_all_solutions_and_no_starter(tmp_path, capsys):
    assert main(["exercises", "check", str(SOLUTIONS), "--timeout", "60"]) == 0
    main(["exercises", "start", str(tmp_path)])
    assert main(["exercises", "check", str(tmp_path), *NAMES, "--timeout", "60"]) == 1
    assert capsys.readouterr().out.count(" not started\n    ") == len(NAMES)
