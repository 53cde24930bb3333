"""From a published folder, or a name on the hub, to an nn.GPT or an nn.BERT."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from minirc import nn
from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.hub import PublishedFiles
from minirc.files.reading import counted
from minirc.files.writing import PathLike
from minirc.models.huggingface.family import Config, Family
from minirc.models.huggingface.tables import FAMILIES
from minirc.models.huggingface.tokenizer_config import read_tokenizer
from minirc.nn.module import blank_weights

logger = logging.getLogger(__name__)

Model = TypeVar("Model", nn.GPT, nn.BERT)

EXAMPLE_GPT = "openai-community/gpt2"
EXAMPLE_BERT = "distilbert/distilbert-base-cased-distilled-squad"
OTHER_NAMES = {
    r"(?i)(?<=norm\.)gamma": "weight",
    r"(?i)(?<=norm\.)beta": "bias",
    r"\.decoder": "",
    r"\b_orig_mod\.|^module\.": "",  # from torch.compile, and from DataParallel
}
# A causal mask, the rotary frequencies and the positions are no weights. Then come BERT's heads.
LEFT_OUT = (
    r"\.attn\.(masked_)?bias$|\.inv_freq$|_ids$|^(pooler\.|(pre_)?classifier\.|cls\.|vocab_proj)"
)


@dataclass(frozen=True)
class Published(Generic[Model]):
    model: Model
    tokenizer: Any  # of the tokenizers library
    start: int | None = None  # the token that begins a text
    ends: Sequence[int] = ()  # those that end one
    # What its "config", "generation_config" and "tokenizer_config" held, for an export to hand on
    kept: Config = field(default_factory=dict)


def kind_of(source: PathLike) -> str:
    """What a checkpoint of this model would be called. Only its config.json is read."""
    return "language model" if family_of(PublishedFiles(source)).model is nn.GPT else "BERT reader"


def family_of(files: PublishedFiles, model: type | None = None) -> Family:
    """transformers goes by the `model_type`, whichever class saved the folder."""
    model_type, classes = files.config.get("model_type"), files.config.get("architectures")
    families = [family for family in FAMILIES if model in (family.model, None)]
    for family in families:
        if model_type == family.model_type if model_type else classes == [family.architecture]:
            return family
    named = ", of the model_type ".join(str(part) for part in (classes, model_type) if part)
    runnable = ", ".join(family.architecture for family in families)
    raise InputError(
        f"the config.json of {files.source} names {named or 'no architecture'}, and here minirc "
        f"runs only {runnable}; try {EXAMPLE_BERT if model is nn.BERT else EXAMPLE_GPT}"
    )


def options_of(files: PublishedFiles, model: type) -> dict[str, Any]:
    family = family_of(files, model)
    try:
        return family.options(files.config)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"cannot run {files.source}: in its config.json, {error}") from error


def load(source: PathLike, model: type[Model]) -> Published[Model]:
    """A BERT has the answer head or the masked-token head if its files do, and no other."""
    files = PublishedFiles(source)
    family, options = family_of(files, model), options_of(files, model)
    tokenizer, settings = read_tokenizer(files, model is nn.BERT)
    generation = files.fields("generation_config.json") if model is nn.GPT else {}
    if files.unreachable:
        unknown = ", ".join(files.unreachable)
        logger.warning("cannot ask the hub whether %s has %s, so none is used", source, unknown)
    arrays = {_plain(name, family): array for name, array in files.arrays().items()}
    if any(".lora_A." in name for name in arrays):
        raise InputError(
            f"{source} was saved with peft's adapters still in it. Merge them with peft first, "
            "and save what `merge_and_unload()` returns"
        )
    try:
        if model is nn.BERT:
            options |= _head(files, family, arrays) | _separator(options, tokenizer)
        elif options["tied"] and "lm_head.weight" in arrays:  # a file has either name, or both
            embedding = _plain(family.their_name("tokens.weight"), family)
            output = arrays["lm_head.weight"]
            options["tied"] = np.array_equal(arrays.setdefault(embedding, output), output)
            if options["tied"]:
                del arrays["lm_head.weight"]
        with blank_weights():  # a mistyped number of layers should not take hours to find
            built = model(**options | {"num_layers": min(options["num_layers"], len(arrays) + 1)})
        _fill(built, family, arrays)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the files of {source} do not fit its config.json ({error}); fetch the whole model, "
            "or save it again"
        ) from error
    if unused := [name for name in sorted(arrays) if not re.search(LEFT_OUT, name)]:
        logger.warning("%s: weights that are not used: %s", source, counted(unused))
    start = files.config.get("bos_token_id", family.ids[0])
    end = {**files.config, **generation}.get("eos_token_id", family.ids[1])
    ends = [] if end is None else end if isinstance(end, list) else [end]
    kept = {"config": files.config, "generation_config": generation, "tokenizer_config": settings}
    return Published(built.eval(), tokenizer, start, ends, kept)


def _plain(name: str, family: Family) -> str:
    """One name for a weight, whichever class and version saved it."""
    for old, new in OTHER_NAMES.items():
        name = re.sub(old, new, name)
    return name.removeprefix(family.body)


def _head(files: PublishedFiles, family: Family, arrays: dict[str, Array]) -> dict[str, Any]:
    if family.their_name("output.weight") in arrays:
        return {"head": "answer"}
    if family.their_name("predictions.transform.weight") not in arrays:
        return {"head": None}
    if files.config.get("tie_word_embeddings") is False:
        raise ValueError("tie_word_embeddings is false, and minirc has only true")
    return {"head": "masked"}


def _separator(options: dict[str, Any], tokenizer: Any) -> dict[str, Any]:
    if None in map(tokenizer.token_to_id, ("[CLS]", "[SEP]")):
        raise ValueError("its tokenizer lacks [CLS] or [SEP]")
    if tokenizer.get_vocab_size() > options["vocabulary"]:
        raise ValueError("its tokenizer has more word pieces than its weights have")
    return {"separator": tokenizer.token_to_id("[SEP]") if "separator" in options else None}


def _fill(model: nn.Module, family: Family, arrays: dict[str, Array]) -> None:
    """Move the arrays into the model, since a copy would double a large model's memory."""
    parameters = dict(model.named_parameters())
    for name, ours in family.by_their_name(list(parameters)).items():
        if (theirs := _plain(name, family)) not in arrays:
            raise ValueError(f"there is no weight {theirs}")
        parts = np.array_split(family.turned(ours[0], arrays.pop(theirs)), len(ours), axis=-1)
        for own, part in zip(ours, parts, strict=True):
            if part.shape != parameters[own].shape:
                raise ValueError(f"{own} is {part.shape}, and should be {parameters[own].shape}")
            parameters[own].data = part
