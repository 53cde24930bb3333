"""The lab's page, on a server that each test starts for itself."""

import json
import re
import threading
from types import SimpleNamespace
from urllib.parse import urlencode

import flask
import numpy as np
import pytest

from minirc import nn
from minirc.lab.bench import Bench
from minirc.lab.guides.readers import WHEN
from minirc.lab.server import create_app, listen, server_on
from minirc.lm import LanguageModel
from minirc.reader import Reader
from tests.support.labs import PASSAGE, PROMPT, QUESTION, tiny_lm
from tests.support.readers import tiny_reader

pytestmark = pytest.mark.slow

KNOCK_OUT, UNIFORM = "[value=knock_out]", "[value=make_uniform]"
EDITS = "#edits li span"


@pytest.fixture(scope="module")
def packaged():
    return {kind: kind.load() for kind in (Reader, LanguageModel)}


@pytest.fixture
def lab(tmp_path, packaged):
    """A request for which `lab.is_held(path, body)` holds is answered only after `lab.go.set()`."""
    lm, reader, source = tiny_lm(), tiny_reader(), str(tmp_path / "lm")
    lm.save(source)
    app = create_app(Bench([(None, reader), (source, lm), *((None, m) for m in packaged.values())]))
    lab = SimpleNamespace(lm=lm, reader=reader, is_held=lambda path, body: False)
    lab.holding, lab.go = threading.Event(), threading.Event()

    @app.after_request
    def hold(response):
        if lab.is_held(flask.request.path, flask.request.get_json(silent=True)):
            lab.holding.set()
            lab.go.wait(60)
        return response

    def serve(port):
        with listen(port) as listener:
            lab.server = server_on(listener, app)
        threading.Thread(target=lab.server.serve_forever, args=[0.01]).start()

    lab.start = serve
    serve(0)
    lab.url = f"http://127.0.0.1:{lab.server.port}/"
    start = {"model": lm.name, "prompt": PROMPT, "map": "blocks.0.attention.weights.1"}
    lab.prompt = f"{lab.url}#{urlencode(start)}"
    lab.packaged = lambda kind, **more: (
        f"{lab.url}#{urlencode({'model': packaged[kind].name} | more)}"
    )
    yield lab
    lab.go.set()
    lab.server.shutdown()


def click(tab, selector, nth=0):
    tab.click(selector, nth)
    return tab.settle()


def likeliest(lm, *knocked_out, prompt=PROMPT):
    """As a card of the result puts it."""
    with nn.edit_attention(lm.model, nn.knock_out(lm.model, knocked_out)):
        [(token, p)] = lm.next_tokens(prompt, 1)
    return f"{token.translate({32: '␣', 10: '↵'})}probability {p:.3f}"


def cards(tab):
    return [
        re.sub("^(Before|After|Next token)", "", card) for card in tab.texts("#result .pair > *")
    ]


def all_on_show(tab):
    parts = "#result, #edits, #map-title, .cell, .tile[aria-checked=true], #effects:not([hidden])"
    return tab.settle().texts(parts), tab.each("textarea, select", "e.checkVisibility() && e.value")


def test_it_opens_on_an_example_and_answers_what_you_type(tab, lab):
    tab.open(lab.url).settle()
    texts = tab.each("#passage, #question", "e.value")
    assert tab.text("#result mark") == lab.reader.answer(*texts).text
    assert tab.each(".tile", "e.title") == ["Passage to question", "Question to passage"]
    tab.enter("#example", 2)
    assert tab.settle().each("#passage, #question", "e.value") != texts

    tab.enter("#passage", PASSAGE + " <b>")
    tab.enter("#question", QUESTION[:-1])
    tab.focus("#question")
    tab.press("End", "?", "Enter")
    tab.settle()  # the server's pass and ours would switch one model's mode
    answer = lab.reader.answer(PASSAGE + " <b>", QUESTION)
    assert (
        tab.text("#result .pair > *") == f"Answer{answer.text}probability {answer.probability:.3f}"
    )
    tab.enter("#model", lab.lm.name)
    assert len(tab.settle().texts(".tile")) == 4
    assert not tab.visible("#passage")
    assert "passage" not in tab.js("location.hash")
    tab.enter("#model", lab.reader.name)
    assert tab.settle().each("#question", "e.value") == [QUESTION]


