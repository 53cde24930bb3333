"""A tiny DistilBERT with random weights, saved in the published format. Nothing is downloaded."""

import json
import math
import socket
import string
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from minirc import InputError, nn
from minirc.cli import main
from minirc.reader import Reader, load_bert

hub = pytest.importorskip("huggingface_hub")
tokenizers = pytest.importorskip("tokenizers")

DIM, HIDDEN, HEADS, LAYERS, POSITIONS = 8, 12, 2, 2, 32
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
PIECES = [
    *SPECIAL,
    *["Rome", "fell", "Who", "?", ".", "[", "]"],
    *string.ascii_letters,
    *(f"##{letter}" for letter in string.ascii_letters),
]
CONFIG = {
    "architectures": ["DistilBertForQuestionAnswering"],
    "model_type": "distilbert",
    "activation": "gelu",
    "vocab_size": len(PIECES),
    "dim": DIM,
    "hidden_dim": HIDDEN,
    "max_position_embeddings": POSITIONS,
    "n_heads": HEADS,
    "n_layers": LAYERS,
}
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
TOKENIZER = {
    "version": "1.0",
    "truncation": {"max_length": 8, "stride": 0, "strategy": "LongestFirst"},
    "added_tokens": [
        {"id": i, "content": piece, "special": True, **FLAGS} for i, piece in enumerate(SPECIAL)
    ],
    "normalizer": {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "lowercase": False,
    },
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {piece: i for i, piece in enumerate(PIECES)},
    },
}


def random_weights():
    matrices = {"qa_outputs": (2, DIM), "distilbert.embeddings.LayerNorm": (DIM,)}
    for layer in range(LAYERS):
        own = {f"attention.{name}_lin": (DIM, DIM) for name in ("q", "k", "v", "out")}
        own |= {"ffn.lin1": (HIDDEN, DIM), "ffn.lin2": (DIM, HIDDEN)}
        own |= {"sa_layer_norm": (DIM,), "output_layer_norm": (DIM,)}
        matrices |= {f"distilbert.transformer.layer.{layer}.{k}": v for k, v in own.items()}
    shapes = {f"{name}.weight": shape for name, shape in matrices.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in matrices.items()}
    shapes["distilbert.embeddings.word_embeddings.weight"] = (len(PIECES), DIM)
    shapes["distilbert.embeddings.position_embeddings.weight"] = (POSITIONS, DIM)
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.6, shape).astype(np.float32) for name, shape in shapes.items()}


