"""What the site's web worker answers for an edited source. test_source_pane.py has the page."""

import json
import re

import numpy as np
import pytest

from minirc import nn
from minirc.lab.bench import Bench
from minirc.lab.server import create_app
from tests.support.labs import table_of, unpacked, weights_of
from website.in_browser import lab

READER, LM = "the packaged reader", "the packaged language model"
HEADS, CAUSAL = "nn/multi_head.py", "nn/causal_attention.py"
BIDAF, NARROW = "nn/comprehension/bidaf.py", "reader/layers/narrow_bidaf.py"
SCALE, SOFTMAX = " / math.sqrt(queries.shape[-1])", "    weights = tap(softmax(scores"


def request_for(file, old="", new=""):
    [entry] = [entry for entry in lab.packaged_bench().menu() if file in entry["files"]]
    assert old in entry["files"][file]
    source = {file: entry["files"][file].replace(old, new, 1)} if old else None
    return {"model": entry["name"], **entry["examples"][0][1], "source": source}


def ask(request, action="view"):
    return json.loads(lab.reply(action, json.dumps(request)))


def test_without_an_edit_the_worker_replies_as_the_server_does():
    server = create_app(Bench([(None, lab.packaged_bench().models[LM])])).test_client()
    edits = [{"kind": "knock_out", "map": "blocks.0.attention.weights.1"}]
    for more, key in [({"edits": edits}, "view"), ({"prompt": " "}, "error")]:
        request = request_for(HEADS) | more
        assert key in (reply := ask(request))
        assert reply == server.post("/view", json=request).json | {"printed": ""}


def test_the_server_runs_no_source(tmp_path):
    server = create_app(Bench([(None, lab.packaged_bench().models[LM])])).test_client()
    request = request_for(HEADS, "import math", f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    assert server.post("/view", json=request).json["view"]["edits"] == []
    assert not (tmp_path / "ran").exists()
    ask(request)
    assert (tmp_path / "ran").exists()


def test_dropping_the_root_gives_the_model_with_sharper_scores_and_leaves_the_original():
    plain, lm = ask(request_for(HEADS)), lab.packaged_bench().models[LM]
    reply = ask(request := request_for(HEADS, SCALE, ""))
    root = (lm.model.options.dim // lm.model.options.heads) ** 0.5
    queries = [f"blocks.{k}.attention.query" for k in range(len(lm.model.blocks))]
    with nn.edit_activations(lm.model, dict.fromkeys(queries, lambda x: x * root)):
        [(_, expected)] = lm.next_tokens(request["prompt"], 1)
    assert reply["probability"] == pytest.approx(expected, abs=1e-4) != plain["probability"]
    assert table_of(reply)[0, 0] == pytest.approx(plain["probability"], abs=6e-4)
    assert reply["view"]["edits"] == [f"Edit the source of {HEADS}"]
    for each, weights in zip(reply["view"]["maps"], weights_of(plain).values(), strict=True):
        np.testing.assert_array_equal(unpacked(each["original"], *weights.shape), weights)
    link = {"map": reply["view"]["maps"][0]["id"], "row": 3, "column": 1}
    assert [term["scale"] for term in ask(request | {"link": link}, "arithmetic")["terms"]] == [1]
    assert "Restore the file" in ask(request, "program")["error"]
    assert ask(request_for(HEADS) | {"prompt": "ab"})["view"]["maps"][0]["original"] is None
    assert lm.next_tokens(request["prompt"], 1)[0][1] == pytest.approx(plain["probability"])


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        (HEADS, "import math", "import math  # a comment", False),
        (HEADS, "self.rotary_base = rotary_base", "self.rotary_base = None", True),
        (CAUSAL, "self.window = window", "self.window = 2", True),
        (
            BIDAF,
            "self.features = features",
            "self.features, self.w = features, uniform(2, bound=1)",
            False,
        ),
        (BIDAF, "context * attended", "0 * attended", True),
        (NARROW, "self.asked(summary)", "0", True),
    ],
)
def test_an_edit_of_any_file_counts_also_in_a_constructor(file, old, new, matters):
    plain, edited = ask(request_for(file)), ask(request_for(file, old, new) | {"gradient": True})
    assert (abs(edited["probability"] - plain["probability"]) > 1e-4) == matters


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scores = (", "SyntaxError"),
        ("scores = score", "NameError: name 'score'"),
        ("scores = scores @ queries @ queries", "ShapeError"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_an_error_comes_with_its_line_and_what_was_printed(line, message):
    request = request_for(HEADS, SOFTMAX, f"    print(scores.shape)\n    {line}\n{SOFTMAX}")
    reply, number = ask(request), request["source"][HEADS].splitlines().index(f"    {line}") + 1
    assert reply["error"].startswith(message)
    assert reply["place"] == [HEADS, number]
    assert reply["printed"].startswith("(1, 4, ") == (message != "SyntaxError")
    assert nn.MultiheadAttention.__init__.__code__.co_filename != HEADS


def test_a_mistake_outside_the_source_is_not_blamed_on_it():
    reply = ask(request_for(HEADS, SCALE, "") | {"prompt": " "})
    assert (reply["error"][:19], "place" in reply) == ("the prompt is blank", False)
    assert "no longer defines" in ask(request_for(HEADS, "def split_heads", "def split"))["error"]


@pytest.mark.parametrize("model", [READER, LM])
def test_the_guides_edits_give_the_numbers_that_it_quotes(model):
    for step in ask({"model": model, "guide": "source"}, "guide")["steps"]:
        file, (old, new) = step["goal"]["source"]["file"], re.findall("`(.*?)`", step["do"])
        request = request_for(file, old, new)
        assert request["source"][file] == step["goal"]["source"]["text"]
        line = int(re.search(r"line (\d+)", step["do"])[1])
        assert new in request["source"][file].splitlines()[line - 1]
        reply = ask(request)
        assert [each["thumbnail"][1] for each in reply["view"]["maps"]] == step["goal"]["pictures"]
        for claim in re.findall(r"(?:from|to) (\d\.\d{3})\b", step["see"]):
            assert claim in reply["result"]
