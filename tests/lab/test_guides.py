"""The examples and the guided experiments come out as their texts say."""

import re

import numpy as np
import pytest

from minirc import InputError, nn
from minirc.lm import LanguageModel, head_scores
from minirc.models.trained import TrainedModel
from minirc.reader import Reader
from tests.support.labs import on_bench, tiny_lm, weights_of

GPT2, DISTILBERT = "openai-community/gpt2", "distilbert/distilbert-base-cased-distilled-squad"
ANSWERS = ["Gustave Eiffel", "1889", "1934", "Lisbon", "their prey cannot see them"]
RESULTS = {
    Reader: ANSWERS,
    LanguageModel: ["e", "W", ")"],
    DISTILBERT: ANSWERS,
    GPT2: ["Mary", "ak", "Paris", "Thursday"],
}


@pytest.fixture(
    scope="module",
    params=[pytest.param(s, marks=[pytest.mark.hub] * isinstance(s, str)) for s in RESULTS],
)
def source(request):
    return request.param


@pytest.fixture(scope="module")
def model(source):
    return TrainedModel.load(source) if isinstance(source, str) else source.load()


def test_each_example_gives_what_its_title_promises(source, model):
    bench, request = on_bench(model)
    for (title, texts), expected in zip(bench.menu()[0]["examples"], RESULTS[source], strict=True):
        best = re.search("<mark[^>]*>(.*?)</mark>", bench.view(request | texts)["result"])[1]
        assert expected in best, title


def test_each_step_asks_for_a_change_and_then_quotes_the_labs_own_numbers(model):
    bench, request = on_bench(model)
    for name in bench.menu()[0]["guides"]:
        guide = bench.guide(request | {"guide": name})
        earlier = guide["start"]["state"]
        for step in guide["steps"]:
            state = step["goal"]["state"]
            fields = [*request.keys() - {"model"}, "edits"] + ["map"] * bool(step["maps"])
            assert any(state.get(field) != earlier.get(field) for field in fields)
            reply = bench.view(request | (earlier := state))
            assert all(edit["fits"] for edit in reply["edits"])
            assert list(reply["view"]["edits"]) == step["goal"]["sentences"]

            shown = re.sub("<[^>]+>", " ", reply["result"])
            for claim in re.findall(r"(?:probability|from|to) (\d\.\d{3})\b", step["see"]):
                assert claim in shown, step["see"]
            if claim := re.search(r"(?:gives|previous token is) (\d\.\d\d) ", step["see"]):
                [chosen] = [m for m in reply["view"]["maps"] if m["id"] == state["map"]]
                weights = weights_of(reply)[state["map"]]
                if state["word"] is None:
                    weight = np.diagonal(weights, -1).mean()
                else:
                    row = state["word"] - chosen["rows"][0]
                    weight = weights[row, state["target"] - chosen["columns"][0]]
                assert weight > 0.1
                assert float(claim[1]) == pytest.approx(weight, abs=0.006)


@pytest.mark.parametrize(
    ("name", "copied"), [(None, "W"), pytest.param(GPT2, " pencil", marks=pytest.mark.hub)]
)
def test_the_marked_induction_heads_and_no_others_do_the_copying(name, copied):
    bench, request = on_bench(lm := LanguageModel.load(name))
    scores, notes = head_scores(lm), bench.notes(request)["heads"]
    for letter, kind in (("I", "induction"), ("P", "previous_token")):
        marked = [letter in note["letter"] for note in notes.values()]
        assert marked == (scores[kind].ravel() >= 0.5).tolist()
    state = bench.guide(request | {"guide": "copying"})["steps"][-1]["goal"]["state"]
    copiers = [edit["map"] for edit in state["edits"]]
    assert set(copiers) == {head for head, note in notes.items() if note["letter"] == "I"}

    def probability(heads):
        with nn.edit_attention(lm.model, nn.knock_out(lm.model, heads)):
            return dict(lm.next_tokens(state["prompt"], 2000))[copied]

    others = [head for head, note in notes.items() if not note["letter"]][-len(copiers) :]
    assert probability(copiers) < 0.05
    assert min(probability([]), probability(others)) > 0.2


@pytest.mark.parametrize(
    ("name", "kind"), [(None, "cross"), pytest.param(DISTILBERT, "self", marks=pytest.mark.hub)]
)
def test_a_guide_names_the_kind_of_attention_that_the_model_has(name, kind):
    bench, request = on_bench(Reader.load(name))
    why = bench.guide(request | {"guide": "question"})["steps"][0]["why"]
    assert re.findall(r"(\w+)-attention", why) == [kind]


def test_an_untrained_model_with_its_own_alphabet_gets_only_what_is_true_of_it():
    bench, request = on_bench(tiny_lm())
    [(_, texts)] = bench.menu()[0]["examples"]
    assert "".join(bench.view(request | texts)["view"]["words"]) == texts["prompt"]
    assert "is 0.000" in bench.guide(request | {"guide": "mask"})["steps"][0]["see"]
    for name, message in [("copying", "no induction head"), ([], "no such experiment")]:
        with pytest.raises(InputError, match=message):
            bench.guide(request | {"guide": name})