def test_edits_add_up_and_are_undone_one_by_one(tab, lab):
    click(tab.open(lab.prompt).settle(), KNOCK_OUT)
    assert cards(tab) == [likeliest(lab.lm), likeliest(lab.lm, "0.1")]
    assert tab.text(".cell").endswith(": 0.000")
    click(click(tab, ".tile", 2), KNOCK_OUT)
    assert tab.texts(EDITS) == ["Knock out layer 0, head 1", "Knock out layer 1, head 0"]
    assert tab.each(".tile", "e.matches('.edited')") == [False, True, True, False]
    assert cards(tab)[1] == likeliest(lab.lm, "0.1", "1.0")
    assert cards(click(tab, "#edits li button"))[1] == likeliest(lab.lm, "1.0")
    assert not click(tab, "#undo-all").visible("#edits")


def test_a_link_is_chosen_explained_and_cut_by_keyboard(tab, lab):
    tab.open(lab.prompt).settle().focus("#from")
    tab.press("Home", "ArrowDown", "ArrowDown", "ArrowDown")
    tab.settle().press("Tab", "Home", "ArrowDown", "ArrowDown")
    with nn.record_attention(lab.lm.model) as recorded:
        lab.lm.next_tokens(PROMPT)
    weight = f"{recorded['blocks.0.attention.weights'].data[0, 1, 3, 2]:.3f}"
    assert tab.settle().text(".cell") == f"a → c: {weight}"
    assert tab.texts("#arithmetic .current td")[-1] == weight
    assert tab.texts("#arithmetic g text") == ["query", "key", "product"]
    assert "divided by √4" in tab.text("#arithmetic")
    tab.press("Tab", "Enter")
    assert tab.settle().texts(EDITS) == [
        "Cut the link from “a” (2nd) to “c” (1st) in layer 0, head 1"
    ]
    assert tab.texts("#arithmetic .sum")[-1] == f"The edits then turn {weight} into 0.000."
    assert tab.text("#why") == f"Why this weight is {weight}, and 0.000 once edited"
    tab.js("scrollTo(0, 0)")
    assert tab.box("#why")["bottom"] <= 721


def test_which_heads_matter_shows_progress_and_then_the_real_effects(tab, lab):
    lab.is_held = lambda path, body: path == "/effect" and body["map"].startswith("blocks.1")
    click(tab.open(lab.prompt).settle(), "#sweep").until("$('progress').value === 2")
    assert tab.texts("#progress, #sweep") == ["2 of 4", "Stop"]
    assert click(tab, "#sweep").text("#sweep") == "Go on"
    lab.go.set()
    click(tab, "#sweep").until("$('#sweep').textContent.startsWith('Which')")

    [(token, p)], changes = lab.lm.next_tokens(PROMPT, 1), []
    for head in ("0.0", "0.1", "1.0", "1.1"):
        with nn.edit_attention(lab.lm.model, nn.knock_out(lab.lm.model, [head])):
            changes.append(np.log(dict(lab.lm.next_tokens(PROMPT))[token] / p))
    real, estimated = np.reshape(tab.each(".cells i", "Number(e.title.split(': ')[1])"), (2, 4))
    np.testing.assert_allclose(real, changes, rtol=0.06)
    assert (real != estimated).any()
    assert tab.each(".tile", "e.style.background.includes('plus')") == [x > 0 for x in changes]

    finished = all_on_show(tab)
    tab.reload()
    tab.until("$$('#effects td').length === 12 && $('progress').hidden")
    assert all_on_show(tab) == finished
    _, effect, _, left = tab.texts("#effects .current :is(th, td)")
    assert not click(tab, KNOCK_OUT).visible("#effects")  # they are no longer true
    _, after, change = tab.texts("#result td")[:3]
    assert (after, change[0]) == (left, effect[0])


def test_reload_and_back_bring_back_what_was_on_show(tab, lab):
    click(tab.open(lab.prompt).settle(), ".tile", 3)
    first = all_on_show(click(tab, UNIFORM))
    second = all_on_show(click(tab, "#cut"))
    tab.enter("#prompt", "abc abc")
    third = all_on_show(tab)
    assert first != second != third
    tab.reload()
    assert all_on_show(tab) == third
    for earlier in (second, first):
        tab.back()
        assert all_on_show(tab) == earlier


