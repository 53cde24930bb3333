"""A layer of one's own, in each of a reader's slots."""

import json
import sys

import numpy as np
import pytest

import minirc
from minirc import InputError, Reader, nn
from minirc.cli import main
from minirc.files import plugins
from minirc.reader import part
from minirc.reader.parts import PARTS
from tests.support.readers import TINY, tiny_reader, write_toy_file

PLUGIN = """
import minirc
from minirc import nn

@minirc.reader.part("attention", "mine")
class Mine(nn.Module):
    attention_maps = {"weights": ("passage", "question")}

    def __init__(self, features):
        self.out_features = 2 * features
        self.bilinear = nn.Linear(features, features, bias=False)

    def forward(self, context, question, context_mask, question_mask):
        scores = self.bilinear(context) @ question.mT
        weights = nn.tap(minirc.softmax(scores, mask=question_mask[:, None, :]))
        return minirc.concatenate([context, weights @ question], axis=-1), weights
"""
PASSAGE, QUESTION = ["Owls", "hunt", "mice"], ["Who", "does", "?"]  # of one length, on purpose
TEXT = "Owls hunt mice", "Who does?"


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """Each test starts without plugins, and so does whatever follows a call of this."""
    stock = {slot: dict(parts) for slot, parts in PARTS.items()}
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "imported", [])

    def forget():
        PARTS.update({slot: dict(parts) for slot, parts in stock.items()})

    yield forget
    forget()


def test_a_plugins_part_trains_resumes_predicts_and_is_shown(tmp_path, monkeypatch, capsys, forget):
    monkeypatch.chdir(tmp_path)
    write_toy_file(tmp_path / "toy.json")
    (tmp_path / "mine.py").write_text(PLUGIN, "utf-8")
    sizes = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
    ask = ["ask", "--model=a", "--context", TEXT[0], "--question", TEXT[1]]

    def run(*words, plugin=("--plugin", "mine.py")):
        forget()
        return main([*words, *plugin]), capsys.readouterr().err

    new = ["train", "--train=toy.json", "--attention=mine+self", *sizes]
    assert run(*new, "--out=a", "--steps=2")[0] == run(*new, "--out=b", "--steps=4")[0] == 0
    early = Reader.load("a/latest.safetensors").model.attention.bilinear.weight.data
    assert run("train", "--resume", "--out=a", "--steps=4")[0] == 0
    resumed, straight = (Reader.load(f"{run}/latest.safetensors").model for run in "ab")
    np.testing.assert_equal(resumed.state_dict(), straight.state_dict())
    assert (resumed.attention.bilinear.weight.data != early).all()
    assert run("predict", "toy.json", "--model=a", "--out=answers.json")[0] == 0
    assert all(json.loads((tmp_path / "answers.json").read_bytes()).values())
    assert run(*ask, "--html=why.html")[0] == 0
    assert '"title": "Attention"' in (tmp_path / "why.html").read_text("utf-8")
    shown = Reader.load("a").explain(*TEXT).map("attention.weights")
    assert (shown.rows, shown.columns) == (PASSAGE, QUESTION)

    for words in (ask, ["train", "--resume", "--out=a"]):
        status, message = run(*words, plugin=())
        assert (status, "'mine'" in message, "--plugin" in message) == (1, True, True)
        assert "damaged" not in message
    for old, new, expected in [
        ("bias=False", "bias=True", "lacks ['attention.bilinear.bias']"),
        ("question.mT", "question", "mine.py, line 14: scores = "),
        ("class Mine", "clas Mine", "not valid Python"),
    ]:
        (tmp_path / "mine.py").write_text(PLUGIN.replace(old, new), "utf-8")
        status, message = run(*ask)
        assert (status, expected in message) == (1, True), message
    assert "is not a file" in run(*ask, plugin=("--plugin=mine",))[1]


class Mixer(nn.Module):
    def __init__(self, features, hidden, width=6):
        self.narrow, self.attend = nn.Linear(features, width), nn.MultiheadAttention(width, 2)
        self.hidden = hidden

    def forward(self, x, mask):
        return self.attend(self.narrow(x), mask=mask)[0]


