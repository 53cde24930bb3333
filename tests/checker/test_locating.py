"""The faulty line, the step of the chain rule and the repair, and a search that leaves no trace."""

import importlib
import itertools
import linecache
import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest

import minirc
from benchmarks.faults import judge
from benchmarks.faults.__main__ import result
from benchmarks.faults.planting import loaded, programs
from minirc import GradcheckError, gradcheck, primitive
from minirc.autograd.support.modes import switched
from minirc.checker import locating, search_seconds, source, trial

FAULTS = list(programs("tuned"))
X = np.random.default_rng(0).normal(size=(3, 4))
TANH = "def layer(x):\n    y = np.tanh(x)\n    return y, lambda g: g * (1 - y)"


@pytest.fixture(autouse=True)
def unhurried():
    with switched(search_seconds, 100):  # so that a busy machine changes no result
        yield


def failure(layer, *inputs, **options):
    layer = loaded(layer.split("\n")) if isinstance(layer, str) else layer
    with pytest.raises(GradcheckError) as caught:
        gradcheck(primitive(layer), *inputs, **options)
    return caught.value


def planted(layer, text):
    program = next(p for p in FAULTS if p.name.startswith(layer) and p.name.endswith(f": {text}"))
    arrays, options = program.inputs(0)
    return program, failure(loaded(program.lines), *arrays, **options)


@pytest.mark.parametrize(
    ("layer", "text", "cause"),
    [
        ("attention", "draw = ds", "constant factor"),
        ("attention", "dk = draw @ q", "transpose"),
        ("attention", "return dk, dq, dv", None),
        ("masked attention", "inner = (dP * P).sum(-1)", "wrong axis"),
        ("masked attention", "dS = softmax_backward(dP, S)", None),
        ("LayerNorm, node", "dvar = dstd / (2 * np.sqrt(var))", "epsilon"),
        ("LayerNorm, in closed", "h = g", "missing factor"),
        ("RNN", "carry = da @ U", "transpose"),
        ("RNN", "dW = xs[t].T @ da", "overwriting"),
        ("embedding", "dtable[ids] += drows", "overwriting"),
        ("MLP", "dpre = dhidden", "mask left out"),
        ("SwiGLU", "slope = s + s * (1 - s)", None),
    ],
)
def test_a_slip_is_repaired_on_its_line(layer, text, cause):
    program, error = planted(layer, text)
    assert ({error.faulty_line}, error.faulty_code, error.cause) == (program.planted, text, cause)
    assert f'"layer.py", line {error.faulty_line}\n    {text}\n' in str(error)
    assert f"\n    {error.repair}\n" in str(error)
    assert not judge.false_statements(program, 0, str(error))


@pytest.mark.parametrize(
    ("layer", "text", "step"),
    [
        (
            "attention",
            "ds = da * a * (1 - a)",
            "`da` (line 11) is the gradient of `a` (line 6).\n"
            "`ds` (line 12) is used as the gradient of `s` (line 4), but it is not.",
        ),
        ("LayerNorm, node", "dxc = dxhat / std", "back through `xc` in `xc**2` (line 5)."),
        ("LayerNorm, in closed", "dx = h / sigma", "`x` in `x.mean` (line 2) or `centred` in"),
        ("RNN", "dh = grad[t]", "back through `hs[t]` in `hs[t] @ U` (line 4)."),
        ("RNN", "carry = dh", "`carry` (line 16) is used as the gradient of"),
    ],
)
def test_without_a_repair_the_chain_rule_finds_the_line(layer, text, step):
    program, error = planted(layer, text)
    assert ({error.faulty_line}, error.repair) == (program.planted, None)
    assert step in error.step
    assert (error.cause == "missing term") == ("No gradient" in error.step)
    assert not judge.false_statements(program, 0, str(error))


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("gradient of `s` (line 4)", "gradient of `raw` (line 3)"),
        ("gradient of `raw` (line 3)", "gradient of `e` (line 5)"),
        (
            "`draw` (line 13) is used",
            "`ds` (line 12) is the gradient of `a` (line 6).\n`draw` (line 13) is used",
        ),
        ("draw = ds * scale", "draw = ds / 4"),
        ("Likely cause: constant factor", "Likely cause: flipped sign"),
        ("Wrong at", "No gradient comes back through `e` (line 5).\nWrong at"),
        ("Wrong at", "The forward normalizes `k`.\nWrong at"),
    ],
)
def test_the_benchmarks_judge_notices_a_false_statement(true, false):
    program, error = planted("attention", "draw = ds")
    assert true in str(error)
    assert judge.false_statements(program, 0, str(error).replace(true, false))


