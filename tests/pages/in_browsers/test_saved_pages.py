"""The pages of `minirc ask --html` and `minirc lm generate --html`, and the view in a notebook."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from minirc import nn
from minirc.reader import Reader
from minirc.viz import text_page
from minirc.viz.answer_page import save_page
from tests.support.labs import PASSAGE, QUESTION, reader_with_every_kind_of_map, tiny_lm
from tests.support.readers import tiny_reader

pytestmark = pytest.mark.slow

WORDS = ".panel:first-child .words .word"
CHOSEN = ".tile[aria-checked=true]"
LONG = " ".join(f"w{k}" for k in range(90))
BOX = ".getBoundingClientRect()"
FAMILY = "👨\u200d👩\u200d👧\u200d👦"


@pytest.fixture
def show(tab, tmp_path):
    def opened(explanation, address=""):
        save_page(explanation, tmp_path / "page.html")
        return tab.open((tmp_path / "page.html").as_uri() + address).settle()

    return opened


@pytest.fixture
def why():
    return reader_with_every_kind_of_map().explain(PASSAGE, QUESTION)


def assert_shaded(tab, places, values, panel=1):
    """The words at `places` are as blue or as red as `values`, and the others are blank."""
    words = f".panel:nth-child({panel}) .words .word"
    colours = tab.each(words, "getComputedStyle(e).backgroundColor")
    red, _, blue, alpha = np.array([[*re.findall(r"[\d.]+", c), 1][:4] for c in colours], float).T
    expected = np.zeros(len(colours))
    expected[places] = values / (np.abs(values).max() or 1)
    np.testing.assert_allclose(np.sign(blue - red) * alpha, expected, atol=0.012)


def point_at_cell(tab, shape, row, column):
    tab.js("$('.matrix image').scrollIntoView({block: 'center'})")
    box = tab.box(".matrix image")
    x, y = (column + 0.5) / shape[1] * box["width"], (row + 0.5) / shape[0] * box["height"]
    tab.move(box["x"] + x, box["y"] + y)
    return box["x"] + x, box["y"] + y


def test_it_shows_the_model_the_answer_its_distributions_and_its_rivals(show, why):
    tab = show(why)
    assert tab.text("#model") == f"Model: {why.model}"
    assert tab.text("#context mark") == why.answer.text
    assert tab.texts("#next-best bdi") == [rival.text for rival in why.next_best]
    for name, p in (("#starts", why.p_start), ("#ends", why.p_end)):
        np.testing.assert_allclose(tab.each(f"{name} rect", "e.getBBox().height"), p, atol=6e-4)
        assert tab.text(f"{name} bdi") == why.tokens.words[p.argmax()]
    pairs = [word for *pair, _ in why.most_attended() for word in pair]
    assert tab.texts("#most-attended div > span > *") == pairs
    assert tab.text("#key dd") == "The answer."
    assert "context" not in tab.js("document.body.innerText").lower()
    assert not tab.visible("#notice")


def test_a_negative_weight_is_red_in_the_grid_and_in_its_row(tab, tmp_path):
    lm = tiny_lm()
    with nn.edit_attention(lm.model, {"blocks.0.attention.weights": lambda w: -w / 100}):
        text_page.save_page(lm, "ab", "c", page := tmp_path / "page.html")
    tab.open(f"{page.as_uri()}#map=blocks.0.attention.weights.0&word=0").settle()
    red, _, blue, _ = tab.js("[...$('canvas').getContext('2d').getImageData(0, 0, 1, 1).data]")
    assert red > blue
    assert tab.text(".cell") == "a → a: -0.01000"
    assert "Red is negative" in tab.text(".scale")


def test_it_follows_the_systems_theme_unless_the_site_has_set_one(show, why):
    tab = show(why)
    for theme in (None, "dark", "light"):
        if theme:
            tab.js(f"document.documentElement.dataset.theme = '{theme}'")
        ground, ink = (
            int(re.search(r"\d+", tab.js(f"getComputedStyle(document.body).{name}"))[0])
            for name in ("backgroundColor", "color")
        )
        assert (ink - ground if (theme or tab.theme) == "dark" else ground - ink) > 200


def test_pointing_at_a_word_shades_its_row_in_every_map_and_both_views(show, why):
    tab = show(why, "#gradient=true")
    assert tab.box(".panel")["y"] == tab.box(".panel", 1)["y"]
    assert len(tab.texts(".tile")) == len(why.maps) == 10
    for number, attention in enumerate(why.maps):
        layer = why.layers[attention.layer]
        tab.click(".tile", number)
        assert tab.settle().text("#map-title").startswith(layer.title)
        tab.hover(WORDS, why.words.places(layer.rows or layer.columns)[2])
        for panel, values in enumerate((attention.weights, attention.weight_times_gradient), 1):
            assert_shaded(tab, why.words.places(layer.columns), values[2 * bool(layer.rows)], panel)


def test_a_question_word_shades_those_that_attend_to_it_and_a_click_holds_it(show, why):
    tab, weights = show(why), why.main_map.weights
    tab.click(WORDS, 3)
    tab.settle().hover(WORDS, why.words.passage[7])
    assert_shaded(tab, why.words.question, weights[7])
    tab.hover("#map-title")
    assert_shaded(tab, why.words.passage, weights[:, 3])
    assert tab.text(".readout").startswith("hunt is attended to by")


@pytest.mark.parametrize(("name", "row"), [("context_to_question", 2), ("question_to_context", 0)])
def test_a_map_has_axes_and_reads_out_the_cell_under_the_pointer(show, why, name, row):
    attention = why.map(f"attention.{name}")
    tab = show(why, f"#map={attention.layer}")
    assert all(tab.texts(".panel:first-child .matrix .title"))
    labels = [
        text.removesuffix(" [UNK]") for text in tab.texts(".panel:first-child .matrix g text")
    ]
    assert labels == [*attention.rows, *attention.columns]
    for column in (2, 3):
        x, y = point_at_cell(tab, attention.weights.shape, row, column)
        link, value = tab.text(".tip").replace(" [UNK]", "").split(": ")
        assert link == f"{attention.rows[row]} → {attention.columns[column]}"
        assert float(value) == pytest.approx(attention.weights[row, column], abs=6e-4)
        tip = tab.box(".tip")
        assert tip["left"] < x < tip["right"]
        assert 0 < y - tip["bottom"] < 30


def test_at_twice_the_density_a_click_holds_the_cell_in_the_tooltip(new_tab, tmp_path):
    save_page(tiny_reader().explain(LONG, QUESTION), tmp_path / "page.html")
    tab = new_tab(density=2)
    tab.resize(1280, 720)
    tab.open((tmp_path / "page.html").as_uri()).settle()
    x, _ = point_at_cell(tab, (90, 5), 40, 2)
    box, pairs = tab.box(".matrix image"), []
    for row in range(40, 46):
        tab.move(x, np.ceil(2 * (box["y"] + row / 90 * box["height"])) / 2)  # the row's first pixel
        tip = tab.text(".tip")
        tab.tap()
        tab.move(1, 1)  # so that the readout goes back to the cell that is held
        pairs.append((tip, tab.settle().text(".cell")))
    tab.close()
    assert len(set(pairs)) > 1
    assert all(tip == held for tip, held in pairs)


def test_a_long_map_zooms_or_fills_the_window_and_keeps_its_words_in_sight(show):
    tab = show(tiny_reader().explain(LONG, QUESTION))
    assert "w89" not in tab.text(".matrix svg")
    for button in (1, 2):  # Zoom in, and Fill the window
        tab.click(".zoom button", button)
        within = "dialog" if button == 2 else ".panel"
        assert "w89" in tab.settle().text(f"{within} .matrix svg")
        tab.focus(f"{within} .matrix")
        tab.press(*["PageDown"] * 9)
        tab.hover(f"{within} .matrix")
        area = tab.settle().box(f"{within} .matrix")
        assert tab.js(f"$('{within} .matrix').scrollTop") > 0
        assert tab.box(f"{within} .matrix svg", 2)["top"] == pytest.approx(area["top"], abs=1)
        label = tab.js(f"$$('{within} svg g text').find((e) => /w88/.test(e.textContent)){BOX}")
        tab.move(area["x"] + area["width"] / 2, label["y"] + label["height"] / 2)
        assert tab.text(f"{within} .tip").startswith("w88")
    assert area["height"] > 600
    tab.press("Escape")
    tab.until("!$('dialog')")
    assert "w50" not in tab.settle().text(".matrix svg")


def test_a_map_of_few_words_has_room_for_its_axes_titles(show):
    tab = show(tiny_reader().explain("Foxes eat.", "Who?"))
    picture = tab.box(".matrix svg")
    for title in (tab.box(".matrix .title", number) for number in (0, 1)):
        assert picture["y"] - 2 <= title["y"]  # a text's box is a little taller than its letters
        assert title["y"] + title["height"] <= picture["y"] + picture["height"]


def test_after_back_the_head_that_is_marked_is_the_one_on_show(show, why, tmp_path):
    tab = show(why)
    tab.click(".tile", 3)
    name = tab.settle().text("#map-title")
    (tmp_path / "other.html").write_text("<p>Elsewhere", encoding="utf-8")
    tab.follow((tmp_path / "other.html").as_uri())
    tab.leave_back()
    tab.until("$('.tile')")
    assert tab.settle().each(CHOSEN, "e.title") == tab.texts("#map-title") == [name]
    assert name == "Encoder layer 0, question, head 1"


def test_the_keyboard_alone_reaches_the_heads_the_switch_the_words_and_the_cells(show, why):
    tab = show(why)

    def press(*keys):
        for key in keys:
            tab.press(key)
            tab.settle()

    press("Tab", "Home", "ArrowRight", "ArrowDown")
    assert tab.text("#map-title") == "Encoder layer 0, question, head 1"
    press("ArrowUp", "Tab", "Space", "Tab", "Home", "ArrowRight")
    attention = why.maps[1]
    assert_shaded(tab, why.words.passage, attention.weight_times_gradient[1], panel=2)
    press("Tab", "Tab")  # past the buttons that zoom
    press("Tab", "Home", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight")
    assert tab.text(".cell") == f"at → night: {attention.weights[2, 3]:.3f}"


def test_markup_dollars_and_other_scripts_stay_text(show):
    context = '</script><b id="x">$5 or ${maps} $$ &amp; <!-- 北京 مرحبا नमस्ते 😀\n</title></svg>'
    question = "</title><i>Is $question 哪里?"
    tab = show(why := tiny_reader().explain(context, question))
    assert tab.text("#context") == context
    assert tab.text("h1") == tab.js("document.title") == question
    assert tab.texts(WORDS) == why.words.all
    assert not tab.texts("#x, h1 i")


def test_words_look_as_the_model_received_them(show):
    why = tiny_reader().explain(f"مرحبا Owls hunt at night {FAMILY} in 北", "When?")
    why.main_map.weights[1] = 0
    tab = show(why)
    assert tab.texts(f"{WORDS}.unknown") == ["مرحبا", FAMILY, "北"]
    assert "UNK" in tab.each(f"{WORDS}.unknown", "getComputedStyle(e, '::after').content")[0]
    assert re.search(r"received \[UNK\] instead: 9 of these 16.* as 7 tokens", tab.text("#key"))
    assert set(tab.each("#context, .words", "getComputedStyle(e).direction")) == {"ltr"}
    assert tab.box(WORDS, 2)["x"] < tab.box(WORDS, 3)["x"]
    assert tab.texts("#most-attended small")[1] == "–"


@pytest.mark.parametrize("context", ["Rain", PASSAGE * 3 + "o" * 300], ids=["one word", "windows"])
def test_a_phone_shows_all_of_it_without_scrolling_sideways(show, tab, context):
    why = tiny_reader("transformer", max_context=20, max_answer=2).explain(context, "Who?")
    tab.resize(390, 844)
    show(why).click("#show-effect")
    assert tab.settle().js("document.documentElement.scrollWidth") <= 390
    assert tab.text("#notice") == why.notice
    assert min(tab.each(".tile", "Math.min(e.offsetWidth, e.offsetHeight)")) >= 44
    assert 0 < tab.box(".panel", 1)["y"] - tab.box("#show-effect")["y"] < 150
    assert tab.box(".matrix image", 1)["right"] <= 390
    assert not any(tab.each(".readout li, .cell", "e.scrollWidth > e.clientWidth"))


def test_a_map_is_saved_as_svg_with_its_words_and_as_png(show, why):
    tab = show(why)
    svg = ElementTree.fromstring(tab.download("[value=svg]"))
    texts = [node.text.removesuffix(" [UNK]") for node in svg.iterfind(".//{*}text")]
    assert texts[:2] == ["Passage to question: weight", f"Model: {why.model}"]
    assert texts[5:] == [*why.main_map.rows, *why.main_map.columns]
    weights, shades = why.main_map.weights, np.zeros_like(why.main_map.weights)
    for path in svg.iterfind(".//{*}path"):
        for column, row in re.findall(r"M(\d+) (\d+)", path.get("d")):
            shades[int(row), int(column)] = path.get("fill-opacity")
    np.testing.assert_allclose(shades, np.sqrt(weights / weights.max()), atol=0.006)

    png = np.array(Image.open(io.BytesIO(tab.download("[value=png]"))), int)
    assert png.shape[:2] == (2 * float(svg.get("height")), 2 * float(svg.get("width")))
    assert (png[..., 2] - png[..., 0] > 50).mean() > 0.1  # blue


def test_a_language_models_page_shades_only_earlier_tokens(tab, tmp_path):
    text_page.save_page(
        tiny_lm(), "ab c", "\nab", tmp_path / "page.html", edits=["Knock out <1.0>"]
    )
    tab.open((tmp_path / "page.html").as_uri()).settle().hover(WORDS, 3)
    assert tab.texts(WORDS) == list("ab␣c↵ab")
    assert tab.texts(f"{WORDS}.answer") == list("↵ab")
    assert tab.each(WORDS, "Boolean(e.style.background)") == [True] * 4 + [False] * 3
    assert tab.texts(".edited li") == ["Knock out <1.0>"]


def test_in_a_notebook_the_view_works_inside_its_frame(tab, why, tmp_path):
    """A frame in a sandbox cannot be looked into, so it is given a script that reports on it."""
    report = """<script>setInterval(() => { document.querySelector('.tile')?.click();
        parent.postMessage(document.querySelector('#map-title').textContent, '*') }, 50)</script>"""
    cell = why._repr_html_().replace("&lt;/body&gt;", report)
    page = f"<meta charset=utf-8><script>onmessage = (e) => document.title = e.data</script>{cell}"
    (tmp_path / "notebook.html").write_text(page, encoding="utf-8")
    tab.open((tmp_path / "notebook.html").as_uri())
    tab.until("document.title === 'Encoder layer 0, passage, head 0'")
    assert tab.text("mark") == why.answer.text


@pytest.fixture(scope="module")
def distilbert():
    pytest.importorskip("huggingface_hub")
    reader = Reader.load("distilbert/distilbert-base-cased-distilled-squad")
    return reader.explain("Quillon's owls hunt at night. " * 50, QUESTION)


@pytest.mark.hub
def test_distilberts_72_heads_fit_one_page_with_a_key_to_its_tokens(show, distilbert, tmp_path):
    tab = show(distilbert, "#map=encoder.layers.5.attention.weights.11")
    assert (len(tab.texts(WORDS)), len(tab.texts(".tile"))) == (384, 72)
    assert (tmp_path / "page.html").stat().st_size < 12e6
    assert {"[CLS]", "[SEP]", "##"} <= set(tab.texts("#key dt"))
    tab.hover(WORDS, 300)
    assert_shaded(tab, range(384), distilbert.maps[71].weights[300])
    cells, line = (
        tab.box(".matrix image"),
        tab.js("$('.divider').getBBox().x + $('.matrix svg').getBoundingClientRect().x"),
    )
    assert (line - cells["x"]) / cells["width"] * 384 == pytest.approx(
        distilbert.words.passage.start, abs=0.1
    )
