"""What may be exported, and that minirc opens it again. tests/peer/ opens it in transformers."""

import dataclasses
import operator

import numpy as np
import pytest

from minirc import InputError, nn
from minirc.lm import BPE, LanguageModel, bpe
from minirc.models.huggingface.tables import FAMILIES
from minirc.nn import causal_attention, gpt, slots

pytest.importorskip("tokenizers")

TEXT = "Ida walked 120 miles.\nOtto's café , 中 is shut  !\n"
ALPHABET = "".join(sorted(set(TEXT)))
ROTARY, RMS = {"positions": "rotary"}, {"positions": "rotary", "norm": "rms"}


def language_model(tokenizer=ALPHABET, **options):
    lm = LanguageModel(nn.GPT(len(tokenizer), 8, 2, 1, **{"context": 128, **options}), tokenizer)
    return stirred(lm)


def stirred(lm):
    rng = np.random.default_rng(0)
    for parameter in lm.model.parameters():
        parameter.data = rng.normal(0, 0.4, parameter.shape).astype(np.float32)
    return lm


def assert_refused(lm, folder, why):
    with pytest.raises(InputError, match=why):
        lm.export(folder / "out")
    assert not list(folder.glob("out/*"))


@pytest.mark.parametrize("tokenizer", [ALPHABET, BPE.train(TEXT, 270)], ids=["characters", "bpe"])
@pytest.mark.parametrize(
    "options",
    [
        {"bias": False, "dropout": 0.2},
        ROTARY | {"tied": False},
        ROTARY | {"kv_heads": 1, "window": 3, "rotary_base": 50.0},
        RMS | {"activation": "gelu", "feed_forward": 7, "eps": 0.1},
        RMS | {"activation": "swiglu"},
        RMS | {"activation": "swiglu", "bias": False, "window": 3},
    ],
    ids=["gpt2", "the default", "starcoder2", "arcee", "llama", "mistral"],
)
def test_minirc_opens_what_it_exports(tmp_path, tokenizer, options):
    (lm := language_model(tokenizer, **options)).export(tmp_path)
    again, ids = LanguageModel.load(tmp_path), lm.encode(TEXT)
    assert again.encode(TEXT) == ids
    np.testing.assert_allclose(again.model([ids]).data, lm.model.eval()([ids]).data, atol=1e-5)
    assert again.generate("Ida", 5, seed=0) == lm.generate("Ida", 5, seed=0)


def test_an_exported_alphabet_names_the_characters_that_it_lacks(tmp_path):
    language_model().export(tmp_path)
    with pytest.raises(InputError, match=r"does not know: 2 \('Z', 'ü'\)"):
        LanguageModel.load(tmp_path).encode("Zü Ida")


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"norm": "rms"}, {"norm": "layer"}),
        ({"kv_heads": 1}, {"kv_heads": 2}),
        ({"window": 3}, {"window": None}),
        ({"positions": "none"}, {"positions": "learned"}),
        (ROTARY | {"activation": "swiglu"}, {"activation": "relu"}),
        (RMS | {"activation": "swiglu", "window": 3}, {"window": None}),
    ],
)
def test_a_design_without_a_class_is_refused_and_the_nearest_is_not(tmp_path, options, nearest):
    [(name, value)] = nearest.items()
    why = f"has {name}={value!r} where this model has {name}={options[name]!r}"
    assert_refused(language_model(**options), tmp_path, why)
    language_model(**options | nearest).export(tmp_path / "out")


def test_rotary_heads_of_odd_width_are_refused(tmp_path):
    lm = LanguageModel(nn.GPT(2, 6, 2, 1, positions="rotary"), "ab")
    assert_refused(lm, tmp_path, "even number of features")


@pytest.mark.parametrize("slot", ["attention", "feed_forward"])
def test_a_students_part_is_refused(tmp_path, monkeypatch, slot):
    makers = {"attention": nn.CausalSelfAttention, "feed_forward": lambda dim: nn.Linear(dim, dim)}
    monkeypatch.setitem(slots.PARTS[slot], "mine", makers[slot])
    assert_refused(language_model(**{slot: "mine"}), tmp_path, f"this model has {slot}='mine'")


def test_an_edited_causal_mask_is_refused(tmp_path, monkeypatch):
    lm, stock = language_model(), causal_attention.causal_mask
    monkeypatch.setattr(causal_attention, "causal_mask", lambda n, m, _=None: stock(n, m, 16))
    assert_refused(lm, tmp_path, "`causal_mask` is replaced by test_exporting.py")


def test_a_change_that_runs_no_foreign_line_shows_in_the_numbers(tmp_path, monkeypatch):
    lm, always = language_model(), property(operator.attrgetter("far"), operator.is_)
    monkeypatch.setattr(nn.CausalSelfAttention, "far", 300, raising=False)  # beyond its context
    monkeypatch.setattr(nn.CausalSelfAttention, "window", always, raising=False)
    assert_refused(lm, tmp_path, "a layer is edited or patched")


def test_a_patched_adapter_is_refused(tmp_path, monkeypatch):
    def forward(self, x):
        return nn.Linear.forward(self, x) + x @ self.down @ self.up * self.alpha / self.rank**0.5

    nn.add_lora((lm := language_model()).model, rank=4)
    stirred(lm).export(tmp_path / "stock")
    monkeypatch.setattr(nn.LoRA, "forward", forward)
    assert_refused(lm, tmp_path, "`LoRA.forward` is replaced")


def test_a_patched_tokenizer_is_refused(tmp_path, monkeypatch):
    lm = language_model(BPE.train(TEXT, 290))
    monkeypatch.setattr(bpe, "WORD", bpe.re.compile(r"(?s).{1,2}"))
    assert_refused(lm, tmp_path, "the written tokenizer gives other ids")


def test_a_layer_that_was_changed_by_hand_is_refused(tmp_path):
    (lm := language_model(context=1024)).model.blocks[0].attention.window = 900
    assert_refused(lm, tmp_path, r"blocks\.0\.attention\.window")


def test_a_new_option_is_refused_once_it_is_used(tmp_path, monkeypatch):
    field = ("logit_cap", float, dataclasses.field(default=0.0, kw_only=True))
    options = dataclasses.make_dataclass("Options", [field], bases=(gpt.GPTOptions,), frozen=True)
    monkeypatch.setattr(gpt, "GPTOptions", options)
    assert_refused(language_model(logit_cap=30.0), tmp_path, "this model has logit_cap=30.0")


def test_every_option_is_in_a_table():
    for kind, options in ((nn.GPT, gpt.GPTOptions), (nn.BERT, nn.bert.BERTOptions)):
        mapped = {name for f in FAMILIES if f.model is kind for name in (*f.keys, *f.fixed)}
        assert {f.name for f in dataclasses.fields(options)} - mapped <= {"attention", "dropout"}
