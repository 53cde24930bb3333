"""The computation graph and the error plot, as pictures."""

import itertools

import numpy as np
import pytest

import minirc
from minirc import Tensor, nn
from minirc.viz.figures import render
from minirc.viz.graph import draw_graph
from minirc.viz.layout import lay_out
from minirc.viz.step_size import error_against_step


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def example(device="cpu"):
    x = Tensor(Tensor(2.0).to(device).data, requires_grad=True, name="x")
    h = 3 * x
    h.name = "h"
    return x, h * h + h


def test_names_shapes_and_gradients_are_drawn_and_nothing_changes(device):
    x, loss = example(device)
    shown = "|".join(texts(draw_graph(loss)))
    assert "x|shape ()|value 2|grad 39" in shown
    assert "h = multiply|shape ()|value 6|grad 13" in shown
    assert "constant|shape ()|value 3|" in shown
    assert x.grad is None
    loss.backward()
    assert x.grad == 39


def test_parameters_go_by_their_paths_and_a_notebook_gets_a_png():
    model = nn.FeedForward(2)
    figure = draw_graph(model(Tensor(np.ones((3, 2)), name="$中^$")), model)
    assert {"expand.weight", "shape (2, 8)", "value all 1", r"\$中^\$"} <= set(texts(figure))
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_long_graph_is_cut_short_and_says_so():
    y = Tensor(1.0, requires_grad=True)
    for _ in range(3000):
        y = y.tanh()
    shown = texts(draw_graph(y, max_tensors=5))
    assert shown.count("tanh") == 5
    assert "left out" in shown[-1]
    with pytest.raises(minirc.InputError, match="max_tensors"):
        draw_graph(y, max_tensors=0)


def test_a_tensor_with_no_graph_or_a_stale_one_says_why(caplog):
    assert "No graph" in texts(draw_graph(Tensor(np.ones((0, 2)))))[-1]
    x, loss = example()
    loss.backward(retain_graph=True)
    x.data -= 1
    assert {"grad 39"} <= set(shown := texts(draw_graph(loss)))
    assert "has changed" in shown[-1]
    _, loss = example()
    loss.backward()
    assert "retain_graph=True" in texts(draw_graph(loss))[-1]
    assert "retain_graph=True" in caplog.text


def test_arrows_run_downwards_and_boxes_do_not_touch():
    inputs = {"a": "bcf", "b": "def", "c": "df", "d": "f", "e": "", "f": ""}
    places, arrows = lay_out(inputs)
    assert len(arrows) == 9
    for path in arrows:
        assert all(upper[1] == lower[1] + 1 for lower, upper in itertools.pairwise(path))
        for bend, (x, row) in itertools.product(path[1:-1], places.values()):
            assert bend[1] != row or abs(bend[0] - x) > 0.5
    for (x, row), (other_x, other_row) in itertools.combinations(places.values(), 2):
        assert row != other_row or abs(x - other_x) > 0.999


def test_a_right_gradient_gives_a_v_and_a_wrong_one_a_floor():
    @minirc.primitive
    def f(a, b, c):
        return np.sin(a) * b + c - c, lambda g: (g * np.cos(a) * b, 1.01 * g * np.sin(a), 0 * g)

    figure = error_against_step(f, *np.random.default_rng(0).normal(size=(3, 4)))
    curves = {line.get_label().strip(): line.get_ydata() for line in figure.axes[0].lines}
    assert list(curves) == ["b", "a", "tolerance"]
    assert curves["a"].min() < 1e-9 < 1e-5 < min(curves["a"][0], curves["a"][-1])
    np.testing.assert_allclose(curves["b"][8:], 0.01 / 1.01, rtol=1e-3)
    assert render(figure).startswith(b"\x89PNG")