def test_a_late_reply_does_not_overwrite_a_newer_one(tab, lab):
    tab.open(lab.prompt).settle()
    lab.is_held = lambda path, body: path == "/view" and body["prompt"] == "bb"
    tab.enter("#prompt", "bb")
    assert lab.holding.wait(60)
    tab.enter("#prompt", "cac")
    newer, count = all_on_show(tab), "performance.getEntriesByType('resource').length"
    answered = tab.js(count)
    lab.go.set()
    tab.until(f"{count} > {answered}")
    tab.js("await new Promise((go) => setTimeout(go, 200))")
    assert all_on_show(tab) == newer
    assert cards(tab)[0] == likeliest(lab.lm, prompt="cac")


def test_a_text_that_cannot_be_read_gets_a_message_and_nothing_is_lost(tab, lab):
    before = all_on_show(click(tab.open(lab.prompt).settle(), KNOCK_OUT))
    for text, message in [(" ", "blank"), ("a" * 17, "at most 16"), ("a" * 30_000, "too long")]:
        tab.enter("#prompt", text)
        assert message in tab.settle().text("#message")
        assert tab.each("#prompt", "e.value") == [text]
        assert (tab.texts(EDITS), cards(tab)) == (["Knock out layer 0, head 1"], [])
    tab.enter("#prompt", PROMPT)
    assert all_on_show(tab)[0][:3] == before[0][:3]
    assert not tab.visible("#message")


def test_a_phone_sees_that_the_lab_does_not_answer_until_it_does_again(tab, lab):
    tab.resize(390, 844)
    tab.open(lab.prompt).settle()
    lab.server.shutdown()
    lab.server.server_close()
    assert "start it again" in click(tab, KNOCK_OUT).text("#pinned p")
    assert 0 < tab.box("#pinned p")["top"] < tab.box("#pinned p")["bottom"] <= 845
    lab.start(lab.server.port)
    tab.until("!$('#message').textContent")
    assert cards(tab.settle())[1] == likeliest(lab.lm, "0.1")


def test_each_press_applies_to_what_was_chosen_whatever_is_on_its_way(tab, lab):
    tab.open(lab.prompt).settle()
    lab.is_held = lambda path, body: path == "/view"
    tab.click("[value=sharpen]")
    for tile in (2, 0, 3):
        tab.click(".tile", tile)
        tab.click(KNOCK_OUT)
    tab.until("$('#map-title').textContent === 'Layer 1, head 1'")
    # Within one frame, before even the chosen map has been unpacked:
    tab.js("[$$('.tile')[1], $$('.word')[3], $('#cut'), $$('.tile')[0]].map((e) => e.click())")
    tab.until("$$('#edits li').length === 5")
    lab.go.set()
    *edits, cut = tab.settle().texts(EDITS)
    assert edits == [
        "Sharpen layer 0, head 1",
        *(f"Knock out layer {layer}, head {head}" for layer, head in ("10", "00", "11")),
    ]
    assert re.fullmatch(r"Cut the link from “a” \(2nd\) to .* in layer 0, head 1", cut)


def test_another_model_can_be_chosen_after_a_sweep(tab, lab):
    click(tab.open(lab.prompt).settle(), "#sweep").until("$$('#effects tbody tr').length === 4")
    tab.enter("#model", lab.reader.name)
    assert len(tab.settle().texts(".tile")) == 2
    assert not tab.visible("#message, #effects, .stale")


def test_a_cut_stays_with_its_words(tab, lab):
    """It starts from an address of version 1, in which a cut has places."""
    cut = {"kind": "cut", "map": None, "row": 3, "column": 1, "words": ["Tom", "ran"]}
    start = {"version": 1, "passage": "Tom ran.", "question": "Who ran?"}
    tab.open(f"{lab.url}#{urlencode({**start, 'edits': json.dumps([cut])})}").settle()

    def link():
        return re.search("from (.*) in every map(.*)", tab.settle().text(EDITS)).groups()

    tab.focus("#question")
    tab.press("End", *" so")
    assert link() == ("“Tom” to “ran” (1st)", "")
    tab.focus("#passage")
    tab.press("Home", *"Tom ran.", "Space")
    assert link() == ("“Tom” (2nd) to “ran” (1st)", "")
    tab.enter("#passage", text := "Tom sat. Tom ran. Tom ran.")
    tab.reload()
    assert link() == ("“Tom” (3rd) to “ran” (1st)", "")
    tab.enter("#passage", "Tom sat. Tom ran. Ann ran.")
    assert link()[1].startswith("Left out")
    tab.enter("#passage", text)
    assert link() == ("“Tom” (3rd) to “ran” (1st)", "")
    tab.enter("#passage", "Annie sat. Tom ran. Tom ran home")  # its first and last words at once
    assert link() == ("“Tom” (2nd) to “ran” (1st)", "")


