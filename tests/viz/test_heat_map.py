from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import minirc
from minirc import Tensor
from minirc.viz.figures import render, save_figure
from minirc.viz.heat_map import heat_map


def test_words_are_drawn_as_they_are_written():
    words = ["$x^$", "$5 or $6", "<b>", "中", "\\frac{"]
    figure = heat_map(np.eye(5), words, words, title="$a_$")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        drawn = ElementTree.fromstring(render(figure, "svg"))
    assert {*words, "$a_$"} <= {node.text for node in drawn.iterfind(".//{*}text")}


def test_a_long_passage_keeps_the_picture_in_bounds():
    figure = heat_map(np.ones((2, 5000)), ["a", "b"], ["word"] * 5000)
    assert figure.get_figwidth() < 30


def test_wrong_labels_and_unknown_formats_are_refused(tmp_path):
    with pytest.raises(minirc.ShapeError, match="rows=1, columns=2"):
        heat_map(np.eye(2), ["a"], ["a", "b"])
    with pytest.raises(minirc.InputError, match=r"\.png"):
        save_figure(heat_map(np.eye(1), ["a"], ["a"]), tmp_path / "map.docx")


def test_a_tensor_or_a_list_is_drawn_as_its_array_is():
    for values in ([[0.2, 0.8]], Tensor([[0.2, 0.8]], requires_grad=True)):
        np.testing.assert_allclose(
            heat_map(values, "a", "bc").axes[0].images[0].get_array(), [[0.2, 0.8]]
        )