def test_a_hint_can_leave_the_repair_out():
    error = pickle.loads(pickle.dumps(failure(TANH, X)))
    assert (error.faulty_line, error.repair) == (3, "return y, lambda g: g * (1 - y**2)")
    error.repair = None
    assert "line 3" in str(error)
    assert "**2" not in str(error)


@pytest.mark.parametrize(
    ("line", "repair"),
    [
        ("np.add.at(dx, i, -g)", "np.add.at(dx, i, g)"),
        ("dx[i] += g  # é", "np.add.at(dx, i, g)  # é"),
    ],
)
def test_a_repair_reads_as_one_would_type_it(line, repair):
    body = f"    dx = 0 * x\n    {line}\n    return dx"
    code = f"def layer(x, *, i):\n  def backward(g):\n{body}\n  return x[i], backward"
    assert failure(code, X, i=np.array([0, 2, 2])).repair == repair


def test_input_and_result_confused():
    error = failure(TANH.replace("(1 - y)", "(1 - x * x)"), X)
    assert error.repair.endswith("g * (1 - y * y)")
    assert error.cause == "input and result confused"


def test_a_repair_has_to_hold_for_other_sizes_and_signs():
    scaled = "def layer(x):\n    return x * len(x[0]) ** -0.5, lambda g: g"
    assert "2" not in (failure(scaled, X).repair or "")  # g / 2 is right for 4 features
    cube = "def layer(x):\n    return abs(x) ** 3, lambda g: -3 * g * x * x"
    assert failure(cube, abs(X)).repair is None  # 3 * g * x * x is right for x > 0


def test_a_write_into_grad_is_repaired():
    code = "def layer(x):\n  def backward(g):\n    g *= 2\n    return g\n  return 2 * x, backward"
    error = failure(code, X)
    assert (error.cause, error.faulty_line, error.repair) == ("write in place", 3, "g = g * 2")


def test_dropout_and_masked_scores_do_not_get_in_the_way():
    def layer(x, *, mask):
        keep = np.random.random(x.shape) > 0.3
        return np.where(mask, x * x * keep, -np.inf), lambda g: g * mask * x * keep

    assert failure(layer, X, mask=X > -1).repair.count("2") == 1


def test_a_lambda_and_letters_of_any_alphabet():
    error = failure(lambda θ: (np.cos(θ), lambda ḡ: ḡ * np.sin(θ)), X)
    assert (error.faulty_file, error.faulty_line) == (__file__, error.line)
    assert "-" in error.repair