def test_another_model_is_shown_on_the_same_text_and_link(tab, lab):
    click(tab.open(lab.prompt).settle(), ".word", 3)
    tab.enter("#model", "the packaged language model")
    assert tab.settle().texts("#map-title, .word.current") == ["Layer 0, head 1", "a"]
    assert (len(tab.texts(".tile")), tab.each("#prompt", "e.value")) == (16, [PROMPT])


def test_an_example_does_not_cost_you_your_text_or_its_edits(tab, lab):
    own = all_on_show(click(tab.open(lab.prompt).settle(), KNOCK_OUT))[0][:2]
    tab.enter("#example", 0)
    assert tab.settle().texts("#example option")[1] == f"Yours: {PROMPT}"
    assert all_on_show(tab)[0][:2] != own
    tab.enter("#example", 1)
    assert all_on_show(tab)[0][:2] == own


def test_the_page_warns_of_a_text_whose_words_the_reader_does_not_know(tab, lab):
    tab.open(f"{lab.url}#{urlencode({'passage': 'Сова охотится ночью'})}").settle()
    assert "knows 0 of the 3 words of the passage" in tab.text("#result .warning")


def test_a_guided_step_says_what_you_see_once_you_have_seen_it(tab, lab):
    def leads():
        return tab.settle().texts("#guide p:not(.unseen p) b")

    click(tab.open(lab.prompt).settle(), "#guide button")
    assert leads() == ["Predict. ", "Do. "]
    click(tab, "#guide .tools button")
    assert leads() == ["Predict. ", "Do. ", "See. ", "Why. "]
    click(click(tab, "#guide .tools button"), UNIFORM)  # the next step, by hand
    tab.reload()
    assert "gives itself 1.000" in tab.settle().text("#guide div:not(.unseen)")
    click(tab, KNOCK_OUT)
    assert leads() == ["Predict. ", "Do. ", "You saw. ", "Why. "]
    click(click(tab, "#guide h2 button"), "#guide button", 2)
    assert "no induction head" in tab.text("#guide")


def test_a_guided_step_says_how_your_text_differs_from_the_one_it_asks_for(tab, lab):
    click(tab.open(lab.packaged(Reader)).settle(), "#guide button")
    height = tab.box("#guide")["height"]
    for typed, what in [(f"{WHEN} ", "has an extra “␣”"), (WHEN[:-1], "lacks “?”")]:
        tab.enter("#question", typed)
        assert tab.settle().text(".difference").endswith(f"it {what} at its end.")
        assert tab.js("$('.difference').checkVisibility({visibilityProperty: true})")
    tab.enter("#question", WHEN)
    assert not tab.settle().visible(".difference, .unseen")
    assert tab.box("#guide")["height"] == height
    assert tab.box(".matrix svg")["bottom"] <= tab.box("#why")["top"] < 720


def test_the_last_step_of_break_copying_stays_while_you_undo_as_it_says(tab, lab):
    tab.open(lab.packaged(LanguageModel, guide="copying", step=2)).settle()
    said = click(tab, "#guide .tools button", 1).text("#guide > div p:nth-child(2)")
    assert "Undo the edits" in said
    assert tab.box(".matrix svg")["bottom"] <= tab.box("#why")["top"] < 720
    click(tab, "#edits li button")
    assert tab.text("#guide div:not(.unseen) p:nth-child(2)") == said
    assert tab.texts("#guide .tools button") == ["Back", "Finish"]


def test_a_picture_that_is_saved_before_the_reply_has_every_edit(tab, lab):
    tab.open(lab.prompt).settle()
    lab.is_held = lambda path, body: path == "/view"
    for tile in range(4):
        tab.click(".tile", tile)
        tab.click(KNOCK_OUT)
    tab.js("$('[value=svg]').addEventListener('click', () => fetch('saved', {method: 'POST'}))")
    lab.is_held = lambda path, body: lab.go.set() if path == "/saved" else path == "/view"
    picture = tab.download("[value=svg]").decode()
    assert "Edit 4: Knock out layer 1, head 1" in picture
    assert "Every value is 0" in picture


