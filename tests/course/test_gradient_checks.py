"""The table behind `minirc gradcheck` leaves nothing out, and the command can fail."""

import importlib
import pkgutil

import pytest

import minirc
from minirc import nn
from minirc.autograd import Primitive, elementwise
from minirc.autograd.support import random
from minirc.cli import gradcheck as command
from minirc.cli import main
from minirc.course.gradient_checks import layer_checks, primitive_checks
from minirc.nn.module import watcher
from minirc.reader.config import PRESETS
from tests.support.mutants import recorded, with_known_fault


def everything_defined():
    for package in (minirc.autograd, minirc.fused, minirc.nn, minirc.reader):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            yield from vars(importlib.import_module(module.name)).values()


def test_every_primitive_has_a_row():
    primitives = {x for x in everything_defined() if isinstance(x, Primitive)}
    assert primitives == {check.fn for check in primitive_checks()}


def test_every_layer_runs_in_some_row():
    checks, ran = layer_checks(), set()

    def watch(layer, *args, **kwargs):
        ran.add(type(layer))
        return layer.forward(*args, **kwargs)

    token = watcher.set(watch)
    try:
        for check in checks:
            recorded(check)
    finally:
        watcher.reset(token)
    layers = {x for x in everything_defined() if isinstance(x, type) and issubclass(x, nn.Module)}
    assert {x for x in layers - ran if hasattr(x, "forward")} == set()
    names = {check.name for check in checks}
    no_layers = {"Module", "Parameter", "record_attention", "label_attention", "AttentionMap"}
    no_layers |= {"edit_attention", "knock_out", "tap", "edit_activations", "record_activations"}
    no_layers |= {"KVCache", "causal_mask", "add_lora", "merge_lora", "beam_search"}
    assert set(nn.__all__) - names == no_layers
    assert {f"reader {preset}" for preset in PRESETS} <= names


def test_building_the_table_leaves_the_random_stream_alone():
    state = random.generator.bit_generator.state
    layer_checks()
    assert random.generator.bit_generator.state == state


def test_a_wrong_primitive_fails_its_rows_with_a_diagnosis(monkeypatch, capsys):
    few = [check for check in layer_checks() if check.name in ("Linear", "GRU")]
    monkeypatch.setattr(command, "layer_checks", lambda: few)
    flipped = with_known_fault(elementwise.tanh, lambda gradient, *_: -gradient, 0)
    monkeypatch.setattr(elementwise.tanh, "forward", flipped)
    assert main(["gradcheck"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines if "WRONG" in line] == [
        ["tanh", "WRONG"],
        ["GRU", "WRONG"],
    ]
    assert "GRU plain: The backward of `tanh` is wrong." in lines


@pytest.mark.slow
def test_the_whole_table_passes(capsys):
    assert main(["gradcheck"]) == 0
    table = capsys.readouterr().out
    assert table.count(" ok ") > len(primitive_checks()) + len(layer_checks()) + len(PRESETS)
    assert "not used" not in table