def test_a_helper_in_another_file(tmp_path, monkeypatch):
    text = "def slope(y):\n    return 1 + y * y\n"
    (tmp_path / "students_helpers.py").write_text(text, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    slope = importlib.import_module("students_helpers").slope
    error = failure(loaded(TANH.replace("(1 - y)", "slope(y)").split("\n"), slope=slope), X)
    assert error.faulty_file == str(tmp_path / "students_helpers.py")
    assert (error.file, error.faulty_line, error.repair) == ("layer.py", 2, "return 1 - y * y")


@pytest.mark.slow
def test_in_ipython():
    cell = f"import minirc, numpy as np\n%time 1\n@minirc.primitive\n{TANH}\n"
    cell += "minirc.gradcheck(layer, np.ones(3))"
    command = [
        sys.executable,
        "-m",
        "IPython",
        "--no-banner",
        "--HistoryManager.enabled=False",
        "-c",
        cell,
    ]
    assert "g * (1 - y**2)" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("text", ["", TANH.replace("1 - y", "1 + y"), f"\n{TANH}", "def ("])
def test_without_the_source_that_runs_no_line_is_named(text):
    layer = loaded(TANH.split("\n"))
    linecache.cache["layer.py"] = (0, None, text.splitlines(keepends=True), "layer.py")
    error = failure(layer, X)
    assert (error.faulty_line, error.step, error.repair) == (None, None, None)
    assert str(error).startswith(
        'The backward of `layer` is wrong.\n  File "layer.py", line 1\n  `x` at'
    )


NOISY = """
def note(y, seen=[]):
    global calls
    calls += 1
    print("noted"), logging.warning("noted"), breakpoint() if "gradcheck" in where() else 0
    log["all"].append(1), seen.append(1)
    totals[0] += 1
    return y

def layer(x):
    y = np.tanh(x)
    return y, lambda g: g * (1 - note(y))
"""


def test_the_copies_leave_no_trace(capsys, caplog, monkeypatch):
    monkeypatch.setattr(sys, "breakpointhook", lambda: pytest.fail("it stopped"))

    def traces(seconds):
        log, totals, state = {"all": []}, np.zeros(1), np.random.get_state()[1].tolist()
        names = {"calls": 0, "log": log, "totals": totals, "logging": logging, "sys": sys}
        layer = loaded(
            NOISY.replace("where()", "sys._getframe().f_code.co_filename").split("\n"), **names
        )
        caplog.clear()
        with switched(search_seconds, seconds):
            error = failure(layer, X)
        assert np.random.get_state()[1].tolist() == state
        seen = layer.__globals__["note"].__defaults__[0]
        changes = {layer.__globals__["calls"], len(log["all"]), totals[0], len(seen)}
        return error.repair, changes, capsys.readouterr(), len(caplog.records)

    (_, [calls], *printed), (repair, changes, *also_printed) = traces(0), traces(100)
    assert repair
    assert changes == {calls + 1}  # the original runs once more, to be compared with its copy
    assert also_printed == printed


def test_an_edit_that_makes_a_loop_endless_is_given_up():
    def layer(x):
        def backward(g):
            turns = 2
            while turns:
                turns -= 1
            return np.sin(g)

        return np.exp(x), backward

    assert failure(layer, X).faulty_code == "return np.sin(g)"


def test_no_edit_multiplies_a_shape_or_a_count(monkeypatch):
    def layer(x):
        size, n = x.shape, len(x)

        def backward(g):
            dx = zeros(size)
            dx += zeros(n)[0] + np.sin(g)
            return dx

        return np.exp(x), backward

    def zeros(_):
        return np.zeros((3, 4))

    edited, lines = source.Function.edited, []
    monkeypatch.setattr(source.Function, "edited", lambda *x: lines.append(x[2]) or edited(*x))
    failure(layer, X)
    assert any("np.sin(g) * x.size" in line for line in lines)
    assert not any("(size *" in line or "(n *" in line for line in lines)


def test_the_search_stops_in_time_and_keeps_what_it_has(monkeypatch):
    clock = itertools.count()  # it ticks for each run of a copy
    monkeypatch.setattr(locating, "monotonic", clock.__next__)
    monkeypatch.setattr(trial, "monotonic", clock.__next__)
    with switched(search_seconds, 60):
        error = failure(TANH, X)
    assert (error.faulty_line, error.repair, next(clock)) == (3, None, 62)


def test_the_search_can_be_interrupted(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(trial.Trial, "allows", interrupt)
    stdout = sys.stdout
    with pytest.raises(KeyboardInterrupt) as caught:
        gradcheck(primitive(loaded(TANH.split("\n"))), X)
    assert (caught.value.__context__.faulty_line, sys.stdout) == (3, stdout)


def test_large_inputs_get_a_line_but_no_repair():
    error = failure(TANH, minirc.randn(100, 100))
    assert (error.faulty_line, error.repair) == (3, None)


@pytest.mark.slow
def test_a_chance_agreement_along_one_direction_is_not_reported():
    [program] = [p for p in programs("tuned") if "sigmoid(o) * (1 - sigmoid(o))" in p.name]
    found = result(program, seed=12)
    assert not found["is_right"]
    assert found["false"] == []
