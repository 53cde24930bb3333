import numpy as np
import pytest

from minirc.pages.markup import direction, visible
from minirc.pages.view import pack, thumbnail
from tests.support.labs import unpacked


@pytest.mark.parametrize(("width", "steps"), [(50, 32767), (3000, 127)])
def test_a_packed_value_is_within_half_a_step_of_its_rows_scale(width, steps):
    values = np.random.default_rng(0).normal(size=(4, width)) * [[1], [1e-9], [0], [1e-44]]
    error = np.abs(unpacked(pack(values.astype(np.float32)), 4, width) - values)
    assert (error <= 0.51 * np.abs(values).max(axis=1, keepdims=True) / steps + 1e-39).all()


def test_a_small_picture_keeps_a_thin_line_at_full_strength():
    assert thumbnail(np.eye(320)) == thumbnail(np.eye(32))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("مرحبا is how they say hello", "ltr"), ("NASA هي وكالة الفضاء", "rtl"), ("1802", "ltr")],
)
def test_a_text_runs_the_way_of_most_of_its_letters(text, expected):
    assert direction(text) == expected


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        (" a\n", "␣a↵"),
        ("\u200d", "U+200D"),
        ("\ufe0f", "U+FE0F"),
        ("a\u202e", "aU+202E"),
        ("👩\u200d👧", "👩\u200d👧"),
    ],
)
def test_every_token_can_be_seen(token, expected):
    assert visible(token) == expected
