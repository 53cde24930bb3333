"""Published models: tiny ones written here, and the real ones beside transformers."""

import json
import re

import numpy as np
import pytest

from minirc import InputError, nn, no_grad
from minirc.lm import LanguageModel, evaluate, head_scores, logit_lens, patch_heads, patch_stream
from minirc.lm.tokens import WordPieces
from minirc.viz.text_page import save_page
from tests.support.tokenizers import PIECES, llama2_tokenizer

GPT2, LLAMA = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
STORY = "<|endoftext|>After {0} and {1} went to the store, {2} gave a bottle of milk to"
LLAMA_CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 256,
    "hidden_size": 16,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "intermediate_size": 12,
    "max_position_embeddings": 16,
}


def byte_tokenizer():
    library = pytest.importorskip("tokenizers")
    alphabet = sorted(library.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = library.Tokenizer(library.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = library.decoders.ByteLevel()
    return tokenizer


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["T5ForConditionalGeneration"]}, "names .*T5ForConditionalGeneration"),
        ({"model_type": "qwen2"}, "names .*qwen2"),
        ({"rope_scaling": {"rope_type": "llama3"}}, 'rope_type is "llama3"'),
        ({"rope_scaling": {"type": "linear"}}, 'type is "linear"'),
        ({"rope_parameters": {"rope_type": "yarn"}}, 'rope_type is "yarn"'),
        ({"head_dim": 8}, "head_dim is 8"),
        ({"is_causal": False}, "is_causal is false"),
        ({"model_type": "gpt2", "is_causal": False}, "is_causal is false"),
        ({"model_type": "gpt2", "activation_function": "silu"}, 'activation_function is "silu"'),
    ],
)
def test_another_architecture_is_refused_from_its_config_alone(change, message, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA_CONFIG | change), "utf-8")
    with pytest.raises(InputError, match=message):
        LanguageModel.load(tmp_path)


def test_a_stream_gives_whole_characters_and_stops_at_the_end_token(monkeypatch):
    lm = LanguageModel(nn.GPT(256, 2, 1, 1), WordPieces(byte_tokenizer(), 0, ends=[0]))
    written = [*lm.encode("é中a"), 0, *lm.encode("b")]
    monkeypatch.setattr("minirc.lm.language_model.continuation", lambda *_: iter(written))
    assert list(lm.stream("ü")) == ["é", "中", "a"]
    assert list(lm.stream("ü", 3)) == ["é", "\ufffd"]
    with pytest.raises(InputError, match="not valid Unicode"):
        lm.encode("a\udcff")


def test_a_model_that_ends_its_text_at_once_says_so(monkeypatch, caplog):
    lm = LanguageModel(nn.GPT(256, 2, 1, 1), WordPieces(byte_tokenizer(), 0, ends=[0]))
    for written, told in (([5, 0], False), ([0], True)):
        monkeypatch.setattr("minirc.lm.language_model.continuation", lambda *_, w=written: iter(w))
        assert len(lm.generate("a")) == len(written) - 1
        assert ("ended its text at once" in caplog.text) == told


@pytest.fixture
def llama2():
    return LanguageModel(nn.GPT(len(PIECES), 4, 1, 1), WordPieces(llama2_tokenizer(), 1, ends=[2]))


@pytest.mark.parametrize("before", ["Ida walk", "Ida talk"])  # "▁talking" is one token
def test_a_token_is_encoded_in_its_context(llama2, before):
    for text in ("ing", " ing", " walk"):
        assert llama2.tokenizer.encode(text, before) == [PIECES.index(text.replace(" ", "▁"))]
    with pytest.raises(InputError, match=r"must be one token, and is \['<unk>'\]"):
        patch_heads(llama2, before, before, "?", "ed")


def test_a_token_is_labelled_in_its_context(llama2, tmp_path):
    assert llama2.tokens("Ida walking ing") == ["<s>", " Ida", " walk", "ing", " ing"]
    for ranking in (llama2.next_tokens("Ida", 99), logit_lens(llama2, "Ida", 99)[0]):
        assert {"ing", " ing", " "} <= dict(ranking).keys()
    save_page(llama2, "Ida talk", "ing ed", tmp_path / "page.html")
    data = re.search(r'id="data">(.*)</script>', (tmp_path / "page.html").read_text("utf-8"))
    assert json.loads(data[1])["view"]["words"] == ["<s>", " Ida", " talk", "ing", " ed"]


