from collections import Counter

from minirc.squad.statistics import Distribution, Statistics
from minirc.viz.figures import render
from minirc.viz.statistics import plot_characters, plot_distributions


def test_an_outlier_joins_the_last_bar_and_is_named():
    distribution = Distribution("answer length", "tokens", 20, Counter({1: 150, 20: 49, 900: 1}))
    (axes,) = plot_distributions([distribution]).axes
    bars = {bar.get_center()[0]: bar.get_height() for bar in axes.patches if bar.get_height()}
    assert bars == {1: 150, 20: 49, 26: 1}
    assert "up to 900" in axes.get_xlabel()
    assert "limit 20 keeps 99.50%" in axes.get_title()


def test_every_character_gets_a_label_that_can_be_read():
    figure = plot_characters(Statistics([], [("$", 5), ("ж", 3), ("中", 1), ("\x07", 1)]))
    (axes,) = figure.axes
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert labels == [r"\$", "ж", "U+4E2D", "U+0007"]
    assert [bar.get_height() for bar in axes.patches] == [50, 30, 10, 10]
    assert render(figure).startswith(b"\x89PNG")
