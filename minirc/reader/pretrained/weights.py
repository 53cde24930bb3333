"""A published BERT or DistilBERT as an nn.BERT, and back: its options, weights and tokenizer."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from minirc import nn
from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.hub import PublishedFiles
from minirc.files.reading import from_extra
from minirc.files.writing import PathLike
from minirc.nn.module import blank_weights
from minirc.training import published
from minirc.training.published import ACTIVATIONS, THEIR_ACTIVATIONS, Config, require, translated

EXAMPLE = "distilbert/distilbert-base-cased-distilled-squad"
ENCODER = "cross-encoder/ms-marco-MiniLM-L12-v2"  # an example that was never trained on SQuAD
MODEL_TYPES = {"BertForQuestionAnswering": "bert", "DistilBertForQuestionAnswering": "distilbert"}

# The parts of a weight's name in our layers, and what each family's files call them.
EMBEDDINGS = {
    "words.": "embeddings.word_embeddings.",
    "positions.table.": "embeddings.position_embeddings.",
    "segments.": "embeddings.token_type_embeddings.",
    "norm.": "embeddings.LayerNorm.",
    "output.": "qa_outputs.",
}
NAMES = {
    "bert": {
        "encoder.layers.": "encoder.layer.",
        "attention.query.": "attention.self.query.",
        "attention.key.": "attention.self.key.",
        "attention.value.": "attention.self.value.",
        "attention.output.": "attention.output.dense.",
        "residuals.0.norm.": "attention.output.LayerNorm.",
        "feed_forward.expand.": "intermediate.dense.",
        "feed_forward.contract.": "output.dense.",
        "residuals.1.norm.": "output.LayerNorm.",
        "predictions.transform.": "cls.predictions.transform.dense.",
        "predictions.norm.": "cls.predictions.transform.LayerNorm.",
        "predictions.": "cls.predictions.",
        **EMBEDDINGS,
    },
    "distilbert": {
        "encoder.layers.": "transformer.layer.",
        "attention.query.": "attention.q_lin.",
        "attention.key.": "attention.k_lin.",
        "attention.value.": "attention.v_lin.",
        "attention.output.": "attention.out_lin.",
        "residuals.0.norm.": "sa_layer_norm.",
        "feed_forward.expand.": "ffn.lin1.",
        "feed_forward.contract.": "ffn.lin2.",
        "residuals.1.norm.": "output_layer_norm.",
        "predictions.transform.": "vocab_transform.",
        "predictions.norm.": "vocab_layer_norm.",
        "predictions.": "vocab_projector.",
        **EMBEDDINGS,
    },
}
OLDER_NAMES = {
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
    "layer_norm.gamma": "layer_norm.weight",
    "layer_norm.beta": "layer_norm.bias",
    "predictions.decoder.bias": "predictions.bias",
}
# Each of our options in their config.json, and what transformers takes where that says nothing.
KEYS: dict[str, dict[str, tuple[str, Any]]] = {
    "bert": {
        "vocabulary": ("vocab_size", 30522),
        "dim": ("hidden_size", 768),
        "heads": ("num_attention_heads", 12),
        "num_layers": ("num_hidden_layers", 12),
        "context": ("max_position_embeddings", 512),
        "feed_forward": ("intermediate_size", 3072),
        "activation": ("hidden_act", "gelu"),
        "eps": ("layer_norm_eps", 1e-12),
    },
    "distilbert": {
        "vocabulary": ("vocab_size", 30522),
        "dim": ("dim", 768),
        "heads": ("n_heads", 12),
        "num_layers": ("n_layers", 6),
        "context": ("max_position_embeddings", 512),
        "feed_forward": ("hidden_dim", 3072),
        "activation": ("activation", "gelu"),
    },
}
# What transformers computes in `published.trial`. The tests with transformers compute them again.
TRIALS = {
    ("bert", "relu"): (3.92800, -3.75301),
    ("bert", "gelu"): (3.90850, -3.71747),
    ("bert", "gelu_tanh"): (3.90911, -3.71754),
    ("distilbert", "relu"): (3.38796, -3.61169),
    ("distilbert", "gelu"): (3.37081, -3.53957),
    ("distilbert", "gelu_tanh"): (3.37178, -3.53970),
}


def load_bert(source: PathLike) -> tuple[nn.BERT, Any]:
    """A BERT or DistilBERT from a folder or by Hugging Face's owner/name, and its tokenizer.

    It has the answer head or the masked-token head if its files do. Other heads are left out.
    """
    path = Path(source).expanduser()
    files = PublishedFiles(path if path.exists() else source, EXAMPLE)
    family, config = MODEL_TYPES[files.architecture(MODEL_TYPES)], files.config
    try:
        options = _options(config, family)
    except ValueError as error:
        raise InputError(f"cannot run {source}: in its config.json, {error}") from error
    tokenizer, names = files.tokenizer(), NAMES[family]
    if None in map(tokenizer.token_to_id, ("[CLS]", "[SEP]")):
        raise InputError(
            f"the tokenizer.json of {source} lacks [CLS] or [SEP]; use the model's own"
        )
    arrays = {_plain_name(name, family): array for name, array in files.arrays().items()}
    has_masked = translated("predictions.transform.weight", names) in arrays
    options["head"] = (
        "answer" if "qa_outputs.weight" in arrays else "masked" if has_masked else None
    )
    options["separator"] = tokenizer.token_to_id("[SEP]") if family == "bert" else None
    try:
        if options["head"] == "masked":
            require(config, tie_word_embeddings=[True])
        model = _built(options, arrays, names)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"the weights of {source} do not fit its config.json ({cause}); fetch or save it again"
        ) from error
    if tokenizer.get_vocab_size() > model.options.vocabulary:
        raise InputError(
            f"the tokenizer of {source} has more word pieces than its weights have; "
            "use the tokenizer.json that the model was trained with"
        )
    return model.eval(), tokenizer


def _options(config: Config, family: str) -> dict[str, Any]:
    require(config, position_embedding_type=["absolute"], type_vocab_size=[2], pruned_heads=[{}])
    require(config, is_decoder=[False], is_causal=[False])
    require(config, **{KEYS[family]["activation"][0]: list(ACTIVATIONS)})
    options = {ours: config.get(*theirs) for ours, theirs in KEYS[family].items()}
    return options | {"activation": ACTIVATIONS[options["activation"]]}


def _plain_name(name: str, family: str) -> str:
    for old, new in OLDER_NAMES.items():
        name = name.replace(old, new)
    return name.removeprefix(f"{family}.")


def _built(options: Config, arrays: Mapping[str, Array], names: Mapping[str, str]) -> nn.BERT:
    """The weights tell the sizes. Each Linear's matrix becomes (in, out)."""

    def array(ours: str) -> Array:
        return _transposed(theirs := translated(ours, names), arrays[theirs])

    layers = {found[1] for name in arrays if (found := re.search(r"\.layer\.(\d+)\.", name))}
    if len(layers) != options["num_layers"]:
        raise ValueError(f"they have {len(layers)} layers, not {options['num_layers']}")
    sizes = dict(zip(("vocabulary", "dim"), array("words.weight").shape, strict=True))
    sizes["context"] = len(array("positions.table.weight"))
    sizes["feed_forward"] = len(array("encoder.layers.0.feed_forward.expand.bias"))
    build = partial(nn.BERT, **{**options, **sizes})
    with blank_weights():
        return published.holding(
            build, {ours: array(ours) for ours, _ in build().named_parameters()}
        )


