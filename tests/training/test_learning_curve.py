from itertools import pairwise

import pytest

from minirc.reader.trainer import ReaderTrainer
from minirc.training.learning_curve import learning_curve


def test_the_curves_are_the_losses_of_all_rows_and_the_scores_of_the_scored_ones():
    history = [
        {"step": 50, "seconds": 1, "loss": 7.5},
        {"step": 100, "seconds": 2, "loss": 4.0, "f1": 30.0, "exact_match": 20.0},
        {"step": 120, "seconds": 3, "loss": 3.5, "f1": 100.0, "exact_match": 25.0},
    ]
    losses, scores = learning_curve(history, ReaderTrainer.goal).axes
    assert [line.get_xydata().tolist() for line in losses.lines] == [
        [[50, 7.5], [100, 4.0], [120, 3.5]]
    ]
    assert {line.get_label(): line.get_xydata().tolist() for line in scores.lines} == {
        "F1": [[100, 30], [120, 100]],
        "exact match": [[100, 20], [120, 25]],
    }
    for axes in (losses, scores):
        assert all(axes.viewLim.contains(*xy) for line in axes.lines for xy in line.get_xydata())


@pytest.mark.parametrize("steps", [2, 50, 3350, 17_652, 22_603, 175_000, 2_000_000])
def test_steps_are_labelled_with_whole_numbers_that_stand_apart(steps):
    history = [{"step": step, "loss": 3, "f1": 60, "exact_match": 50} for step in (1, steps)]
    figure = learning_curve(history, ReaderTrainer.goal)
    figure.draw_without_rendering()
    for axes in figure.axes:
        assert all(tick == int(tick) for tick in axes.get_xticks())
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert all(right.x0 - left.x1 > 3 for left, right in pairwise(boxes))
