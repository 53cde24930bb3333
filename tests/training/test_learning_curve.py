from itertools import pairwise

import pytest

from minirc.training.learning_curve import learning_curve


@pytest.mark.parametrize("steps", [2, 50, 3350, 17_652, 22_603, 175_000, 2_000_000])
def test_steps_are_labelled_with_whole_numbers_that_stand_apart(steps):
    history = [{"step": step, "loss": 3, "f1": 60, "exact_match": 50} for step in (1, steps)]
    figure = learning_curve(history)
    figure.draw_without_rendering()
    for axes in figure.axes:
        assert all(tick == int(tick) for tick in axes.get_xticks())
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert all(right.x0 - left.x1 > 3 for left, right in pairwise(boxes))