def _transposed(their_name: str, array: Array) -> Array:
    return array if "embeddings" in their_name else array.T


def check_offsets() -> None:
    library = from_extra("tokenizers")
    if not hasattr(library.Encoding, "offsets"):
        raise InputError(
            f"tokenizers {library.__version__} does not say where each word piece is in the text, "
            'so an answer cannot be extracted; run `pip install "tokenizers<1"`'
        )


def export_reader(model: nn.BERT, tokenizer: Any, out: PathLike) -> None:
    """Write a folder that transformers' AutoModelForQuestionAnswering opens."""
    folder, options = published.check_empty(out), asdict(model.options)
    published.check_rebuilt(model, lambda: nn.BERT(**options), "export")
    family = "distilbert" if model.segments is None else "bert"
    if family == "distilbert" and options["eps"] != 1e-12:
        raise InputError("transformers' DistilBERT has only eps=1e-12")
    activation = options["activation"]
    published.check_stock_code(tiny_bert(family, activation), TRIALS[family, activation])
    about = {f"{name}_token": f"[{name.upper()}]" for name in ("cls", "sep", "pad", "unk", "mask")}
    inputs = ["input_ids", *["token_type_ids"] * (family == "bert"), "attention_mask"]
    about = {key: token for key, token in about.items() if tokenizer.token_to_id(token) is not None}
    limits = {"model_input_names": inputs, "model_max_length": options["context"]}
    published.write_folder(folder, *as_published(model), tokenizer, {**about, **limits})


def as_published(model: nn.BERT) -> tuple[Config, dict[str, Array]]:
    """Its config.json and its weights."""
    family, options = "distilbert" if model.segments is None else "bert", asdict(model.options)
    options["activation"] = THEIR_ACTIVATIONS[options["activation"]]
    options["feed_forward"] = options["feed_forward"] or 4 * options["dim"]
    classes = [name for name, model_type in MODEL_TYPES.items() if model_type == family]
    config = {key: options[ours] for ours, (key, _) in KEYS[family].items()}
    weights = {}
    for ours, parameter in model.named_parameters():
        name = translated(ours, NAMES[family])
        prefix = "" if name.startswith("qa_outputs") else f"{family}."
        weights[prefix + name] = _transposed(name, parameter.numpy())
    return {"architectures": classes, "model_type": family, **config}, weights


def tiny_bert(family: str, activation: str) -> nn.BERT:
    separator = 2 if family == "bert" else None
    with blank_weights():
        return nn.BERT(
            5, 8, 2, 2, context=8, head="answer", separator=separator, activation=activation
        )
