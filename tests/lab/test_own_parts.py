"""A student's attention in a GPT: on a page and in the lab."""

import base64

import numpy as np
import pytest

import minirc
from minirc import InputError, nn
from minirc.lab.bench import Bench
from minirc.lm import LanguageModel, explain, head_scores
from minirc.nn.slots import PARTS, positions_for
from tests.support.labs import PROMPT, cut, on_bench, tiny_lm, weights_of


class Tempered(nn.CausalSelfAttention):
    """It has the cache, a learned temperature for each head, and a window of its own."""

    def __init__(self, dim, heads, **options):
        super().__init__(dim, heads, **options)
        self.heat = nn.Parameter(np.array([2, 3], np.float32).reshape(2, 1, 1))

    def attend(self, queries, keys, values, mask, i, j):
        weights = nn.tap(minirc.softmax(self.heat * (queries @ keys.mT), mask=mask & (i - j < 3)))
        return weights @ values, weights


class Plain(nn.Module):
    """No cache, and no axis for heads."""

    def __init__(self, dim, heads):
        self.key = nn.Linear(dim, dim)

    def weigh(self, scores, past):
        return nn.tap(minirc.softmax(scores, mask=past))

    def forward(self, x):
        weights = self.weigh(x @ self.key(x).mT, np.tri(x.shape[1], dtype=bool)[None])
        return weights @ x, weights


class Untapped(Plain):
    def weigh(self, scores, past):
        return minirc.softmax(scores, mask=past)


class Halved(Plain):
    def weigh(self, scores, past):
        return super().weigh(scores, past) / 2


class Clipped(Plain):
    def weigh(self, scores, past):
        scores.data[...] = scores.data.clip(-0.01, 0.01)
        return super().weigh(scores, past)


class WithExtraColumn(Plain):
    def forward(self, x):
        output, weights = super().forward(x)
        return output, minirc.concatenate([weights, weights[..., :1]], axis=-1)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for part in (Tempered, Plain, Untapped, Halved, Clipped, WithExtraColumn):
        monkeypatch.setitem(PARTS["attention"], part.__name__, part)


def arithmetic_of(attention):
    """For one link of the last map, and that link's weight as the page shows it."""
    bench, request = on_bench(tiny_lm(attention=attention))
    *_, (name, weights) = weights_of(bench.view(request)).items()
    found = bench.arithmetic(request | {"link": {"map": name, "row": 4, "column": 3}})
    assert found["weight"] == found["edited"] == pytest.approx(weights[4, 3], abs=1e-4)
    return found


@pytest.mark.parametrize("attention", ["Tempered", "Plain", "standard,Plain"])
def test_each_map_is_knocked_out_as_in_python(attention):
    bench, request = on_bench(lm := tiny_lm(attention=attention))
    for name in weights_of(bench.view(request)):
        reply = bench.view(request | {"edits": [{"kind": "knock_out", "map": name}]})
        assert not weights_of(reply)[name].any()
        with nn.edit_attention(lm.model, nn.knock_out(lm.model, [name])):
            assert reply["probability"] == pytest.approx(lm.next_tokens(PROMPT)[0][1], abs=1e-6)


@pytest.mark.parametrize("attention", ["Tempered", "Plain", "sinks", "latent", "linear", "delta"])
def test_the_end_of_a_long_prompt_has_the_weights_of_one_whole_pass(attention, monkeypatch):
    lm, prompt = tiny_lm(attention=attention), "abc cab bca "
    whole = explain.view_of_text(lm, prompt, "ab")
    monkeypatch.setattr(explain, "MOST_TOKENS", 8)
    for part, each in zip(explain.view_of_text(lm, prompt, "ab").maps, whole.maps, strict=True):
        assert (part.id, part.title[:6]) == (each.id, "Layer ")
        np.testing.assert_allclose(
            part.attention.weights, each.attention.weights[6:, 6:], atol=1e-5
        )


def test_a_uniform_head_keeps_to_the_parts_own_window():
    bench, request = on_bench(tiny_lm(attention="Tempered"))
    edit = {"kind": "make_uniform", "map": "blocks.0.attention.weights.1"}
    weights = weights_of(bench.view(request | {"edits": [edit]}))[edit["map"]]
    np.testing.assert_allclose(weights[5] * 3, [0, 0, 0, 1, 1, 1, 0, 0, 0], atol=1e-3)


