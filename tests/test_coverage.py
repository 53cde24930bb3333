"""A primitive or a layer without a gradient check fails the suite."""

import importlib
from pathlib import Path

import pytest

import minirc
from minirc import nn
from minirc.autograd import Primitive
from tests.support.checking import checks

TESTS = Path(__file__).parent


def defined_in(root, *folders, containing):
    for folder in folders:
        for path in sorted((root / folder).rglob("*.py")):
            if containing in path.read_text(encoding="utf-8"):
                name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
                yield from vars(importlib.import_module(name.removesuffix(".__init__"))).values()


def test_every_primitive_and_layer_has_a_gradient_check():
    package = Path(minirc.__file__).parent
    found = defined_in(package, "autograd", "fused", "nn", "reader", containing="primitive")
    primitives = {x for x in found if isinstance(x, Primitive)}
    layers = {x for x in vars(nn).values() if isinstance(x, type) and issubclass(x, nn.Module)}
    tests = defined_in(TESTS, "autograd", "fused", "nn", containing="checks(")
    checked = {subject for test in tests for subject in getattr(test, "checked", ())}

    assert len(primitives) > 20
    assert (primitives | layers) - checked == {nn.Module}


@pytest.mark.parametrize("subject", [nn.Linear, minirc.autograd.elementwise.tanh])
def test_a_mark_on_a_test_that_checks_nothing_fails(subject):
    with pytest.raises(AssertionError, match="not checked"):
        checks(subject)(lambda: nn.Linear(1, 1)(minirc.Tensor([1.0])).tanh().backward())()