def largest_difference(source, ids):
    import torch
    from transformers import AutoModelForCausalLM

    with torch.no_grad(), no_grad():
        theirs = AutoModelForCausalLM.from_pretrained(source).float()(torch.tensor(ids)).logits
        return np.abs(LanguageModel.load(source).model(ids).data - theirs.numpy()).max()


@pytest.mark.peer
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("kind", ["GPT2", "Llama"])
def test_a_folder_that_transformers_saved(kind, tied, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"vocab_size": 256, "n_embd": 16, "n_head": 2, "n_layer": 2, "n_inner": 12}
    sizes = sizes if kind == "GPT2" else LLAMA_CONFIG | {"rope_theta": 7.0, "attention_bias": tied}
    config = getattr(transformers, f"{kind}Config")(**sizes, tie_word_embeddings=tied)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data.normal_(std=0.5)
    model.save_pretrained(tmp_path)
    byte_tokenizer().save(str(tmp_path / "tokenizer.json"))
    assert largest_difference(tmp_path, np.arange(20).reshape(2, 10)) < 1e-4

    saved = json.loads((tmp_path / "config.json").read_bytes())
    (tmp_path / "config.json").write_text(json.dumps(saved | {"vocab_size": 300}), "utf-8")
    with pytest.raises(InputError, match="do not fit"):
        LanguageModel.load(tmp_path)


@pytest.mark.hub
@pytest.mark.peer
@pytest.mark.parametrize("name", [GPT2, "distilbert/distilgpt2", LLAMA])
def test_logits_agree_with_transformers(name):
    transformers = pytest.importorskip("transformers")
    text = (
        "In 1755 an earthquake, a fire and a wave destroyed much of Lisbon, and the café's 中 sign."
    )
    ids = transformers.AutoTokenizer.from_pretrained(name)(text).input_ids
    difference = largest_difference(name, np.array([ids]))
    print(name, difference)
    assert difference < 1e-3


@pytest.mark.hub
def test_the_llama_continues_a_prompt():
    text = LanguageModel.load(LLAMA).generate("The capital of Portugal is", 8, temperature=0)
    assert text == " the city of Lisbon. It is the"


def ranked(grid):
    return [f"{i}.{j}" for i, j in sorted(np.ndindex(grid.shape), key=lambda at: -grid[at])]


@pytest.mark.hub
def test_the_published_findings_on_gpt2():
    lm = LanguageModel.load(GPT2)
    prompt = "Alan Turing theorized that computers would one day become"
    assert lm.generate(prompt, 8, temperature=0) == " the most powerful machines on the planet."

    induction, previous = head_scores(lm).values()
    assert set(ranked(induction)[: (induction > 0.8).sum()]) == {"5.1", "5.5", "6.9", "7.2", "7.10"}
    assert np.argwhere(previous > 0.7).tolist() == [[4, 11]]

    story, others = STORY.format("John", "Mary", "John"), STORY.format("Tom", "Anna", "Tom")
    assert logit_lens(lm, story)[-1][0] == (" Mary", pytest.approx(0.7007, abs=1e-4))
    order = ranked(patch_heads(lm, story, others, " Mary", " Anna"))
    assert (set(order[:3]), set(order[-2:])) == ({"9.9", "10.0", "9.6"}, {"10.7", "11.10"})

    streams = patch_stream(lm, story, STORY.format("John", "Mary", "Mary"), " Mary", " John")
    assert streams.argmax(axis=1)[[0, -1]].tolist() == [10, 16]  # from the name to the last token


@pytest.mark.parametrize("options", [{}, {"cache": False}, {"beams": 2}], ids=str)
@pytest.mark.parametrize("context", [3, 8])
def test_the_start_token_stays_when_the_context_slides(options, context):
    model = nn.GPT(len(PIECES), 4, 1, 1, context=context, positions="rotary")
    lm, read = LanguageModel(model, WordPieces(llama2_tokenizer(), 1, ends=[])), []

    def forward(ids, cache=None, **more):
        if not (cache and len(cache[0])):
            read.append(ids[0, 0])
        return nn.GPT.forward(model, ids, cache, **more)

    model.forward = forward
    lm.generate("Ida", 20, **options)
    evaluate(lm, "Ida walk" + " walk" * 20)
    assert len(read) > 4
    assert set(read) == {1}


def test_a_top_k_of_0_is_no_cut(llama2):
    assert llama2.generate("Ida", 20, top_k=0, seed=1) == llama2.generate("Ida", 20, seed=1)
