import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import minirc
from minirc import InputError, Reader
from minirc.models import checkpoints
from minirc.reader import PRESETS, train
from tests.support.readers import tiny_reader

FORMAT_1 = Path(__file__).parent / "format-1"  # never regenerate it: every version must open it


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_reader_answers_the_same(preset, tmp_path, device):
    reader, text = tiny_reader(preset), ("Owls hunt in İzmir at night.", "When?")
    reader.save(tmp_path / "best.safetensors")
    answer, expected = Reader.load(tmp_path, device).answer(*text), reader.answer(*text)
    assert answer.text == expected.text
    assert answer.probability == pytest.approx(expected.probability, rel=1e-4)


def test_a_run_of_format_1_opens_answers_and_resumes(tmp_path):
    expected = json.loads((FORMAT_1 / "expected.json").read_bytes())
    answer = Reader.load(FORMAT_1).answer(expected["context"], expected["question"])
    assert answer.text == expected["text"]
    assert answer.probability == pytest.approx(expected["probability"], rel=1e-4)

    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    train(folder, resume=True, train=folder / "questions.json", steps=21)
    last = json.loads((folder / "metrics.jsonl").read_bytes().splitlines()[-1])
    assert (last["step"], last["loss"]) == (21, pytest.approx(expected["next_loss"], rel=1e-4))


def test_opening_a_checkpoint_does_not_use_up_the_seed():
    Reader.load(FORMAT_1)
    after = minirc.nn.Linear(2, 2).weight.data
    minirc.seed(0)
    np.testing.assert_array_equal(minirc.nn.Linear(2, 2).weight.data, after)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_damaged_and_foreign_files_get_a_message_and_run_no_code(tmp_path):
    path, good = tmp_path / "model", (FORMAT_1 / "best.safetensors").read_bytes()
    for content, message in [
        (b"", "not a minirc checkpoint"),
        (good[:100], "cut short"),
        (good[:-1], "cut short"),
        (good.replace(b"model.chars.bias", b"model.chars.bian"), "chars.bias"),
        (good.replace(b"hidden", b"hiddem"), "hiddem"),
        (pickle.dumps(Touch(tmp_path / "ran")), "not a minirc checkpoint"),
        (safetensors.numpy.save({"w": np.ones(1)}), "not one that minirc wrote"),
        (safetensors.numpy.save({"w": np.ones(1)}, {"minirc": "[]"}), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message) as error:
            Reader.load(path)
        assert str(path) in str(error.value)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", 99)
        tiny_reader().save(tmp_path / "model")
    with pytest.raises(InputError, match=r"format 99.*upgrade minirc"):
        Reader.load(tmp_path / "model")


def test_a_mistyped_path_is_not_taken_for_a_hub_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs/bidaf").mkdir(parents=True)
    Path("runs/bidaf/metrics.jsonl").touch()
    for source, message in [("runs/bidfa", "does not exist"), ("runs", "holds no best")]:
        with pytest.raises(InputError, match=message):
            Reader.load(source)
