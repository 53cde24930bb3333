"""What you read is what runs: a twin runs only on request, and only if it computes the same."""

import ast
import functools
import inspect
import logging
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import minirc
from minirc import Reader, Tensor, nn
from minirc.autograd import elementwise
from minirc.autograd.graph import topological_order
from minirc.fused import gru as fused_gru
from minirc.lm import LanguageModel
from minirc.nn.gpt import GPTBlock, GPTOptions
from minirc.nn.module import stand_ins
from tests.support.checking import assert_all_close, values_and_gradients, with_twins

PACKAGE = Path(minirc.__file__).parent
X = Tensor(np.random.default_rng(0).normal(size=(3, 5, 4)), requires_grad=True)
MASK = np.arange(5) < np.array([[4], [2], [5]])
IDS = np.array([[1, 3, 2], [2, 0, 0]])
TEXT = "Lisbon lies on the Tagus, in Portugal.", "Which river is Lisbon on?"
CALLS = {  # each layer that has a twin, and how it is called
    nn.GRU: ((4, 2, 2), {"bidirectional": True, "dropout": 0.2}, lambda f, x: f(x, MASK)),
    nn.AdditiveScores: ((4, 4, 3), {}, lambda f, x: f(x, x)),
    nn.CharCNN: ((4, 2, 3, 2), {}, lambda f, x: f(IDS).sum() * x),
    nn.Conv1d: ((4, 4, 3), {"padding": "same", "groups": 4}, lambda f, x: f(x)),
    nn.Dropout: ((), {}, lambda f, x: f(x)),
    nn.FeedForward: ((4, 3, "gelu_tanh"), {}, lambda f, x: f(x)),
    GPTBlock: ((GPTOptions(5, 4, 2, 1, positions="rotary"),), {}, lambda f, x: f(x)),
    nn.TransformerEncoderLayer: ((4, 2), {"activation": "gelu"}, lambda f, x: f(x, MASK)),
    nn.LayerNorm: ((4,), {}, lambda f, x: f(x)),
    nn.RMSNorm: ((4,), {}, lambda f, x: f(x)),
}
each_twin = pytest.mark.parametrize("kind", CALLS, ids=lambda kind: kind.__name__)


def built(kind):
    sizes, options, call = CALLS[kind]
    layer = kind(*sizes, **options).astype(np.float64)
    return layer, functools.partial(call, layer)


def is_fused(output):
    used = [x.node.primitive.__module__ for x in topological_order(output) if x.node]
    return any(module.startswith("minirc.fused") for module in used)


def frames(work):
    """The file and the name of each function of minirc's that a debugger would step into."""
    entered = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(str(PACKAGE)):
            entered.append((Path(frame.f_code.co_filename), frame.f_code.co_qualname))

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return entered


def test_every_twin_is_tested_here_and_has_its_row_in_the_benchmarks():
    kinds = {twin.kind for twin in stand_ins.values()}
    page = (PACKAGE.parent / "docs" / "benchmarks.md").read_text("utf-8")
    table = page.split("## What each twin saves")[1].split("\n## ")[0]
    assert kinds == set(CALLS)
    assert set(re.findall(r"^\| \[?`(\w+)`", table, re.M)) == {kind.__name__ for kind in kinds}


@each_twin
def test_a_twin_runs_inside_fast_alone_and_plain_wins(kind, caplog):
    _, run = built(kind)
    assert not is_fused(run(X))
    with minirc.fast():
        assert is_fused(run(X))
        with minirc.plain():
            assert not is_fused(run(X))
    with minirc.plain(), minirc.fast():
        assert not is_fused(run(X))
    assert not caplog.text


def test_a_debugger_stops_in_every_layer_and_steps_through_little_else():
    linear, gru, attention = nn.Linear(4, 2), nn.GRU(4, 2), nn.MultiheadAttention(4, 2)
    assert [name for _, name in frames(lambda: gru(X))].count("GRUCell.forward") == 5
    entered = frames(lambda: linear(X))
    assert "Linear.forward" in [name for _, name in entered]
    assert len(entered) <= 16
    attention(X)  # fills a cache of shapes
    entered = frames(lambda: attention(X))
    assert len(entered) <= 168
    assert not [file for file, _ in entered if file.parent.name == "fused"]


def test_no_forward_holds_a_check_or_knows_of_a_twin():
    for path in (PACKAGE / "nn").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and node.name == "forward":
                body = "\n".join(map(ast.unparse, node.body))
                assert not [word for word in ("fused", "check_", "raise ") if word in body], path


def altered(forward, value, slope):
    @functools.wraps(forward)  # so that neither its name nor its module gives it away
    def disguised(*arrays, **options):
        result, backward = forward(*arrays, **options)
        return value * result, lambda grad: backward(slope * grad)

    return disguised


