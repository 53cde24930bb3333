"""The page of `minirc walkthrough --html`."""

import pytest

from minirc.cli import main

pytestmark = pytest.mark.slow

ON_SHOW = "$$('.screen').filter((e) => e.checkVisibility()).map((e) => e.id)"


@pytest.fixture
def address(tmp_path):
    assert main(["walkthrough", "--html", str(tmp_path / "page.html")]) == 0
    return (tmp_path / "page.html").as_uri()


def test_each_step_fills_one_screen_of_a_projector_in_large_type(tab, address):
    screens = tab.open(address).each(".screen", "e.id")
    assert len(screens) == 26
    for screen in screens:
        assert tab.settle().js(ON_SHOW) == [screen]
        assert tab.js("document.documentElement.scrollHeight") == 720, screen
        assert not any(tab.each(":target .scroller", "e.scrollWidth > e.clientWidth")), screen
        sizes = tab.each(":target :is(td, p)", "parseFloat(getComputedStyle(e).fontSize)")
        assert all(size >= 20 for size in sizes), screen
        tab.press("ArrowRight")


def test_a_step_has_an_address_and_links_and_keys_turn_the_page(tab, address):
    assert tab.open(f"{address}#3.2").settle().js(ON_SHOW) == ["3.2"]
    tab.click(":target [rel=next]")
    assert tab.settle().js("location.hash") == "#3.3"
    tab.press("PageUp", "ArrowLeft")
    tab.reload()
    assert tab.settle().js(ON_SHOW) == ["3.1"]
    tab.back()
    assert tab.settle().js(ON_SHOW) == ["3.2"]


def test_matrices_that_do_not_fit_together_take_turns(tab, address):
    tab.open(f"{address}#1.2").settle().press("Tab", "Tab", "Enter")
    assert tab.each(":target figure", "e.checkVisibility()") == [False, True, False]


def test_on_a_phone_a_matrix_scrolls_under_its_words(tab, address):
    tab.resize(390, 844)
    before = tab.open(f"{address}#1.1").settle().box(":target th[scope=row]")
    assert (
        tab.js("($(':target .scroller').scrollLeft = 300, $(':target .scroller').scrollLeft)")
        == 300
    )
    assert tab.box(":target th[scope=row]")["x"] == pytest.approx(before["x"], abs=1)
    assert tab.js("document.documentElement.scrollWidth") <= 390