class Backwards(nn.Module):
    """Its maps have names alone, and the last has an axis that is no text."""

    attention_maps = ("asking", "slots")

    def __init__(self, features, question_features):
        self.match, self.ends = nn.Linear(features, question_features), nn.Linear(features, 2)

    def forward(self, context, question, context_mask, question_mask):
        asking = minirc.softmax(question @ self.match(context).mT, mask=context_mask[:, None])
        slots = minirc.softmax(context[..., :3])
        return self.ends(context).mT + asking[:, :1], asking, slots


def test_parts_in_every_slot_are_saved_and_get_the_right_words(tmp_path, caplog):
    part("encoding", "mixer")(part("modeling", "mixer")(Mixer))
    part("output", "backwards")(Backwards)
    reader = tiny_reader(encoding="mixer", modeling="mixer", output="backwards")
    assert reader.model.encoder.hidden == TINY["hidden"]
    reader.save(tmp_path / "model")
    why = Reader.load(tmp_path / "model").explain(*TEXT)
    assert why.answer == reader.answer(*TEXT)
    assert {m.layer: (m.rows, m.columns) for m in why.maps if "attention" not in m.layer} == {
        "encoder.attend.weights": (PASSAGE, PASSAGE),
        "encoder.attend.weights#2": (QUESTION, QUESTION),
        "modeling.attend.weights": (PASSAGE, PASSAGE),
        "output.asking": (QUESTION, PASSAGE),
    }
    assert "output.slots is not shown" in caplog.text


def test_axes_declared_the_wrong_way_round_are_refused(monkeypatch):
    monkeypatch.setattr(nn.BasicAttention, "attention_maps", {"map": ("question", "passage")})
    with pytest.raises(InputError, match=r"declares attention\.map as"):
        tiny_reader("baseline").explain("Owls hunt mice at night", "Who?")


class Halved(nn.BiDAF):
    def similarity(self, context, question):
        return super().similarity(context, question) / 2


@pytest.mark.parametrize(
    ("replace", "named"),
    [
        (lambda model: setattr(model, "attention", Halved(8)), "`attention` is your Halved"),
        (lambda model: setattr(model.attention, "similarity", np.dot), "attention.similarity"),
        (lambda model: setattr(model, "modeling", None), "`modeling` is missing"),
        (lambda model: setattr(model.encoder.positions, "dim", 3), "encoder.positions.dim"),
        (lambda model: setattr(model.output, "heads", nn.Linear(8, 2)), "output.heads.bias"),
    ],
)
def test_an_unregistered_replacement_is_refused_at_saving(replace, named, tmp_path):
    reader = tiny_reader(encoding="transformer")
    replace(reader.model)
    with pytest.raises(InputError, match=f"{named}.*minirc.reader.part"):
        reader.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"__init__": lambda self: None}, r"Write `__init__\(self, features\)`"),
        ({"forward": lambda self, c, q: c}, r"needs `def forward\(self, context, question, "),
        ({"forward": lambda self, c, q, *masks: None}, "must return a Tensor"),
        ({"forward": lambda self, c, q, *masks: q}, r"returned \(2, 3, 8\); expected .*length=7"),
        ({"out_features": 5}, "out_features=5"),
    ],
)
def test_a_part_that_does_not_fit_is_told_why(members, message):
    fine = {"__init__": lambda self, features: None, "forward": lambda self, c, q, *masks: c}
    part("attention", "mine")(type("Mine", (nn.Module,), fine | members))
    with pytest.raises(InputError, match=message):
        tiny_reader(attention="mine")


def test_slots_and_names_are_checked():
    for slot, name, message in [
        ("encoder", "mine", "choose from encoding"),
        ("attention", "a+b", "cannot name"),
        ("attention", "bidaf", "another name"),
    ]:
        with pytest.raises(InputError, match=message):
            part(slot, name)(Halved)
