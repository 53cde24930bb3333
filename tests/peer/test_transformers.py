"""Export, BERT's folders and decoding, against transformers on tiny models."""

import numpy as np
import pytest

import minirc
from minirc import nn
from minirc.lm import BPE, LanguageModel, evaluate
from minirc.models.huggingface import Published, exporting
from minirc.models.huggingface.tables import FAMILIES
from minirc.reader import load_bert
from minirc.reader.pretrained.bert_reader import PretrainedReader
from tests.support.tokenizers import bert_tokenizer, llama2_tokenizer

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.peer

TEXT = "Ida walked.\nOtto's café , 中 is shut  !\n"
ROTARY, RMS = {"positions": "rotary"}, {"positions": "rotary", "norm": "rms"}


def stirred(model, spread=0.4):
    rng = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.data = rng.normal(0, spread, parameter.shape).astype(np.float32)
    return model


def opened(folder, kind="CausalLM"):
    model, problems = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(problems.values())
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("tokens", ["characters", "bpe", "published"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tied": False, "bias": False, "activation": "relu", "eps": 0.1, "window": 64},
        ROTARY | {"tied": False},
        ROTARY | {"kv_heads": 2, "window": 3, "bias": False, "rotary_base": 50.0, "eps": 0.1},
        RMS | {"activation": "gelu", "kv_heads": 1, "feed_forward": 7, "eps": 0.1},
        RMS | {"activation": "swiglu", "tied": False, "rotary_base": 50.0},
        RMS | {"activation": "swiglu", "bias": False, "window": 3},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_an_exported_gpt_gives_the_same_ids_and_logits(tmp_path, tokens, options):
    tokenizer = {
        "characters": lambda: "".join(sorted(set(TEXT))),
        "bpe": lambda: BPE.train(TEXT, 270),
        "published": llama2_tokenizer,
    }[tokens]()
    model = nn.GPT(64 if tokens == "published" else len(tokenizer), 16, 4, 2, context=64, **options)
    if tokens == "bpe":
        nn.add_lora(model, rank=8)
    lm = LanguageModel(stirred(model), tokenizer)
    lm.export(tmp_path)
    theirs, their_tokenizer = opened(tmp_path)
    inputs = their_tokenizer(TEXT, return_tensors="pt")
    ids = lm.encode(TEXT)
    assert inputs.input_ids.tolist() == [ids]
    assert their_tokenizer.decode(ids) == lm.decode(ids)
    np.testing.assert_allclose(theirs(**inputs).logits, lm.model([ids]).data, atol=2e-4)
    assert isinstance(model.blocks[0].attention.key, nn.LoRA) == (tokens == "bpe")


def their_trial(folder, family, activation):
    tiny, ids = exporting.tiny_model(family, activation), torch.tensor(exporting.TRIAL_IDS)
    exporting.write(folder, Published(tiny, llama2_tokenizer()))
    if family.model is nn.GPT:
        output = opened(folder)[0].double()(ids).logits.numpy()
    else:
        is_separator = (ids == 2).long()
        segments = {"token_type_ids": (is_separator.cumsum(1) - is_separator).sign()}
        model = opened(folder, "QuestionAnswering")[0].double()
        out = model(ids, **segments) if family.model_type == "bert" else model(ids)
        output = np.stack([out.start_logits, out.end_logits])
    return exporting.sums_of(output.ravel()[np.linspace(0, output.size - 1, 64).astype(int)])


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.model_type)
def test_the_stored_trials_are_what_transformers_computes(tmp_path, family):
    assert family.trials.keys() == set(family.activations.values())
    for activation, stored in family.trials.items():
        found = their_trial(tmp_path / activation, family, activation)
        np.testing.assert_allclose(found, stored, atol=5e-5)


@pytest.mark.parametrize("separator", [3, None])
def test_an_exported_reader_gives_the_same_ids_and_logits(tmp_path, separator):
    tokenizer = bert_tokenizer([TEXT])
    model = nn.BERT(tokenizer.get_vocab_size(), 8, 2, 2, head="answer", separator=separator)
    reader = PretrainedReader(stirred(model), tokenizer)
    reader.export(tmp_path)
    theirs, their_tokenizer = opened(tmp_path, "QuestionAnswering")
    inputs = their_tokenizer(["Ida is", "Ida"], [TEXT, TEXT], padding=True, return_tensors="pt")
    ids = reader._prepare([(TEXT, "Ida is")])[0].windows[0].input
    assert inputs.input_ids[0].tolist() == ids
    out = theirs(**inputs)
    np.testing.assert_allclose(
        [out.start_logits[0], out.end_logits[0]], model([ids]).data[0], atol=1e-4
    )


@pytest.mark.parametrize("family", ["Bert", "DistilBert"])
@pytest.mark.parametrize(
    "kind", ["Model", "ForMaskedLM", "ForQuestionAnswering", "ForSequenceClassification"]
)
def test_a_folder_opens_with_any_head(tmp_path, family, kind):
    tokenizer, made = bert_tokenizer([TEXT]), getattr(transformers, family + kind)
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2}
    sizes |= {"intermediate_size" if family == "Bert" else "hidden_dim": 12}
    torch.manual_seed(0)
    theirs = made(made.config_class(vocab_size=tokenizer.get_vocab_size(), **sizes)).eval()
    for parameter in theirs.requires_grad_(False).parameters():
        parameter.normal_(std=0.5)
    theirs.save_pretrained(tmp_path)
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    pair = tokenizer.encode("Ida is", TEXT)
    inputs = {"token_type_ids": torch.tensor([pair.type_ids])} if family == "Bert" else {}
    out = theirs(torch.tensor([pair.ids]), output_hidden_states=True, **inputs)
    if kind == "ForQuestionAnswering":
        expected = np.stack([out.start_logits, out.end_logits], axis=1)
    else:
        expected = out.logits if kind == "ForMaskedLM" else out.hidden_states[-1]
    np.testing.assert_allclose(load_bert(tmp_path)[0]([pair.ids]).data, expected, atol=1e-4)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    minirc.seed(0)
    bpe, folder = BPE.train("ab ab ba aab b\n" * 3, 262), tmp_path_factory.mktemp("gpt")
    model = stirred(nn.GPT(len(bpe), 16, 2, 2, context=64, tied=False), 0.3)
    model.norm.bias.data[0] = 4  # so that a handful of tokens are likely, and they repeat
    model.output.weight.data[0] = -2
    model.output.weight.data[0, [*bpe.encode("a\nb"), *range(256, 262)]] = 1
    (lm := LanguageModel(model, bpe)).export(folder)
    return lm, *opened(folder)


