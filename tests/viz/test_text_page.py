"""A language model's page, as a file."""

import html
import json
import re

import numpy as np
import pytest

from minirc import log_softmax, nn
from minirc.lm import explain
from minirc.viz.text_page import save_page
from tests.support.labs import tiny_lm, weights_of


def saved(lm, prompt, written, path):
    notice = save_page(lm, prompt, written, path / "page.html")
    page = (path / "page.html").read_text(encoding="utf-8")
    assert notice in html.unescape(page)
    return json.loads(re.search(r'id="data">(.*)</script>', page)[1]), notice


def test_the_page_has_the_models_maps_and_the_gradient_of_what_it_wrote(tmp_path):
    lm = tiny_lm()
    data, notice = saved(lm, "ab c", "cab", tmp_path)
    ids = np.array([lm.encode("ab ccab")])
    with nn.record_attention(lm.model) as recorded:
        log_softmax(lm.model(ids))[0, [3, 4, 5], ids[0, 4:]].sum().backward()
    weights = np.concatenate([each.data[0] for each in recorded.values()])
    estimates = np.concatenate([(w.data * w.grad)[0].sum(axis=(1, 2)) for w in recorded.values()])
    np.testing.assert_allclose(list(weights_of(data).values()), weights, atol=1e-4)
    np.testing.assert_allclose([m["estimate"] for m in data["view"]["maps"]], estimates, atol=1e-5)
    assert (data["view"]["marked"], notice) == ([4, 7], "")


@pytest.mark.parametrize(
    ("prompt", "ending"), [("ab", "1 to 16 of 32."), ("ab" * 8, "1 to 16 of 46.")]
)
def test_a_text_longer_than_the_context_says_which_tokens_are_shown(prompt, ending, tmp_path):
    data, notice = saved(tiny_lm(), prompt, "ca " * 10, tmp_path)
    assert notice.endswith(ending)
    assert "".join(data["view"]["words"]) == (prompt + "ca " * 10)[:16]


@pytest.mark.parametrize("options", [{}, {"window": 3}])
def test_a_prompt_longer_than_the_page_is_still_read_whole(options, tmp_path, monkeypatch):
    lm, prompt = tiny_lm(**options), "abc cab bca "
    whole, _ = saved(lm, prompt, "ab", tmp_path)
    monkeypatch.setattr(explain, "MOST_TOKENS", 8)
    part, notice = saved(lm, prompt, "ab", tmp_path)
    assert "tokens 7 to 14 of 14" in notice
    listed = re.findall(r"<span>(\d\.\d+)</span>", (tmp_path / "page.html").read_text("utf-8"))
    assert listed == [f"{p:.3f}" for _, p in lm.next_tokens(prompt)]
    for name, weights in weights_of(part).items():
        np.testing.assert_allclose(weights, weights_of(whole)[name][6:, 6:], atol=1e-4)


def test_a_page_says_that_it_was_edited_even_if_nobody_describes_the_edit(tmp_path):
    lm = tiny_lm()
    assert saved(lm, "ab", "c", tmp_path)[0]["view"]["edits"] == []
    with nn.edit_attention(lm.model, nn.knock_out(lm.model, ["1.0"])):
        view = saved(lm, "ab", "c", tmp_path)[0]["view"]
    assert view["edits"] == ["nn.edit_attention on “Layer 1”"]
    assert view["edited"] == ["blocks.1.attention.weights.0"]
