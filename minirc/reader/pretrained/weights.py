"""DistilBERT's three files: its configuration, its tokeniser, and its weights under our names."""

from typing import Any

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.hub import from_extra, published_arrays, published_config, published_tokenizer
from minirc.files.writing import PathLike

ARCHITECTURE = "DistilBertForQuestionAnswering"
EXAMPLE = "distilbert/distilbert-base-cased-distilled-squad"

# The parts of a weight's name in the published file, and what our layers call them.
RENAMED = {
    "distilbert.embeddings.word_embeddings": "words",
    "distilbert.embeddings.position_embeddings": "positions.table",
    "distilbert.embeddings.LayerNorm": "norm",
    "distilbert.transformer.layer": "encoder.layers",
    "q_lin": "query",
    "k_lin": "key",
    "v_lin": "value",
    "out_lin": "output",
    "sa_layer_norm": "residuals.0.norm",
    "ffn.lin1": "feed_forward.expand",
    "ffn.lin2": "feed_forward.contract",
    "output_layer_norm": "residuals.1.norm",
    "qa_outputs": "output",
    ".gamma": ".weight",  # older files name a layer norm's two vectors as its equation does
    ".beta": ".bias",
}
TANH_GELUS = ("gelu_new", "gelu_pytorch_tanh", "gelu_fast")  # three names for one approximation


def read_config(source: PathLike) -> dict[str, Any]:
    """config.json. It comes first, so that a model we cannot run costs no large download."""
    config = published_config(source, [ARCHITECTURE], EXAMPLE)
    if config.get("activation") in TANH_GELUS:
        config["activation"] = "gelu_tanh"
    return config


def read_tokenizer(source: PathLike) -> Any:
    """tokenizer.json, set to keep every piece of a text and to take a typed "[SEP]" as text."""
    library = from_extra("tokenizers")
    if not hasattr(library.Encoding, "offsets"):
        raise InputError(
            f"tokenizers {library.__version__} does not say where in the text a word piece stands, "
            'so an answer cannot be cut out of it; run `pip install "tokenizers<1"`'
        )
    tokenizer = published_tokenizer(source, EXAMPLE)
    if None in map(tokenizer.token_to_id, ("[CLS]", "[SEP]")):
        raise InputError(
            f"the tokenizer.json of {source} lacks [CLS] or [SEP]; use the model's own"
        )
    tokenizer.encode_special_tokens = True
    return tokenizer


def read_weights(source: PathLike) -> dict[str, Array]:
    """The weights in float32, under our names, with each Linear's matrix as (in, out)."""
    published = published_arrays(source, example=EXAMPLE)
    published.pop("distilbert.embeddings.position_ids", None)  # 0, 1, 2 ... in some files
    state = {}
    for name, array in published.items():
        if "embeddings" not in name:
            array = array.T
        for theirs, ours in RENAMED.items():
            name = name.replace(theirs, ours)
        state[name] = array
    return state
