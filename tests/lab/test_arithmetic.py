"""Why one weight is what it is: the numbers on show have to come to that weight."""

from functools import partial

import numpy as np
import pytest

import minirc
from minirc import InputError, nn
from tests.support.labs import PROMPT, on_bench, reader_with_every_kind_of_map, tiny_lm, weights_of
from tests.support.readers import tiny_reader

HEAD = "blocks.0.attention.weights.1"
MODELS = {
    "every kind": reader_with_every_kind_of_map,
    **{name: partial(tiny_reader, name) for name in ("fast", "coattention", "r-net")},
    "gpt": tiny_lm,
    "llama": partial(tiny_lm, positions="rotary", kv_heads=1),
}


def value_of(term):
    if not term["vectors"]:
        return term["value"]
    *factors, products = (np.array(vector["values"]) for vector in term["vectors"])
    left = np.tanh(factors[0] + factors[1]) if len(factors) == 3 else factors[0]
    np.testing.assert_allclose(left * factors[-1], products, atol=1e-6)
    assert term["value"] == pytest.approx(term["scale"] * products.sum())
    return term["value"]


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_the_vectors_come_to_the_score_and_the_scores_to_the_weights(make):
    bench, request = on_bench(make())
    reply = bench.view(request)
    for each, weights in zip(reply["view"]["maps"], weights_of(reply).values(), strict=True):
        row = each["rows"] and each["rows"][0] + 3
        link = {"map": each["id"], "row": row, "column": each["columns"][0] + 2}
        found = bench.arithmetic(request | {"link": link})
        assert any(term["vectors"] for term in found["terms"])
        assert sum(map(value_of, found["terms"])) == pytest.approx(found["scores"][2], abs=1e-5)
        powers = np.exp([-np.inf if score is None else score for score in found["scores"]])
        np.testing.assert_allclose(powers / powers.sum(), weights[3 if row else 0], atol=1e-4)


def test_the_query_and_the_key_are_the_heads_own_and_an_edit_comes_after_them():
    bench, request = on_bench(lm := tiny_lm())
    request |= {"link": {"map": HEAD, "row": 5, "column": 2}}
    found = bench.arithmetic(request | {"edits": [{"kind": "make_uniform", "map": HEAD}]})
    block = lm.model.blocks[0]
    x = block.norms[0](lm.model.positions(lm.model.tokens([lm.encode(PROMPT)])))
    [term] = found["terms"]
    vectors = {vector["name"]: vector["values"] for vector in term["vectors"]}
    np.testing.assert_allclose(vectors["query"], block.attention.query(x).data[0, 5, 4:], atol=1e-6)
    np.testing.assert_allclose(vectors["key"], block.attention.key(x).data[0, 2, 4:], atol=1e-6)
    assert term["scale"] == pytest.approx(4**-0.5)
    assert found["edited"] == pytest.approx(1 / 6)
    assert found["weight"] == pytest.approx(bench.arithmetic(request)["edited"])


def test_a_later_token_has_no_score_and_a_link_outside_the_map_is_refused():
    bench, request = on_bench(tiny_lm())
    found = bench.arithmetic(request | {"link": {"map": HEAD, "row": 2, "column": 5}})
    assert (found["scores"][5], found["weight"]) == (None, 0)
    for link in ({"map": HEAD, "row": 2, "column": 99}, {"map": HEAD, "row": None, "column": 0}, 1):
        with pytest.raises(InputError, match="no such link"):
            bench.arithmetic(request | {"link": link})


@pytest.mark.parametrize("weigh", [minirc.sigmoid, partial(minirc.softmax, axis=1)])
def test_a_layer_without_a_softmax_over_its_rows_is_not_given_one(weigh):
    class Mine(nn.Module):
        attention_maps = {"weights": ("passage", "question")}  # noqa: RUF012

        def forward(self, context, question, context_mask, question_mask):
            weights = nn.tap(weigh(context @ question.mT))
            return context + weights @ question, weights

    reader = tiny_reader("baseline")
    reader.model.attention = Mine()
    bench, request = on_bench(reader)
    found = bench.arithmetic(
        request | {"link": {"map": "attention.weights", "row": 6, "column": 1}}
    )
    assert found["scores"] is None
    [weights] = weights_of(bench.view(request)).values()
    assert found["weight"] == pytest.approx(weights[1, 1], abs=1e-4)