def tanh_erf(x):
    """What the tanh approximation of GELU puts in place of erf(x)."""
    x *= math.sqrt(2)
    return math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def reference_logits(weights, ids, erf=math.erf):
    """DistilBERT for one sequence in bare NumPy, from the published names."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        normal = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["distilbert.embeddings.word_embeddings.weight"][ids].astype(np.float64)
    x += weights["distilbert.embeddings.position_embeddings.weight"][: len(ids)]
    x = norm("distilbert.embeddings.LayerNorm", x)
    for layer in (f"distilbert.transformer.layer.{number}" for number in range(LAYERS)):
        parts = [np.hsplit(linear(f"{layer}.attention.{c}_lin", x), HEADS) for c in "qkv"]
        powers = [(np.exp(q @ k.T / 2), v) for q, k, v in zip(*parts, strict=True)]
        attended = np.hstack([e / e.sum(-1, keepdims=True) @ v for e, v in powers])
        x = norm(f"{layer}.sa_layer_norm", x + linear(f"{layer}.attention.out_lin", attended))
        hidden = linear(f"{layer}.ffn.lin1", x)
        hidden *= (1 + np.vectorize(erf)(hidden / math.sqrt(2))) / 2
        x = norm(f"{layer}.output_layer_norm", x + linear(f"{layer}.ffn.lin2", hidden))
    return linear("qa_outputs", x).T


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("went to the network"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_bytes(json.dumps(CONFIG).encode())
    (tmp_path / "tokenizer.json").write_bytes(json.dumps(TOKENIZER).encode())
    save_file(random_weights(), tmp_path / "model.safetensors")
    return tmp_path


def read_one(reader, context, question="Who fell?"):
    [(_, reading)] = reader.read([(context, question)])
    return reading


def test_the_logits_are_distilberts_for_the_passages_pieces_alone(folder, device):
    pieces = ["[CLS]", "Who", "fell", "?", "[SEP]", "Rome", "##o", "fell", ".", "[SEP]"]
    expected = reference_logits(random_weights(), [PIECES.index(piece) for piece in pieces])
    reader = Reader.load(folder, device)
    reading = read_one(reader, " Romeo  fell.")
    assert reading.tokens.words == ["Rome", "o", "fell", "."]
    np.testing.assert_allclose(reading.logits, expected[:, 5:9], atol=1e-5)
    assert reader.explain("Romeo fell.", "Who fell?").words.all == pieces


def test_a_reading_does_not_depend_on_the_rest_of_its_batch(folder):
    reader = Reader.load(folder)
    pairs = [("Rome fell. " * count, "Who" + "?" * (count % 3)) for count in (1, 300, 4, 25, 1)]
    readings = dict(reader.read(pairs))
    assert sorted(readings) == [0, 1, 2, 3, 4]
    for index, pair in enumerate(pairs):
        alone = read_one(reader, *pair)
        np.testing.assert_allclose(readings[index].logits, alone.logits, atol=1e-5)


def test_a_long_passage_is_read_to_its_end_in_windows(folder):
    reader, letters = Reader.load(folder), string.ascii_letters * 2
    reading = read_one(reader, " ".join(letters))
    assert reading.tokens.words == list(letters)
    assert reading.logits.shape == (2, len(letters))
    last_window = read_one(reader, " ".join(letters[-(POSITIONS - 6) :]))
    np.testing.assert_allclose(reading.logits[:, -5:], last_window.logits[:, -5:], atol=1e-5)


def test_a_long_question_is_cut_with_a_notice(folder, caplog):
    reader = Reader.load(folder)
    long = read_one(reader, "Rome fell.", "Who " * 100)
    assert "reads only 16 word pieces" in caplog.text
    np.testing.assert_array_equal(long.logits, read_one(reader, "Rome fell.", "Who " * 16).logits)


def test_any_text_keeps_its_offsets_and_a_typed_separator_is_only_text(folder):
    reader, text = Reader.load(folder), "😀 中文\x00 \ud800 İzmir [SEP] Rome"
    pieces = reader.pieces(text)
    assert pieces.tokens.words == ["😀", "中", "文", "İzmir", "[", "S", "E", "P", "]", "Rome"]
    answer = reader.answer(text, "Who?")
    assert answer.text == text[answer.start : answer.end] != ""
    with pytest.raises(InputError, match="nothing that the model can read"):
        reader.answer("\x00\x07", "Who?")


def test_gradients_reach_every_head_and_every_weight(folder):
    model = Reader.load(folder).model
    with nn.record_attention(model) as maps:
        nn.cross_entropy(model(np.array([[2, 6, 3, 4, 5, 3]])), [[3, 4]]).backward()
    assert [weights.grad.shape for weights in maps.values()] == [(1, HEADS, 6, 6)] * LAYERS
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_an_explanation_has_every_head_and_keeps_unknown_words_as_written(folder, device):
    reader, context = Reader.load(folder, device), "中 Romeo fell. " * 20
    explanation = reader.explain(context, "Who é?")
    assert explanation.answer == reader.answer(context, "Who é?")
    assert [(m.layer, m.head) for m in explanation.maps] == [
        (f"encoder.layers.{layer}.attention.weights", head) for layer in (0, 1) for head in (0, 1)
    ]
    words = explanation.words
    assert words.on("question") == ["Who", "é", "?"]
    assert set(words.on("passage")) == {"中", "Rome", "##o", "fell", "."}
    assert explanation.span[0] in explanation.window
    assert "of 100." in explanation.notice
    for attention in explanation.maps:
        assert attention.rows == attention.columns == words.all
        to_question = attention.weights[5:-1, 1:4]
        assert [weight for *_, weight in explanation.most_attended(attention)] == list(
            to_question.max(axis=1)
        )


def test_an_explanations_gradient_is_that_of_the_passages_own_softmax(folder):
    reader = Reader.load(folder)
    explanation = reader.explain("Rome fell.", "Who?")
    with nn.record_attention(reader.model) as maps:
        logits = reader.model(np.array([[PIECES.index(word) for word in explanation.words.all]]))
    nn.cross_entropy(logits[0, :, 4:7], list(explanation.span)).backward()  # a mean of two
    expected = -2 * np.concatenate([weights.grad[0] for weights in maps.values()])
    np.testing.assert_allclose([m.gradient for m in explanation.maps], expected, atol=1e-5)


def test_a_question_without_a_word_piece_is_explained_too(folder):
    assert Reader.load(folder).explain("Rome fell.", "\x07").most_attended() == []


def test_half_precision_weights_run_in_float32(folder):
    weights = {name: array.astype(np.float16) for name, array in random_weights().items()}
    save_file(weights, folder / "model.safetensors")
    assert {p.dtype for p in Reader.load(folder).model.parameters()} == {np.dtype(np.float32)}


def assert_computes(source, weights, erf=math.erf):
    ids = [2, 6, 5, 3, 4, 5, 8, 3]
    logits = Reader.load(source).model(np.array([ids])).numpy()[0]
    np.testing.assert_allclose(logits, reference_logits(weights, ids, erf), atol=1e-5)


def test_a_layer_norm_may_name_its_vectors_gamma_and_beta(folder):
    older = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in random_weights().items()
    }
    save_file(older, folder / "model.safetensors")
    assert_computes(folder, random_weights())


@pytest.mark.parametrize("name", ["gelu_new", "gelu_pytorch_tanh"])
def test_the_tanh_approximation_of_gelu_is_run_as_such(folder, name):
    (folder / "config.json").write_bytes(json.dumps(CONFIG | {"activation": name}).encode())
    assert_computes(folder, random_weights(), tanh_erf)


def test_bfloat16_weights_run_in_float32(folder, monkeypatch):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    weights = {name: array.astype(bfloat16) for name, array in random_weights().items()}
    save_file(weights, folder / "model.safetensors")
    assert_computes(folder, {name: array.astype(np.float32) for name, array in weights.items()})
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(InputError, match=r'pip install "\.\[hub\]"'):
        Reader.load(folder)


def test_weights_may_come_in_shards(folder, monkeypatch):
    weights, index = random_weights(), folder / "model.safetensors.index.json"
    shard_of = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(weights)}
    for shard in set(shard_of.values()):
        save_file({n: a for n, a in weights.items() if shard_of[n] == shard}, folder / shard)
    index.write_bytes(json.dumps({"weight_map": shard_of}).encode())
    (folder / "model.safetensors").unlink()
    assert_computes(folder, weights)

    def from_the_cache(_, name, revision):
        if not (folder / name).exists():
            raise hub.utils.LocalEntryNotFoundError("offline")
        return str(folder / name)

    monkeypatch.setattr(hub, "hf_hub_download", from_the_cache)
    assert_computes("owner/name", weights)

    (folder / "model-1.safetensors").unlink()
    with pytest.raises(InputError, match=r"has no model-1\.safetensors"):
        Reader.load(folder)
    index.write_bytes(b"{}")
    with pytest.raises(InputError, match=r"index\.json lists no shards"):
        Reader.load(folder)


def test_ask_and_predict_take_the_folder(folder, capsys):
    expected = Reader.load(folder).answer("Old Rome fell.", "Who fell?").text
    model, out = ["--model", str(folder)], folder / "out.json"
    assert main(["ask", *model, "--context", "Old Rome fell.", "--question", "Who fell?"]) == 0
    assert capsys.readouterr().out == expected + "\n"
    (folder / "quiz.csv").write_bytes(b"id,context,question\na,Old Rome fell.,Who fell?\n")
    assert main(["predict", str(folder / "quiz.csv"), *model, "--out", str(out), "--plain"]) == 0
    assert json.loads(out.read_bytes()) == {"a": expected}


@pytest.mark.parametrize("wanted", [None, "v2", "refs/pr/1"])
def test_a_hub_id_fetches_its_files_from_one_commit(folder, monkeypatch, wanted):
    asked, commit = [], folder.name  # as in the hub's cache

    def download(repository, name, revision):
        if not (folder / name).exists():
            raise hub.utils.EntryNotFoundError(name)
        asked.append((repository, name, revision))
        return str(folder / name)

    monkeypatch.setattr(hub, "hf_hub_download", download)
    source = f"owner/name@{wanted}" if wanted else "owner/name"
    assert len(Reader.load(source).model.encoder.layers) == LAYERS
    assert asked == [
        ("owner/name", "config.json", wanted),
        ("owner/name", "tokenizer.json", commit),
        ("owner/name", "model.safetensors", commit),
    ]


def test_a_hub_id_opens_beside_a_folder_with_its_owners_name(folder, monkeypatch):
    def download(_, name, revision):
        if not (folder / name).exists():
            raise hub.utils.EntryNotFoundError(name)
        return str(folder / name)

    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.chdir(folder)
    (folder / "owner" / "other").mkdir(parents=True)
    assert_computes("owner/name", random_weights())
    (folder / "owner" / "other" / "metrics.jsonl").touch()  # now it is a folder of runs
    with pytest.raises(InputError, match="owner/name does not exist"):
        Reader.load("owner/name")
    assert_computes("owner/name@main", random_weights())


@pytest.mark.parametrize("prefix", ["_orig_mod.", "module._orig_mod."])
def test_the_weights_of_a_compiled_model_open(folder, prefix):
    save_file({prefix + k: w for k, w in random_weights().items()}, folder / "model.safetensors")
    assert_computes(folder, random_weights())


def test_pefts_adapter_is_never_ignored(folder):
    weights = random_weights() | {"distilbert.q_lin.lora_A.default.weight": np.zeros(1, "f")}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match="Merge them with peft first"):
        Reader.load(folder)
    (folder / "adapter_config.json").write_bytes(b"{}")
    for _ in ("beside the weights", "alone"):
        for base in (None, folder):
            with pytest.raises(InputError, match="Merge it with peft first"):
                Reader.load(folder, base=base)
        (folder / "config.json").unlink(missing_ok=True)


@pytest.mark.parametrize("word", ["Andre\u0301", "पहुँचे"])
def test_an_answer_never_ends_inside_a_character(folder, word):
    (folder / "tokenizer_config.json").write_bytes(b'{"do_lower_case": true}')
    reading = read_one(Reader.load(folder), f"Rome {word}.")
    answer = reading.cut_out((4, len(reading.tokens) - 2), *reading.probabilities)
    assert answer.text == word


def test_a_file_that_a_mirror_lacks_gets_no_notice_but_one_out_of_reach_does(
    folder, monkeypatch, caplog
):
    def download(_, name, revision):
        if (folder / name).exists():
            return str(folder / name)
        raise hub.utils.LocalEntryNotFoundError("no copy") from cause

    monkeypatch.setattr(hub, "hf_hub_download", download)
    for status in (404, 503):
        (cause := OSError()).response = SimpleNamespace(status_code=status)
        Reader.load("owner/name")
        assert ("tokenizer_config.json" in caplog.text) == (status == 503)


def test_without_a_network_the_message_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"owner/name .*cannot be reached.*local folder"):
        Reader.load("owner/name")


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("RepositoryNotFoundError", "does not exist, as a folder or as a model"),
        ("GatedRepoError", "gated model: ask for access .* HF_TOKEN"),
        ("RevisionNotFoundError", "has no revision v9"),
        ("EntryNotFoundError", r"has no config\.json"),
        ("HfHubHTTPError", r"cannot fetch config\.json"),
    ],
)
def test_the_hubs_refusals_are_told_apart(kind, message, monkeypatch):
    def refuse(*_, revision):
        error = getattr(hub.utils, kind)
        raise error.__new__(error)  # its arguments differ between versions

    monkeypatch.setattr(hub, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=message):
        Reader.load("owner/name@v9")


@pytest.mark.parametrize("module", ["huggingface_hub", "tokenizers"])
def test_a_missing_extra_is_named(folder, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r'pip install "\.\[hub\]"'):
        Reader.load(folder if module == "tokenizers" else "owner/name")


def test_a_tokenizers_release_without_offsets_is_named(folder, monkeypatch):
    monkeypatch.setattr(tokenizers, "Encoding", object)
    with pytest.raises(InputError, match='pip install "tokenizers<1"'):
        Reader.load(folder)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "roberta"}, "roberta.*runs only Bert.*DistilBert"),
        ({"architectures": None, "model_type": "gpt2"}, "gpt2.*runs only Bert"),
        ({"position_embedding_type": "relative_key"}, "relative_key"),
        ({"n_heads": 3}, "3 heads cannot share 8"),
        ({"n_heads": 2.0}, "heads must be a whole number"),
        ({"n_layers": 10**9}, r"no weight transformer\.layer\.2"),
        ({"vocab_size": 9}, "more word pieces than its weights"),
        ({"activation": "swish"}, "swish"),
    ],
)
def test_another_architecture_or_a_wrong_config_is_refused(folder, config, message):
    (folder / "config.json").write_bytes(json.dumps(CONFIG | config).encode())
    with pytest.raises(InputError, match=message):
        Reader.load(folder)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_or_missing_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    with pytest.raises(InputError, match=name):
        load_bert(folder)
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"no {name}"):
        load_bert(folder)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("qa_outputs.bias", 1, r"output\.bias is \(1,\), and should be \(2,\)"),
        ("distilbert.embeddings.word_embeddings.weight", 9, r"words\.weight is \(9, 8\)"),
        ("distilbert.embeddings.word_embeddings.weight", None, "no weight embeddings.word_emb"),
    ],
)
def test_weights_that_do_not_fit_are_refused(folder, name, rows, message):
    weights = load_file(folder / "model.safetensors")
    array = weights.pop(name)
    save_file(weights | ({name: array[:rows]} if rows else {}), folder / "model.safetensors")
    with pytest.raises(InputError, match=message):
        Reader.load(folder)
