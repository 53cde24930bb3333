"""The lab's source pane, on the site that `./run site build` made."""

import json
import time
from urllib.parse import urlencode

import pytest

from tests.support.labs import table_of
from tests.support.site import visit
from tests.website.test_edited_source import HEADS, LM, READER, SCALE, ask, request_for

pytestmark = [
    pytest.mark.site,
    pytest.mark.parametrize("new_tab", ["chromium", "firefox"], indirect=True),
]
EDITOR = "#editors > :not([hidden]) .cm-content"
LAST = "#guide .tools button:last-child"


def slowly(path):
    time.sleep(0.5 * path.endswith(("editor.js", "python.js", "models.zip")))


@pytest.fixture(scope="module")
def lab(new_tab):
    """One tab for all the tests, since each new page starts Python anew."""
    with visit(new_tab, before_sending=slowly) as tab:
        tab.resize(1280, 720)
        tab.open(f"{tab.site}lab/index.html")
        yield tab


def go(tab, **state):
    tab.follow(f"{tab.site}lab/index.html#{urlencode(state)}")
    return idle(tab)


def idle(tab):
    tab.until("!$('[aria-busy=true]')", seconds=120)
    return tab.settle()


def click(tab, selector):
    tab.click(selector)
    return idle(tab)


def add_line(tab, text):
    """Typed on a line of its own, above the first softmax."""
    found = f"$$('{EDITOR} .cm-line').findIndex((e) => e.textContent.includes('tap(softmax'))"
    tab.until(f"{found} >= 0")
    tab.click(f"{EDITOR} .cm-line", tab.js(found) - 1)
    tab.press("End", "End", "Enter", *["Space" if key == " " else key for key in text])


@pytest.mark.parametrize("model", [READER, LM])
def test_a_guided_edit_runs_only_at_run_and_shows_both_maps(lab, model):
    tab = go(lab, model=model)
    click(tab, "#guide .tools button:last-child")
    for step in ask({"model": model, "guide": "source"}, "guide")["steps"]:
        tab.until(f"$('{EDITOR}') && $('#guide').textContent.includes('Type it')")
        assert step["predict"] in click(tab, "#restore").text("#guide")
        click(tab, LAST).until("$('#source-status').textContent.includes('do not run yet')")
        assert not tab.visible(".original, #result table")
        assert step["see"] in click(tab, "#run").text("#guide > div:not(.unseen)")
        assert "source=" not in tab.js("location.hash")
        tab.js("scrollTo(0, 0)")
        for panel in (".original", ".panel:first-child"):
            assert 0 < tab.box(f"{panel} .matrix svg")["bottom"] <= 720
        click(tab, LAST)
    assert not click(tab, "#restore").visible(".original, #result table")


def test_a_typed_edit_gives_the_native_numbers_and_an_error_stands_at_its_line(lab):
    tab = go(lab, model=LM, file=HEADS)
    add_line(tab, "scores = scores * 24**0.5; print(scores.shape)")
    shown = click(tab, "#run").texts("#result td")
    native = table_of(ask(request_for(HEADS, SCALE, "")))
    assert list(map(float, shown)) == pytest.approx(native.ravel(), abs=1.1e-3)
    assert tab.text("#printed").startswith("(1, 4, ")
    original, edited = (tab.text(f"{p} .cell b") for p in (".original", ".panel:first-child"))
    assert original != edited

    add_line(tab, "scores = score")
    click(tab, "#run").until("$('.cm-faulty')")
    assert tab.text(".cm-faulty").strip() == "scores = score"
    assert "NameError: name 'score'" in tab.text(".cm-fault")
    assert not click(tab, "#restore").visible("#message, .cm-faulty, .original, #printed")


def test_stop_ends_an_endless_loop_and_neither_a_reload_nor_an_address_runs_code(lab):
    tab = go(lab, model=LM, file=HEADS)
    before = tab.text("#result")
    add_line(tab, "while True: pass")
    tab.click("#run")
    tab.until("$('.waiting')")
    assert click(tab, "#stop").text("#result") == before

    source = json.dumps(request_for(HEADS, SCALE, "")["source"])
    go(tab, model=LM, file=HEADS, source=source).reload()
    idle(tab).until(f"$('{EDITOR}')?.textContent.includes('while True: pass')")
    assert tab.text("#result") == before
    assert "do not run yet" in tab.text("#source-status")
    assert "This is the code that runs" in click(tab, "#restore").text("#source-status")
