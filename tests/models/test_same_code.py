"""A checkpoint opens on the code that it was saved with, and on no other without being told to."""

import numpy as np
import pytest

import minirc
from minirc import InputError, Reader, Tensor, nn
from minirc.autograd.arithmetic import matmul
from minirc.lm import LanguageModel
from minirc.reader import PRESETS
from minirc.reader.parts import PARTS
from tests.support.readers import tiny_reader

REFUSAL = r"(has changed|now fails).*hanged code.*--allow-changed-code.*allow_changed_code\(\)"


class Halved(nn.BiDAF):
    def similarity(self, context, question):
        return super().similarity(context, question) / 2


class Uncentred(nn.LayerNorm):
    def forward(self, x):
        return x / (x * x).mean(axis=-1, keepdims=True).sqrt() * self.weight + self.bias


def scrambled(subject, spread=0.5):
    """Weights as large as training makes them. Those of a new model hide most changes."""
    for parameter in subject.model.parameters():
        parameter.data = spread * minirc.randn(*parameter.shape).data
    return subject


def tiny_lm():
    return LanguageModel(nn.GPT(3, 8, 2, 2, context=6, dropout=0.5), "abc")


CHANGES = {
    "a class": (tiny_reader, Reader.load, nn, "BiDAF", Halved),
    "a method": (tiny_reader, Reader.load, nn.BiDAF, "similarity", lambda _, c, q: c @ q.mT),
    "an operation": (tiny_reader, Reader.load, Tensor, "sigmoid", lambda x: x.tanh()),
    "a norm": (tiny_lm, LanguageModel.load, nn, "LayerNorm", Uncentred),
    "an activation": (tiny_lm, LanguageModel.load, nn.feed_forward, "gelu_tanh", minirc.relu),
    "the mask": (tiny_lm, LanguageModel.load, nn, "causal_mask", lambda n, m, _: np.eye(n, m) < 2),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("when", ["saving", "loading"])
def test_code_that_differs_between_saving_and_loading_is_refused(change, when, tmp_path, caplog):
    make, load, *patching = CHANGES[change]
    with pytest.MonkeyPatch.context() as patch:
        if when == "saving":
            patch.setattr(*patching)
        scrambled(make()).save(tmp_path / "model")
        load(tmp_path / "model")
        assert "output has changed" not in caplog.text
        patch.undo() if when == "saving" else patch.setattr(*patching)
        with pytest.raises(InputError, match=REFUSAL):
            load(tmp_path / "model")
        with minirc.allow_changed_code():
            load(tmp_path / "model")
        assert "output has changed" in caplog.text


def test_changed_code_that_raises_is_not_taken_for_a_damaged_file(tmp_path, monkeypatch):
    tiny_lm().save(tmp_path / "model")
    monkeypatch.setattr(nn.LayerNorm, "forward", lambda _, x: x.reshape(7))
    with pytest.raises(InputError, match=REFUSAL):
        LanguageModel.load(tmp_path / "model")


@pytest.mark.parametrize("preset", [*PRESETS, "lm"])
def test_another_machines_rounding_never_trips_it(preset, tmp_path, monkeypatch):
    """Every product is off by ten units in its last place, in a model with huge weights."""
    subject = scrambled(tiny_lm() if preset == "lm" else tiny_reader(preset), spread=3)
    subject.save(tmp_path / "model")
    exact, rng = matmul.forward, np.random.default_rng(0)

    def rounded(a, b):
        y, backward = exact(a, b)
        noise = 10 * np.finfo(y.dtype).eps * abs(y).max() * rng.normal(size=y.shape)
        return y + noise.astype(y.dtype), backward

    monkeypatch.setattr(matmul, "forward", rounded)
    loaded = type(subject).load(tmp_path / "model")
    np.testing.assert_equal(loaded.model.state_dict(), subject.model.state_dict())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("make", [tiny_reader, tiny_lm])
def test_any_dtype_device_mode_or_open_block_saves_a_model_that_opens(
    make, dtype, device, tmp_path
):
    subject = scrambled(make())
    model = subject.model.astype(dtype).to(device).train()
    edits = nn.knock_out(model, list(nn.probes.taps.attention_layers(model)))
    minirc.seed(1)
    with minirc.fast(), nn.edit_attention(model, edits), nn.record_attention(model) as recorded:
        subject.save(tmp_path / "model")
    type(subject).load(tmp_path / "model")
    assert (recorded, model.training) == ({}, True)
    drawn = minirc.randn().item()
    minirc.seed(1)
    assert minirc.randn().item() == drawn


def test_a_part_that_draws_its_own_random_numbers_still_opens(tmp_path, monkeypatch):
    class Noisy(nn.SoftmaxOutput):
        def forward(self, context):
            return super().forward(context + np.random.default_rng().normal(size=context.shape))

    monkeypatch.setitem(PARTS["output"], "noisy", Noisy)
    tiny_reader(output="noisy").save(tmp_path / "model")
    assert type(Reader.load(tmp_path / "model").model.output) is Noisy


def test_an_older_checkpoint_opens_on_any_code_and_names_its_patches(tmp_path, monkeypatch, caplog):
    checkpoint = scrambled(tiny_reader()).checkpoint()
    del checkpoint.description["example"], checkpoint.description["changed_code"]
    checkpoint.description["patched"] = ["BiDAF.similarity"]
    monkeypatch.setattr("minirc.models.checkpoints.FORMAT", 1)
    checkpoint.save(tmp_path / "model")
    monkeypatch.setattr(nn, "BiDAF", Halved)
    Reader.load(tmp_path / "model")
    assert "BiDAF.similarity had been replaced" in caplog.text
