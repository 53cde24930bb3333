"""The lab of the site that `./run site build` made."""

import re
import threading
from urllib.parse import urlencode

import numpy as np
import pytest

from tests.support.labs import table_of
from tests.support.site import visit
from website.in_browser.lab import packaged_bench

pytestmark = pytest.mark.site


def test_the_lab_shows_its_progress_and_an_edit_gives_the_native_numbers(new_tab):
    bench, go = packaged_bench(), threading.Event()
    with visit(new_tab, before_sending=lambda path: path.endswith(".wasm") and go.wait(60)) as tab:
        tab.open(tab.site).page.click("article >> text=Open the lab")
        tab.page.wait_for_url("**/lab/index.html*")
        tab.until("0.1 < $('#loading progress').value && $('#loading progress').value < 1")
        assert re.search(r"\d+ of \d+ MB", tab.page.inner_text("#loading"))
        go.set()
        for model in bench.menu():
            request = {"model": model["name"], **model["examples"][0][1]}
            chosen = bench.reply("view", request)["view"]["maps"][0]["id"]
            tab.follow(f"{tab.site}lab/index.html#{urlencode(request | {'map': chosen})}")
            tab.until("!$('[aria-busy=true]')", seconds=120)
            tab.click("[value=knock_out]")
            native = bench.reply(
                "view", request | {"edits": [{"kind": "knock_out", "map": chosen}]}
            )
            shown = np.array(tab.settle().texts("#result td"), float).reshape(-1, 3)
            assert shown[:, 2].any()
            np.testing.assert_allclose(shown, table_of(native), atol=1.1e-3)  # rounded to 0.001
            for guide in model["guides"]:
                tab.follow(f"{tab.site}lab/index.html#{urlencode(request | {'guide': guide})}")
                step = bench.reply("guide", request | {"guide": guide})["steps"][0]
                assert step["do"].replace("`", "") in tab.settle().text("#guide")
            assert b"edit_attention" in tab.download("#save-program")
            assert b"<html" in tab.download("#save-page")
        assert not tab.visible("#loading, #message")
        tab.enter("#prompt", " ")
        assert "The prompt is blank" in tab.settle().text("#message")
        assert any(url.endswith("packages.zip") for url in tab.asked)  # the worker's are seen too


def test_the_lab_takes_a_long_passage(tab):
    """A GRU's graph is as deep as its passage is long, and a web worker's stack is small."""
    request = {
        "model": packaged_bench().menu()[0]["name"],
        "passage": "The ferry leaves at noon. " * 60 + "Anna opened the drawer.",
        "question": "Who opened the drawer?",
    }
    tab.open(f"{tab.site}lab/index.html#{urlencode(request)}")
    tab.until("!$('[aria-busy=true]')", seconds=120)
    assert not tab.visible("#message")
    assert "Anna" in tab.text("#result")


@pytest.mark.parametrize("file", ["worker.js", "packages.zip", ".wasm"])
def test_a_lab_that_cannot_load_says_so(new_tab, file):
    with visit(new_tab, missing=(file,)) as tab:
        tab.open(f"{tab.site}lab/").until("$('#message').textContent")
        assert re.match("Python could not start.*Reload", tab.text("#message"))
        assert not tab.visible("#loading")
