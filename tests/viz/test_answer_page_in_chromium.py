"""The page in a real browser, which opens only the file that the test wrote."""

import os
import re
import shutil

import numpy as np
import pytest

from minirc.reader import Reader
from minirc.viz.answer_page import save_page
from tests.support.readers import tiny_reader

pytestmark = pytest.mark.slow

CONTEXT = "Owls hunt at night, and sleep by day in old trees. The mill cost 1,000 crowns. " * 3
QUESTION = "When do owls hunt?"
ASKED = 5  # words
SHADES = "words => words.map(word => getComputedStyle(word).backgroundColor)"


@pytest.fixture(scope="module")
def browser():
    api, chromium = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium,
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )


@pytest.fixture
def show(browser, tmp_path):
    """Open an explanation's page. Any error, and any request but for the page, fails the test."""
    page, path, events = browser.new_page(), tmp_path / "page.html", []
    for kind in ("pageerror", "console", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: events.append(request.url))

    def opened(explanation):
        save_page(explanation, path)
        page.goto(path.as_uri())
        return settled(page)

    yield opened
    page.close()
    assert events == [path.as_uri()]


@pytest.fixture
def explanation():
    reader = tiny_reader("transformer", attention="bidaf+self", output="pointer")
    return reader.explain(CONTEXT, QUESTION)


def settled(page):
    page.wait_for_selector("#attention[aria-busy=false]")
    return page


def words(page, panel=0):
    return page.locator(".panel").nth(panel).locator(".words span")


def choose(page, number):
    page.locator("#picker label").nth(number).click()
    settled(page)


def assert_shaded(page, places, values, panel=0):
    """The words at `places` are as blue or as red as `values`, and the others are blank."""
    colours = words(page, panel).evaluate_all(SHADES)
    red, _, blue, alpha = np.array([[*re.findall(r"[\d.]+", c), 1][:4] for c in colours], float).T
    expected = np.zeros(len(colours))
    expected[places] = values / (np.abs(values).max() or 1)
    np.testing.assert_allclose(np.sign(blue - red) * alpha, expected, atol=0.012)


def test_the_answer_its_distributions_and_its_rivals_are_shown(show, explanation):
    page = show(explanation)
    assert page.inner_text("#context mark") == explanation.answer.text
    rivals = [rival.text for rival in explanation.next_best]
    assert page.locator("#next-best bdi").all_text_contents() == rivals
    for name, p in (("#starts", explanation.p_start), ("#ends", explanation.p_end)):
        bars = page.locator(f"{name} rect").evaluate_all("all => all.map(r => r.getBBox().height)")
        np.testing.assert_allclose(bars, p, atol=6e-4)
        assert page.text_content(f"{name} bdi") == explanation.tokens.words[p.argmax()]
    pairs = page.locator("#most-attended span > *").all_text_contents()
    assert pairs == [word for *pair, _ in explanation.most_attended() for word in pair]
    assert not page.is_visible("#notice")


def test_pointing_at_a_word_shades_its_row_in_every_map_and_both_views(show, explanation):
    page, place_of = show(explanation), explanation.words.places
    assert not words(page, 1).first.is_visible()
    page.get_by_role("switch").check()
    weight, effect = (words(page, panel).first.bounding_box() for panel in (0, 1))
    assert weight["y"] == effect["y"]
    assert page.get_by_role("radio").count() == len(explanation.maps) == 14

    for number, attention in enumerate(explanation.maps):
        layer = explanation.layers[attention.layer]
        choose(page, number)
        assert page.inner_text("#map-title").startswith(layer.title)
        words(page).nth(place_of(layer.rows or layer.columns)[2]).hover()
        for panel, values in enumerate((attention.weights, attention.weight_times_gradient)):
            assert_shaded(page, place_of(layer.columns), values[2 if layer.rows else 0], panel)


def test_a_question_word_shades_those_that_attend_to_it_and_a_click_holds_it(show, explanation):
    page, weights = show(explanation), explanation.main_map.weights
    words(page).nth(3).click()
    words(page).nth(ASKED + 7).hover()
    assert_shaded(page, explanation.words.question, weights[7])
    page.hover("h1")
    assert_shaded(page, explanation.words.passage, weights[:, 3])
    assert page.inner_text(".readout").startswith("hunt is attended to by")


def test_the_keyboard_alone_reaches_the_maps_the_switch_and_the_words(show, explanation):
    page = show(explanation)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            settled(page)

    press("Tab", "ArrowDown", "ArrowDown", "Tab", "Space", "Tab", "Home", "ArrowRight")
    assert page.inner_text("#map-title") == "Self-attention"
    attention, passage = (
        explanation.map("self_attention.context_to_context"),
        explanation.words.passage,
    )
    assert words(page, 1).first.is_visible()
    assert_shaded(page, passage, attention.weight_times_gradient[1], panel=1)
    assert page.inner_text(".readout").startswith("hunt attends to")

    above = page.locator(":focus").bounding_box()
    press("ArrowDown")
    below = page.locator(":focus").bounding_box()
    assert 1 < (below["y"] - above["y"]) / above["height"] < 2
    press("End", "ArrowLeft")
    assert_shaded(page, passage, attention.weight_times_gradient[-2], panel=1)


def test_markup_dollars_and_other_scripts_stay_text(show):
    context = '</script><b id="x">$5 or ${maps} $$ &amp; <!-- 北京 مرحبا नमस्ते 😀\n</title></svg>'
    question = "</title><i>Is $question 哪里?"
    explanation = tiny_reader().explain(context, question)
    page = show(explanation)
    assert page.text_content("#context") == context
    assert page.text_content("h1") == page.title() == question
    assert words(page).all_text_contents() == explanation.words.all
    assert page.locator("#x, h1 i").count() == 0


@pytest.mark.parametrize("context", ["Rain", CONTEXT + "o" * 300], ids=["one word", "windows"])
def test_a_narrow_window_needs_no_sideways_scrolling(show, context):
    explanation = tiny_reader("transformer", max_context=20, max_answer=2).explain(context, "Who?")
    page = show(explanation)
    page.set_viewport_size({"width": 340, "height": 700})
    page.get_by_role("switch").check()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.text_content("#notice") == explanation.notice
    first, last = explanation.span
    marked = page.locator(".panel").first.locator(".answer").all_text_contents()
    assert marked == explanation.tokens.words[first : last + 1]


@pytest.mark.hub
def test_distilberts_72_heads_fit_one_page(show, tmp_path):
    pytest.importorskip("huggingface_hub")
    reader = Reader.load("distilbert/distilbert-base-cased-distilled-squad")
    explanation = reader.explain(CONTEXT * 7, QUESTION)
    page = show(explanation)
    assert (words(page).count(), page.get_by_role("radio").count()) == (384, 72)
    assert (tmp_path / "page.html").stat().st_size < 12e6
    choose(page, 71)
    words(page).nth(300).hover()
    assert_shaded(page, range(384), explanation.maps[71].weights[300])
    asked = [word for _, word, _ in explanation.most_attended(explanation.maps[71])]
    assert page.locator("#most-attended small").all_text_contents() == asked
