"""The page of `minirc walkthrough --html`."""

import pytest

from minirc.cli import main

pytestmark = pytest.mark.slow

ON_SHOW = "$$('.screen').filter((e) => e.checkVisibility()).map((e) => e.id)"


SCREEN = ".screen:is(:target, :has(:target))"
# How many of a cell's corners are in sight.
CORNERS = """{
  const { left, right, top, bottom } = e.getBoundingClientRect();
  const corners = [left + 2, right - 2].flatMap((x) => [top + 2, bottom - 2].map((y) => [x, y]));
  return corners.filter(([x, y]) => document.elementFromPoint(x, y) === e).length;
}"""


def written(folder, *flags):
    assert main(["walkthrough", "--html", str(folder / "page.html"), *flags]) == 0
    return (folder / "page.html").as_uri()


@pytest.fixture
def address(tmp_path):
    return written(tmp_path)


def test_each_step_fills_one_screen_of_a_projector_in_large_type(tab, address):
    screens, figures = tab.open(address).each(".screen", "e.id"), tab.each("figure", "e.id")
    assert len(screens) == 26
    seen = []
    while screens[-1] not in seen:
        [screen] = tab.settle().js(ON_SHOW)
        seen += [screen, *tab.each(f"{SCREEN} figure:not(.away)", "e.id")]
        assert tab.js("document.documentElement.scrollHeight") == 720, screen
        assert not any(tab.each(f"{SCREEN} .scroller", "e.scrollWidth > e.clientWidth")), screen
        sizes = tab.each(f"{SCREEN} :is(td, p)", "parseFloat(getComputedStyle(e).fontSize)")
        assert all(size >= 20 for size in sizes), screen
        assert len(seen) < 200
        tab.press("PageDown")
    assert set(seen) == {*screens, *figures}  # a clicker reaches every matrix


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
    assert tab.settle().js("location.hash") == "#1.2/K"
    tab.reload()
    assert tab.settle().each(f"{SCREEN} figure", "e.checkVisibility()") == [False, True, False]


def test_space_and_the_arrows_turn_the_page_after_a_click_on_a_table(tab, tmp_path):
    tab.open(written(tmp_path) + "#1.3").settle()
    for key, screen in [("Space", "1.4"), ("ArrowRight", "1.5"), ("PageUp", "1.4")]:
        tab.click(":target .worked")
        tab.press(key)
        assert tab.settle().js(ON_SHOW) == [screen]


@pytest.mark.parametrize(("step", "after"), [("1.3", "1.4"), ("4.5", "4.6")])
def test_a_clicker_shows_every_cell_of_a_matrix_larger_than_the_screen(tab, tmp_path, step, after):
    tab.open(written(tmp_path, "--sentence", "word " * 19) + f"#{step}").settle()
    views = []
    while tab.settle().js(ON_SHOW) == [step] and len(views) < 20:
        views.append(tab.each(f"{SCREEN} td", CORNERS))
        tab.press("PageDown")
    assert 0 in views[0]
    assert all(4 in cell for cell in zip(*views, strict=True))
    assert tab.js(ON_SHOW) == [after]


@pytest.mark.parametrize(("words", "size"), [(19, (1280, 720)), (11, (390, 844))])
def test_no_cell_is_ever_partly_covered(tab, tmp_path, words, size):
    tab.resize(*size)
    sentence = " ".join(f"word{k}" for k in range(words))
    tab.open(written(tmp_path, "--sentence", sentence) + "#1.3").settle()
    assert tab.each(":target .worked", CORNERS) == [4]
    for scroll in ("0, 0", "-23, 11", "-9999, -9999", "9999, 9999"):
        tab.js(f"$(':target .scroller').scrollBy({scroll})")
        assert set(tab.settle().each(":target td", CORNERS)) == {0, 4}, scroll


def test_each_calculation_has_a_paragraph_of_its_own(tab, address):
    first, second = tab.open(f"{address}#4.3").settle().texts(":target .by-hand")
    assert "dS[" not in first
    assert second.strip().startswith("dS[")


def test_on_a_phone_a_matrix_scrolls_under_its_words(tab, address):
    tab.resize(390, 844)
    before = tab.open(f"{address}#1.1").settle().box(":target th[scope=row]")
    assert (
        tab.js("($(':target .scroller').scrollLeft = 300, $(':target .scroller').scrollLeft)")
        == 300
    )
    assert tab.box(":target th[scope=row]")["x"] == pytest.approx(before["x"], abs=1)
    assert tab.js("document.documentElement.scrollWidth") <= 390