@pytest.mark.parametrize("beams", [1, 2, 5])
@pytest.mark.parametrize("penalty", [1.0, 1.6])
@pytest.mark.parametrize("ending", ["length", "token", "two tokens", "stop", "two stops"])
def test_decoding_is_transformers(pair, monkeypatch, beams, penalty, ending):
    lm, theirs, tokenizer = pair
    ends = {"token": lm.encode("\n"), "two tokens": lm.encode("\nb")}.get(ending, [])
    stop = {"stop": ["b a"], "two stops": ["\n", "aa"]}.get(ending)
    monkeypatch.setattr(lm.tokenizer, "ends", ends)
    texts = set()
    for prompt in ("a", "ab b", "ba\naab", " b b", "aab ab\n"):
        ids = torch.tensor([lm.encode(prompt)])
        written = theirs.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=12,
            num_beams=beams,
            repetition_penalty=penalty,
            eos_token_id=ends or None,
            pad_token_id=0,
            stop_strings=stop,
            tokenizer=tokenizer,
        )[0, ids.shape[1] :].tolist()
        texts.add(expected := lm.decode([token for token in written if token not in ends]))
        assert (
            lm.generate(prompt, 12, beams=beams, repetition_penalty=penalty, stop=stop) == expected
        )
    assert len(texts) > 1


def test_the_loss_is_transformers(pair):
    lm, theirs, _ = pair
    ids = torch.tensor([lm.encode("\n") + lm.encode("ab ba aab")])
    assert evaluate(lm, "ab ba aab")["loss"] == pytest.approx(
        theirs(ids, labels=ids).loss.item(), abs=1e-4
    )
