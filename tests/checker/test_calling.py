"""The ways in which people call gradcheck, and what a passing check reports."""

import math

import numpy as np
import pytest

import minirc
from minirc import GradcheckError, Tensor, gradcheck

A, B = np.random.default_rng(0).normal(size=(2, 3, 4))


def test_a_tuple_is_all_the_inputs_unless_the_function_takes_it_whole():
    a, b = Tensor(A), Tensor(B)
    assert gradcheck(lambda a, b: a * b, (a, b)).inputs == ("a", "b")
    assert gradcheck(lambda a, b: a * b, (A, B)).inputs == ("a", "b")
    assert gradcheck(lambda x: x.exp(), (a,)).inputs == ("x",)
    assert gradcheck(minirc.stack, (a, b)).inputs == ("xs[0]", "xs[1]")


def test_pytorchs_tolerances_are_refused_and_a_functions_own_keywords_are_passed_on():
    with pytest.raises(TypeError, match="gradcheck takes no eps"):
        gradcheck(minirc.tanh, A, eps=1e-6)
    gradcheck(lambda x, eps, order: (x * x + eps) ** order, A, eps=1e-6, order=0.5)


def test_a_float_is_checked_if_it_can_be_and_is_a_setting_if_not():
    assert gradcheck(lambda x, scale: x * scale, A, 0.5).inputs == ("x", "scale")
    assert gradcheck(lambda x, d: x / math.sqrt(d), A, 4.0).inputs == ("x",)
    assert gradcheck(lambda x, p: minirc.nn.Dropout(p)(x), A, 0.5).inputs == ("x", "p")
    assert gradcheck(lambda x, d: x / np.sqrt(d), A, 4.0).inputs == ("x",)
    with pytest.raises(GradcheckError, match="cut graph"):
        gradcheck(lambda x, scale: x * x.data * scale, A, 0.5)


def test_a_passing_check_says_when_it_proves_little():
    layer = minirc.nn.LoRA(minirc.nn.Linear(4, 5), rank=2)
    report = gradcheck(layer, A)
    assert report.flat == ("down",)
    assert "proves little for down" in str(report)
    layer.up.data += 1
    assert gradcheck(layer, A).flat == ()
    assert gradcheck(minirc.relu, -abs(A)).flat == ("x",)
    assert gradcheck(minirc.relu, np.zeros(3)).flat == ()