def test_the_arithmetic_has_the_parts_own_scale():
    assert [term["scale"] for term in arithmetic_of("Tempered")["terms"]] == [3]
    assert [term["scale"] for term in arithmetic_of("Untapped")["terms"]] == [1]


def test_the_arithmetic_has_no_step_that_the_part_does_not_compute():
    assert arithmetic_of("Halved")["scores"] is None
    clipped = arithmetic_of("Clipped")
    assert (abs(clipped["scores"][3]), clipped["terms"]) == (pytest.approx(0.01), [])


def test_a_map_whose_columns_are_not_the_tokens_is_not_labelled_with_them(caplog):
    view = explain.view_of_text(tiny_lm(attention="WithExtraColumn,standard"), "ab", "c")
    assert {each.title for each in view.maps} == {"Layer 1"}
    assert "blocks.0.attention.weights is left out" in caplog.text
    with pytest.raises(InputError, match=r"no attention map.*is \(1, 3, 4\)"):
        explain.view_of_text(tiny_lm(attention="WithExtraColumn"), "ab", "c")


def test_heads_are_scored_without_an_axis_for_them():
    assert head_scores(tiny_lm(attention="Plain"))["induction"].shape == (2, 1)


def test_a_baseline_a_variant_and_the_packaged_model_share_a_lab():
    models = [tiny_lm(), tiny_lm(attention="Tempered"), LanguageModel.load()]
    models[0].name = "baseline"
    alone = [model.next_tokens(PROMPT)[0][1] for model in models]
    bench = Bench([(None, model) for model in models])
    replies = [bench.reply("view", {"model": each.name, "prompt": PROMPT}) for each in models]
    assert [reply["probability"] for reply in replies] == pytest.approx(alone, abs=1e-5)
    assert {type(block.attention) for block in models[2].model.blocks} == {nn.CausalSelfAttention}


VARIANTS = ["alibi", "sinks", "latent", "linear", "delta"]


def variant(name):
    return tiny_lm(attention=name, positions=positions_for(name, "rotary"))


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_shows_its_own_weights_and_every_edit_keeps_their_signs(name):
    bench, request = on_bench(lm := variant(name))
    with nn.record_attention(lm.model) as recorded:
        lm.next_tokens(PROMPT)
    own, head = recorded["blocks.1.attention.weights"].data[0, 1], "blocks.1.attention.weights.1"
    reply = bench.reply("view", request | {"gradient": True})
    np.testing.assert_allclose(weights_of(reply)[head], own, atol=1e-4)
    shown = reply["view"]["maps"][-1]
    pixels = np.frombuffer(base64.b64decode(shown["thumbnail"][1]), np.int8).reshape(own.shape)
    np.testing.assert_array_equal(np.sign(pixels)[abs(own) > 1e-3], np.sign(own)[abs(own) > 1e-3])
    is_softmax = name in ("alibi", "latent")
    assert ("and not to 1" in shown["about"]) != is_softmax

    def after(edit):
        edited = bench.reply("view", request | {"edits": [edit]})
        assert edited["probability"] != reply["probability"]
        return weights_of(edited)[head]

    squares, sizes = own * abs(own), abs(own).sum(axis=1, keepdims=True)
    sharper = squares / abs(squares).sum(axis=1, keepdims=True) * sizes
    np.testing.assert_allclose(after({"kind": "sharpen", "map": head}), sharper, atol=1e-4)
    rest = own[8] * (np.arange(9) != 7) / (1 - own[8, 7] if is_softmax else 1)
    np.testing.assert_allclose(after(cut(reply["view"], head, 8, 7))[8], rest, atol=1e-4)
    why = bench.guide(request | {"guide": "mask"})["steps"][1]["why"]
    assert ("Each row sums to 1" in why) == is_softmax


@pytest.mark.parametrize(
    ("name", "products", "scores"), [("alibi", 1, 9), ("sinks", 1, 10), ("latent", 2, 9)]
)
def test_a_variants_arithmetic_comes_to_its_weight(name, products, scores):
    found = arithmetic_of(name)
    assert sum(bool(term["vectors"]) for term in found["terms"]) == products
    powers = np.exp([-np.inf if score is None else score for score in found["scores"]])
    assert (len(powers), powers[3] / powers.sum()) == (scores, pytest.approx(found["weight"]))


@pytest.mark.parametrize("name", ["linear", "delta"])
def test_a_variant_without_a_softmax_is_not_given_one(name):
    assert arithmetic_of(name)["scores"] is None