@pytest.mark.parametrize("slow", [False, True])
def test_a_word_that_is_only_attended_to_keeps_its_link_after_a_cut(tab, lab, slow):
    click(tab.open(lab.url).settle(), ".word", 0)
    lab.is_held = lambda path, body: slow and path == "/view"
    tab.click("#cut")
    tab.until("$$('#edits li').length") if slow else tab.settle()
    tab.click("#cut-everywhere")
    lab.go.set()
    one, everywhere = (text.rpartition(" in ")[0] for text in tab.settle().texts(EDITS))
    assert one == everywhere
    assert one.endswith("to “Who”")
    assert tab.text(".cell").endswith("→ Who [UNK]: 0.000")


def test_a_double_click_undoes_one_edit(tab, lab):
    click(click(click(tab.open(lab.prompt).settle(), KNOCK_OUT), UNIFORM), "#cut")
    tab.js(
        "[1, 2].map((detail) => $('#edits li button')"
        ".dispatchEvent(new MouseEvent('click', {detail, bubbles: true})))"
    )
    assert [text.split()[0] for text in tab.settle().texts(EDITS)] == ["Make", "Cut"]


def test_back_undoes_the_typing_in_one_field_at_a_time(tab, lab):
    passage, question = tab.open(lab.url).settle().each("#passage, #question", "e.value")
    for field in ("#passage", "#question"):
        tab.focus(field)
        tab.js(f"$('{field}').setSelectionRange(0, 0)")
        tab.press(*"So")
    for expected in ([f"So{passage}", question], [passage, question]):
        tab.back()
        assert tab.settle().each("#passage, #question", "e.value") == expected


def test_an_address_that_was_cut_short_can_be_recovered_from(tab, lab):
    tab.open(f"{lab.prompt}&edits=%5B%7B%22kind").settle()
    assert "damaged" in tab.text("#message")
    assert cards(click(tab, "#undo-all"))[0] == likeliest(lab.lm)


def test_two_tabs_do_not_share_their_edits(tab, new_tab, lab):
    click(tab.open(lab.prompt).settle(), KNOCK_OUT)
    other = new_tab().open(lab.prompt).settle()
    seen = other.texts(EDITS), cards(other)[0]
    other.close()
    assert seen == ([], likeliest(lab.lm))
    assert len(tab.texts(EDITS)) == 1


def test_the_saved_page_and_program_hold_the_present_view(tab, lab, tmp_path, capsys):
    click(click(tab.open(lab.prompt).settle(), KNOCK_OUT), ".tile", 2)
    click(tab, "#sweep").until("$$('#effects td').length === 12 && $('progress').hidden")
    parts = ".pair, table, #map-title, .cell, .sum"
    on_show = tab.settle().texts(f":is(aside, main) :is({parts})")
    exec(tab.download("#save-program"), {})
    after = capsys.readouterr().out.split("After")[1]
    assert f"{max(map(float, re.findall(r'0[.][0-9]+', after))):.3f}" in cards(tab)[1]

    (tmp_path / "page.html").write_bytes(tab.download("#save-page"))
    lab.server.shutdown()
    tab.open((tmp_path / "page.html").as_uri()).settle()
    assert tab.texts(parts) == on_show
    assert tab.texts(".edited li") == ["Knock out layer 0, head 1"]
    assert tab.each(".tile", "e.matches('.edited')") == [False, True, False, False]
    assert "as an induction head" in tab.text("#head-note")
    picture = tab.download("[value=svg]").decode()
    assert "weight, after edits" in picture
    assert "Edit 1: Knock out layer 0, head 1" in picture


def test_on_a_phone_the_result_stays_in_sight_while_you_edit(tab, lab):
    tab.resize(390, 844)
    click(click(tab.open(lab.url).settle(), KNOCK_OUT), "#cut")
    assert tab.js("document.documentElement.scrollWidth") <= 390
    assert tab.box("#result")["bottom"] < 0 < tab.box("#pinned")["bottom"] <= 845
    assert tab.texts("#pinned mark") == tab.texts("#result mark")
    assert min(tab.each("button, select", "e.checkVisibility() ? e.offsetHeight : 99")) >= 44
