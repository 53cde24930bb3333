"""From transformers, through fine-tuning in minirc, and back: only the weights have changed."""

import json

import numpy as np
import pytest

from minirc import lm, nn, reader
from minirc.lm import BPE, LanguageModel
from minirc.lm.tokens import BytePairs
from minirc.squad import read_questions
from minirc.training import learning_curve
from tests.support.readers import write_toy_file
from tests.support.tokenizers import bert_tokenizer

torch = pytest.importorskip("torch")
tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.peer

TEXT = "Ida walked 120 miles.\nOtto's café , 中文 is shut  !\n"
AWKWARD = TEXT + " <pad>ida<|user|>  12 [SEP] CAFÉ <new>"
ADDED = ["<|endoftext|>", "<|user|>", "<new>"]
TEMPLATE = "{% for m in messages %}<|user|>{{ m.content }}{% endfor %}"
SIZES = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr(learning_curve, "save_curve", lambda *arguments: None)


def write(path, **fields):
    path.write_text(json.dumps(fields), "utf-8")


def save_gpt2(folder, **settings):
    tokenizer = BytePairs(BPE.train(TEXT, 280, special_tokens=["<|endoftext|>"])).in_library()
    tokenizer.add_special_tokens(["<|user|>"])
    config = transformers.GPT2Config(vocab_size=284, resid_pdrop=0.25, eos_token_id=279, **SIZES)
    model = transformers.GPT2LMHeadModel(config).to(torch.bfloat16)
    model.generation_config.update(do_sample=True, temperature=0.3)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    write(folder / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer", **settings)
    return tokenizer


@pytest.mark.parametrize("lora", [None, 2])
def test_a_chat_model_comes_out_as_it_went_in(tmp_path, lora):
    base, out, text = tmp_path / "base", tmp_path / "out", tmp_path / "text.txt"
    tokenizer = save_gpt2(base, padding_side="left", additional_special_tokens=["<|user|>"])
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(  # which GPT2Tokenizer would drop
        [tokenizers.pre_tokenizers.Digits(True), tokenizer.pre_tokenizer]
    )
    tokenizer.save(str(base / "tokenizer.json"))
    write(base / "special_tokens_map.json", pad_token={"content": "<pad>", "lstrip": False})
    (base / "chat_template.jinja").write_text(TEMPLATE, "utf-8")
    text.write_text(TEXT * 9, "utf-8")
    lm.train(tmp_path / "run", text=text, model=base, lora=lora, steps=1, length=8)
    (ours := LanguageModel.load(tmp_path / "run")).export(out)

    old, new = map(transformers.AutoTokenizer.from_pretrained, (base, out))
    for name in ("chat_template", "pad_token", "pad_token_id", "eos_token", "padding_side"):
        assert getattr(new, name) == getattr(old, name) is not None
    assert new(AWKWARD).input_ids == ours.encode(AWKWARD)
    old, new = map(transformers.AutoModelForCausalLM.from_pretrained, (base, out))
    assert new.generation_config == old.generation_config
    assert (new.dtype, new.config.resid_pdrop, new.config.attn_pdrop) == (torch.float32, 0.25, 0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"add_prefix_space": True},
        {"pad_token": "<pad>"},
        {"added_tokens_decoder": {i: {"content": text} for i, text in enumerate(ADDED, 279)}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_gpts_tokenizer_config_has_the_last_word(tmp_path, settings):
    alone = save_gpt2(tmp_path, **settings).encode(AWKWARD).ids
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)(AWKWARD).input_ids
    assert LanguageModel.load(tmp_path).encode(AWKWARD) == theirs != alone


def save_bert(folder, texts, lowercase, **settings):
    tokenizer = bert_tokenizer([*texts, "ida cafe Cafe 中 文"])
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=lowercase)
    config = transformers.BertConfig(
        vocab_size=tokenizer.get_vocab_size(), hidden_dropout_prob=0.25, num_labels=1, **SIZES
    )
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    write(folder / "tokenizer_config.json", model_max_length=99, **settings)


@pytest.mark.parametrize("lowercase", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_lower_case": True, "strip_accents": False},
        {"do_lower_case": False, "strip_accents": True, "tokenize_chinese_chars": False},
        {"do_lower_case": False, "tokenizer_class": "BertTokenizer"},
        {"do_lower_case": False, "tokenizer_class": "PreTrainedTokenizerFast"},
    ],
    ids=str,
)
def test_a_berts_tokenizer_config_has_the_last_word(tmp_path, lowercase, settings):
    save_bert(tmp_path, [TEXT], lowercase, **settings)
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)(AWKWARD).input_ids
    assert reader.load_bert(tmp_path)[1].encode(AWKWARD).ids == theirs


def test_a_classifier_comes_out_as_a_reader_with_its_settings(tmp_path):
    write_toy_file(toy := tmp_path / "toy.json", passages=2)
    save_bert(
        tmp_path / "base", [q.context for q in read_questions(toy)], True, do_lower_case=False
    )
    reader.train(tmp_path / "run", model=tmp_path / "base", train=toy, steps=1)
    (ours := reader.Reader.load(tmp_path / "run")).export(out := tmp_path / "out")
    tokenizer = transformers.AutoTokenizer.from_pretrained(out)
    assert tokenizer(AWKWARD).input_ids[1:-1] == ours.pieces(AWKWARD).ids
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(out)
    assert (model.config.hidden_dropout_prob, tokenizer.model_max_length) == (0.25, 99)


@pytest.mark.parametrize("dropout", [0, 0.2])
def test_a_new_model_has_the_dropout_that_it_was_trained_with(tmp_path, dropout):
    LanguageModel(nn.GPT(2, 4, 2, 1, dropout=dropout), "ab").export(tmp_path)
    config = transformers.AutoConfig.from_pretrained(tmp_path)
    assert (config.resid_pdrop, config.embd_pdrop, config.attn_pdrop) == (dropout, 0, 0)


@pytest.mark.parametrize("window", [1, 2])
@pytest.mark.parametrize("design", [{}, {"norm": "rms", "activation": "swiglu", "bias": False}])
def test_a_short_window_generates_the_same_text(tmp_path, window, design):
    model = nn.GPT(8, 16, 2, 2, positions="rotary", window=window, tied=False, **design)
    rng = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.data = rng.normal(0, 0.5, parameter.shape).astype(np.float32)
    (ours := LanguageModel(model, "abcdefgh")).export(tmp_path)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    for prompt in ("abc", "hgfe", "d"):
        ids = theirs.generate(torch.tensor([ours.encode(prompt)]), max_new_tokens=12)[0].tolist()
        assert ours.decode(ids) == prompt + ours.generate(prompt, 12, temperature=0)