@each_twin
@pytest.mark.parametrize(("value", "slope"), [(1.01, 1), (1, 1.01)], ids=["value", "gradient"])
def test_a_patch_of_any_primitive_that_a_layer_runs_takes_effect(kind, value, slope):
    layer, run = built(kind)
    for primitive in {x.node.primitive for x in topological_order(run(X)) if x.node}:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(primitive, "forward", altered(primitive.forward, value, slope))
            expected = values_and_gradients(layer, run, X.data)
            with minirc.fast():
                assert_all_close(values_and_gradients(layer, run, X.data), expected)


class Still(nn.GRUCell):
    def forward(self, x, h=None):
        return super().forward(x, h) * 0


def zeros(self, x, h=None):
    return x[:, :2] * 0


CHANGES = {
    "subclass": lambda patch, gru: patch.setattr(gru, "layers", [[Still(4, 2)]]),
    "method": lambda patch, gru: patch.setattr(nn.GRUCell, "forward", zeros),
    "instance": lambda patch, gru: patch.setattr(gru.layers[0][0], "forward", zeros.__get__(gru)),
    "call": lambda patch, gru: patch.setattr(nn.GRUCell, "__call__", zeros),
    "function": lambda patch, gru: patch.setattr(nn.gru, "unroll", lambda _, x, *a: x[..., :2] * 0),
    "Tensor method": lambda patch, gru: patch.setattr(Tensor, "tanh", lambda x: x * 0),
    "primitive": lambda patch, gru: patch.setattr(elementwise, "tanh", lambda x: x * 0),
    "code": lambda patch, gru: patch.setattr(
        nn.GRUCell.forward.__wrapped__, "__code__", zeros.__code__
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_new_block_sees_a_change_with_one_notice_and_sees_it_undone(change, caplog):
    gru = nn.GRU(4, 2)
    with minirc.fast():
        before = gru(X)
        with pytest.MonkeyPatch.context() as patch:
            CHANGES[change](patch, gru)
            for _ in range(2):
                with minirc.fast():
                    assert not gru(X).data.any()
    assert caplog.text.count("GRU runs as it is written") == 1
    with minirc.fast():
        after = gru(X)
    assert is_fused(after)
    np.testing.assert_array_equal(after.data, before.data)


def edit(monkeypatch, function, old, new):
    """As if a student had changed one line of this function's file."""
    function = inspect.unwrap(function)
    source = inspect.getsource(function)
    assert old in source
    source = "if 1:\n" * source.startswith(" ") + source.replace(old, new)
    compiled = compile(source, function.__code__.co_filename, "exec")
    [code] = [c for c in compiled.co_consts if getattr(c, "co_name", "") == function.__name__]
    monkeypatch.setattr(function, "__code__", code)


LOOP = "        states[t] = h\n"


@pytest.mark.parametrize(
    ("kind", "function", "old", "new"),
    [
        (nn.GRU, nn.gru.unroll, LOOP, f"{LOOP}        if t % 64 == 63: h = h.detach()\n"),
        (nn.GRU, nn.gru.unroll, LOOP, f"{LOOP}        h.data = h.data.clip(-50, 50)\n"),
        (nn.GRU, nn.GRUCell.forward, "(x_r + h_r)", "(h_r + x_r)"),
        (nn.LayerNorm, nn.LayerNorm.forward, " + self.eps).sqrt()", ".sqrt() + 1e-5)"),
        (nn.CharCNN, nn.CharCNN.forward, "self.bias", "self.bias.detach()"),
    ],
)
def test_an_edit_that_changes_no_number_runs_and_slows_no_other_layer(
    kind, function, old, new, monkeypatch, caplog
):
    edit(monkeypatch, function, old, new)
    layer, run = built(kind)
    layer.eval()  # or its dropout would be fused
    with minirc.fast():
        assert not is_fused(run(X))
        assert all(is_fused(built(other)[1](X)) for other in CALLS.keys() - {kind, GPTBlock})
    [notice] = caplog.messages
    assert f"because {function.__module__[7:].replace('.', '/')}.py is edited" in notice


def test_an_edit_that_counts_its_calls_is_not_run_by_the_check(monkeypatch, capsys):
    edit(monkeypatch, nn.gru.unroll, LOOP, f"{LOOP}        print(t, end='')\n")
    with minirc.fast():
        nn.GRU(4, 2)(X)
    assert capsys.readouterr().out == "01234"


def test_a_value_that_was_assigned_is_seen_in_the_numbers(monkeypatch, caplog):
    monkeypatch.setitem(nn.feed_forward.ACTIVATIONS, "gelu_tanh", nn.feed_forward.silu)
    with minirc.fast():
        assert not is_fused(built(nn.FeedForward)[1](X))
    assert "different values" in caplog.text


def test_gradients_are_checked_when_they_are_first_wanted(monkeypatch):
    monkeypatch.setitem(
        nn.feed_forward.ACTIVATIONS, "gelu_tanh", lambda x: nn.feed_forward.gelu_tanh(x).detach()
    )
    layer, run = built(nn.FeedForward)
    with minirc.fast():
        with minirc.no_grad():
            run(X)
        run(X).sum().backward()
    assert layer.expand.weight.grad is None


@pytest.mark.parametrize(
    "fault", [lambda *a: 1 / 0, lambda a: np.zeros(a.shape[:-2] + a.shape[-1:])]
)
def test_a_broken_twin_stands_aside(fault, monkeypatch, caplog):
    layer, run = built(nn.GRU)
    expected = values_and_gradients(layer, run, X.data)
    monkeypatch.setattr(fused_gru, "sum_rows", fault)
    with minirc.fast():
        assert_all_close(values_and_gradients(layer, run, X.data), expected)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


class Counting(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(nn.Dropout()(x)).tanh()


def test_the_check_leaves_no_trace_and_a_sublayer_that_both_forms_call_may_be_anything():
    def outcome(block):
        minirc.seed(0)
        layer = nn.AdditiveScores(4, 4, 2).astype(np.float64)
        layer.key = Counting(4, 2).astype(np.float64)
        with block(), nn.record_activations(layer, [""]) as recorded:
            output = layer(X, X)
        assert all(p.grad is None for p in layer.parameters())
        assert (layer.key.calls, recorded[""]) == (1, output)
        return output, minirc.randn(3)

    plain, fused = outcome(minirc.plain), outcome(with_twins)
    assert is_fused(fused[0])
    assert_all_close([x.data for x in fused], [x.data for x in plain])


def test_an_edit_of_a_layer_inside_a_twin_takes_effect():
    gru = nn.GRU(4, 2)
    with with_twins():
        assert gru(X).data.any()
        with nn.edit_activations(gru, {"layers.0.0": lambda h: h * 0}):
            assert not gru(X).data.any()
        with nn.record_attention(gru):
            assert is_fused(gru(X))


@each_twin
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_rounding_frozen_weights_and_plain_arrays_do_not_cost_the_twin(kind, dtype):
    layer, run = built(kind)
    for parameter in layer.astype(dtype).parameters():
        parameter.requires_grad = False
    with with_twins():
        run(X.astype(dtype))
    with with_twins(), minirc.no_grad():
        run(Tensor(np.zeros(X.shape, dtype)))
    if kind is nn.GRU:
        with with_twins():
            run(X.data.astype(dtype))


def test_a_subclass_keeps_the_twin_unless_it_has_a_forward_of_its_own():
    class Doubled(nn.GRU):
        def forward(self, words):
            return 2 * super().forward(words)

    with with_twins():
        assert is_fused(nn.ModelingLayer(4, 2)(X))
        assert not is_fused(Doubled(4, 2)(X))


def test_a_stream_opens_its_block_for_its_own_steps_alone():
    lm, norm, outside = LanguageModel.load(), nn.LayerNorm(4), []
    entered = frames(lambda: [outside.append(is_fused(norm(X))) for _ in lm.stream("The", 2)])
    assert outside == [False, False]
    assert "gelu_tanh" in [name for file, name in entered if file.parent.name == "fused"]


def test_one_question_runs_plainly_and_a_long_passage_does_not():
    reader = Reader.load()
    for repeats, fused in [(1, False), (200, True)]:
        with mock.patch.object(fused_gru, "_run", wraps=fused_gru._run) as spy:
            assert "Tagus" in reader.answer(f"{TEXT[0]} " * repeats, TEXT[1]).text
        assert spy.called == fused


@pytest.mark.parametrize("owner", [nn, nn.multi_head])
def test_a_patched_attention_function_changes_a_block(owner, monkeypatch):
    def uniform(queries, keys, values, mask=None):
        weights = minirc.softmax(queries @ keys.mT * 0, mask=mask)
        return weights @ values, weights

    layer, original = nn.MultiheadAttention(4, 2), nn.scaled_dot_product_attention
    with monkeypatch.context() as patch:
        patch.setattr(owner, "scaled_dot_product_attention", uniform)
        np.testing.assert_allclose(layer(X)[1].data, 1 / 5)
    assert nn.multi_head.scaled_dot_product_attention is original


def test_a_patched_softmax_or_gelu_reaches_the_layers(monkeypatch):
    reader, network, softmax = Reader.load(), nn.FeedForward(4, 3, "gelu"), minirc.softmax
    before = reader.answer(*TEXT).probability
    monkeypatch.setattr(minirc, "softmax", lambda x, **options: softmax(x * 0.1, **options))
    monkeypatch.setattr(nn, "gelu", lambda x: x * 0)
    assert reader.answer(*TEXT).probability != pytest.approx(before, rel=1e-3)
    np.testing.assert_allclose(network(X).data[0, 0], network.contract.bias.data)
