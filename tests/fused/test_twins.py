"""What you read is what runs: a twin stands in only for the code that it was tested against."""

import ast
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minirc
from minirc import Reader, Tensor, nn
from minirc.autograd import elementwise
from minirc.autograd.graph import topological_order
from minirc.fused import twins
from minirc.fused.fingerprints import FINGERPRINTS
from minirc.nn.takes import stand_ins
from minirc.reader.model import ReaderModel
from tests.support import fingerprints

PACKAGE = Path(minirc.__file__).parent
X = Tensor(np.random.default_rng(0).normal(size=(2, 3, 4)), requires_grad=True)
TEXT = "Lisbon lies on the Tagus, in Portugal.", "Which river is Lisbon on?"


def is_fused(output):
    used = [x.node.primitive.__module__ for x in topological_order(output) if x.node]
    return any(module.startswith("minirc.fused") for module in used)


def test_the_fingerprints_are_those_of_todays_layers():
    mend = "if each twin still agrees with its layer, run `python -m tests.support.fingerprints`"
    assert fingerprints.measure() == FINGERPRINTS, mend
    assert len(stand_ins) == len(FINGERPRINTS)
    assert all(all(table.values()) for table in FINGERPRINTS.values())


def test_every_twin_stands_in_unless_plain(caplog):
    for layer, arguments, _ in fingerprints.calls():
        if isinstance(
            layer, nn.GPT | ReaderModel
        ):  # these leave no graph, and have their own tests
            continue
        arguments = [X if isinstance(x, Tensor) else x for x in arguments]
        assert is_fused(layer(*arguments)), layer
        with minirc.plain():
            assert not is_fused(layer(*arguments)), layer
    assert not caplog.text


def test_no_forward_holds_a_check_or_knows_of_a_twin():
    for path in (PACKAGE / "nn").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and node.name == "forward":
                body = "\n".join(map(ast.unparse, node.body))
                assert not [word for word in ("fused", "check_", "raise ") if word in body], path


class Still(nn.GRUCell):
    def forward(self, x, h=None):
        return super().forward(x, h) * 0


def zeros(*args, **kwargs):
    return Tensor(np.zeros((2, 2)))


@functools.wraps(nn.GRUCell.forward)
def disguised(self, x, h=None):
    return zeros()


CHANGES = {
    "subclass": lambda patch, gru: patch.setattr(gru, "layers", [[Still(4, 2)]]),
    "method": lambda patch, gru: patch.setattr(nn.GRUCell, "forward", zeros),
    "wrapped method": lambda patch, gru: patch.setattr(nn.GRUCell, "forward", disguised),
    "instance": lambda patch, gru: patch.setattr(gru.layers[0][0], "forward", zeros),
    "call": lambda patch, gru: patch.setattr(nn.GRUCell, "__call__", zeros),
    "function": lambda patch, gru: patch.setattr(nn.gru, "unroll", lambda *a, **k: X[..., :2] * 0),
    "Tensor method": lambda patch, gru: patch.setattr(Tensor, "tanh", lambda x: x * 0),
    "primitive": lambda patch, gru: patch.setattr(elementwise, "tanh", lambda x: x * 0),
    "code": lambda patch, gru: patch.setattr(
        nn.GRUCell.forward.__wrapped__, "__code__", (lambda self, x, h: x[:, :2] * 0).__code__
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_made_after_the_twin_has_run_takes_effect_and_can_be_undone(change, caplog):
    gru = nn.GRU(4, 2)
    before = gru(X)
    twins._notice.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        CHANGES[change](patch, gru)
        assert not gru(X).data.any()
        assert not gru(X).data.any()
    assert caplog.text.count("GRU runs as written") == 1
    after = gru(X)
    assert is_fused(after)
    np.testing.assert_array_equal(after.data, before.data)


def test_a_subclass_keeps_the_twin_for_what_it_leaves_alone():
    class Doubled(nn.GRU):
        def forward(self, words):
            return 2 * super().forward(words)

    output = (layer := Doubled(4, 2))(X)
    assert is_fused(output)
    np.testing.assert_array_equal(output.data, 2 * nn.GRU.forward(layer, X).data)


def test_a_replaced_sublayer_runs_inside_a_twin():
    scores, cnn = nn.AdditiveScores(4, 4, 2), nn.CharCNN(3, 2, 2)
    scores.query = scores.key = lambda x: x[..., :2] * 0
    np.testing.assert_allclose(scores(X, X).data, 0, atol=1e-6)
    cnn.embedding = lambda ids: Tensor(np.zeros((*ids.shape, 2), np.float32))
    np.testing.assert_array_equal(cnn([1, 2]).data, cnn.bias.data)


@pytest.mark.parametrize("owner", [nn, nn.multi_head])
def test_a_patched_attention_function_changes_a_block(owner, monkeypatch):
    def uniform(queries, keys, values, mask=None):
        weights = minirc.softmax(queries @ keys.mT * 0, mask=mask)
        return weights @ values, weights

    layer, original = nn.MultiheadAttention(4, 2), nn.scaled_dot_product_attention
    with monkeypatch.context() as patch:
        patch.setattr(owner, "scaled_dot_product_attention", uniform)
        np.testing.assert_allclose(layer(X)[1].data, 1 / 3)
    assert nn.multi_head.scaled_dot_product_attention is original


def test_a_patched_softmax_or_gelu_reaches_the_layers(monkeypatch):
    reader, network, softmax = Reader.load(), nn.FeedForward(4, 3, "gelu"), minirc.softmax
    before = reader.answer(*TEXT).probability
    monkeypatch.setattr(minirc, "softmax", lambda x, **options: softmax(x * 0.1, **options))
    monkeypatch.setattr(nn, "gelu", lambda x: x * 0)
    assert reader.answer(*TEXT).probability != pytest.approx(before, rel=1e-3)
    np.testing.assert_allclose(network(X).data[0, 0], network.contract.bias.data)


def test_an_edited_file_changes_what_ask_computes_and_a_comment_costs_nothing(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "minirc", ignore=shutil.ignore_patterns("__pycache__"))
    file = tmp_path / "minirc" / "nn" / "gru.py"
    source, line = file.read_text("utf-8"), "        reset = (x_r + h_r).sigmoid()\n"

    def ask(new_line):
        file.write_text(source.replace(line, new_line), "utf-8")
        command = [
            "-B",
            "-m",
            "minirc",
            "ask",
            "--json",
            "--context",
            TEXT[0],
            "--question",
            TEXT[1],
        ]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, *command],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        return done.stdout, done.stderr

    usual, notices = ask("        # my note\n\n" + line)
    assert ("probability" in usual, notices) == (True, "")
    # An edit that no small trial input would show
    edited, notices = ask(line + "        reset = reset * (self.hidden_size < 20)\n")
    assert "probability" in edited
    assert edited != usual
    assert notices.count("GRUCell.forward was changed") == 1
