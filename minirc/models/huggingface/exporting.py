"""From an nn.GPT or an nn.BERT to a folder that transformers opens, and computes the same with.

transformers runs its own code. So the model's has to be minirc's as shipped, a tiny model of its
family has to give the numbers that it gave in transformers, and the folder has to open again as
the same model.
"""

import copy
import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array
from minirc.autograd.support.device import agree
from minirc.changed_code import changed_code
from minirc.errors import InputError
from minirc.files.writing import PathLike, check_writable, move_into_place, write_json, write_text
from minirc.models.array_file import write_arrays
from minirc.models.huggingface.family import Family
from minirc.models.huggingface.loading import Model, Published, load
from minirc.models.huggingface.tables import FAMILIES
from minirc.models.huggingface.tokenizer_config import tokenizer_config
from minirc.models.same_code import changed_by_hand, output_of
from minirc.nn.module import blank_weights

logger = logging.getLogger(__name__)

LONG = 512  # tokens. A change may show only between tokens that are far apart
TRIAL_IDS = [[(i * i // 7 + i) % 5 for i in range(LONG)]]
TINY: dict[str, Any] = {
    "vocabulary": 5,
    "dim": 16,
    "heads": 4,
    "kv_heads": 2,
    "num_layers": 2,
    "context": LONG,
}
TINY |= {"feed_forward": 24, "window": 400, "tied": False, "bias": True}
# These describe the weights and the head that it came with, or code.
NOT_KEPT = {"torch_dtype", "id2label", "label2id", "num_labels", "add_cross_attention", "auto_map"}


def export(
    ours: Published[Model], encode: Callable[[str], list[int]], text: str, out: PathLike
) -> None:
    """`encode` gives the ids that minirc's model reads, and `text` is a long one to try it on."""
    folder, model, rng = check_empty(out), ours.model, np.random.default_rng(0)
    family = family_for(model)
    ids = rng.integers(model.options.vocabulary, size=min(LONG // 2, model.options.context))
    ids[len(ids) // 2] = getattr(model.options, "separator", None) or 0

    (logits, tokens, sums), changes = changed_code(
        lambda: (
            output_of(model, model, ids[None]),
            encode(text),
            trial(tiny_model(family, model.options.activation)),
        )
    )
    if changes or not agree(sums, np.array(family.trials[model.options.activation]), 1e-4):
        raise InputError(
            f"cannot export this model: {'; '.join(changes) or 'a layer is edited or patched'}. "
            "transformers runs its own code, which may compute something else. Only a model that "
            "was trained with minirc's own code can be exported, while that code is unchanged"
        )
    if any(isinstance(layer, nn.LoRA) for _, layer in model.named_modules()):
        nn.merge_lora(model := copy.deepcopy(model))
    with blank_weights():
        if change := changed_by_hand(model, family.model(**asdict(model.options))):
            raise InputError(f"cannot export this model: {change}. Only its options are written")

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as draft:
        write(Path(draft), replace(ours, model=model))
        again = load(draft, type(model))
        if again.tokenizer.encode(text).ids != tokens:
            raise InputError("cannot export this model: the written tokenizer gives other ids")
        if not agree(output_of(again.model, again.model, ids[None]), logits, 1e-4):
            raise InputError("cannot export this model: the written weights give other logits")
        for file in sorted(Path(draft).iterdir(), key=lambda file: file.name == "config.json"):
            move_into_place(file, folder / file.name)  # without config.json, nothing opens it


def check_empty(out: PathLike) -> Path:
    folder = Path(out).expanduser()
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{out} is not an empty folder; give a new one as --out")
    check_writable(folder / "config.json")
    return folder


def family_for(model: nn.GPT | nn.BERT) -> Family:
    """The family whose config.json, read back, gives every one of this model's options."""
    ours = _spelled_out(model)

    def differences(family: Family) -> dict[str, Any]:
        theirs = {field.name: field.default for field in fields(model.options)}
        theirs |= family.options(family.config(ours))
        if isinstance(theirs["feed_forward"], str):  # the name of a part, in place of a width
            theirs["feed_forward"] = None
        theirs["kv_heads"] = theirs.get("kv_heads") or theirs["heads"]
        free = ["dropout", "head"]  # one matters only in training, and the weights tell the other
        free += ["bias"] * ("bias" not in {*family.keys, *family.fixed})  # it gets zeros
        free += ["rotary_base"] * (ours.get("positions") != "rotary")
        return {k: theirs[k] for k in ours if k not in free and theirs[k] != ours[k]}

    family = min(
        (family for family in FAMILIES if isinstance(model, family.model)),
        key=lambda family: len(differences(family)),
    )
    if theirs := differences(family):
        its, own = (", ".join(f"{k}={x[k]!r}" for k in theirs) for x in (theirs, ours))
        raise InputError(
            f"cannot export this model: minirc knows no class in transformers with its design. The "
            f"nearest, {family.architecture}, has {its} where this model has {own}"
        )
    if ours.get("positions") == "rotary" and ours["dim"] // ours["heads"] % 2:
        raise InputError(
            "cannot export this model: transformers' rotary positions need an even number of "
            "features in each head, so --dim must be a multiple of twice --heads"
        )
    return family


def _spelled_out(model: nn.GPT | nn.BERT) -> dict[str, Any]:
    """Its options, in one spelling for each design."""
    o = asdict(model.options)
    widths = [p.shape[1] for name, p in model.named_parameters() if name.endswith("expand.weight")]
    o["feed_forward"] = o["feed_forward"] or widths[0]
    if isinstance(model, nn.BERT):
        return o | {"separator": None if o["separator"] is None else "[SEP]"}
    window = o["window"] if (o["window"] or o["context"]) < o["context"] else None
    return o | {"kv_heads": o["kv_heads"] or o["heads"], "window": window}


def write(folder: Path, ours: Published[Model]) -> None:
    """The files of a model that has no adapters. What came in with it goes out as it was."""
    family: Family = family_for(ours.model)
    options = _spelled_out(ours.model)
    config = _kept_config(ours, family) or {
        **family.config(options),
        "bos_token_id": ours.start,
        "eos_token_id": list(ours.ends) or None,
    }
    config |= {"architectures": [family.architecture], "dtype": "float32"}
    generation = {**ours.kept.get("generation_config", {})}
    if options.get("window") == 1:
        # transformers' cache keeps keys[-window + 1:], and for 1 that is all of them, not none.
        for settings in filter(None, (config, generation)):
            settings["use_cache"] = False
    if options["dropout"] and not any(family.dropouts.values()):
        logger.warning("%s has no such dropout, so it is left out", family.architecture)

    roles = {"bos": ours.start, "eos": next(iter(ours.ends), None)}
    if family.model is nn.BERT:
        names = ("cls", "sep", "pad", "unk", "mask")
        roles = {name: ours.tokenizer.token_to_id(f"[{name.upper()}]") for name in names}
    inputs = ["input_ids", *["token_type_ids"] * ("separator" in family.fixed), "attention_mask"]
    settings = {"model_max_length": options["context"], **ours.kept.get("tokenizer_config", {})}
    settings = tokenizer_config(ours.tokenizer, roles, settings | {"model_input_names": inputs})

    write_arrays(folder / "model.safetensors", _their_weights(ours.model, family), {"format": "pt"})
    write_text(folder / "tokenizer.json", ours.tokenizer.to_str())
    write_json(folder / "tokenizer_config.json", settings)
    if generation:
        write_json(folder / "generation_config.json", generation)
    write_json(folder / "config.json", config)


def _kept_config(ours: Published[Model], family: Family) -> dict[str, Any]:
    """The config.json that it came with, if that still describes it. Its dropout is in there."""
    config, options = ours.kept.get("config", {}), asdict(ours.model.options)
    if config.get("model_type") != family.model_type or options["dropout"]:
        return {}
    described = family.options(config)
    if any(described[name] != options[name] for name in family.keys):
        return {}
    return {key: value for key, value in config.items() if key not in NOT_KEPT}


def _their_weights(model: nn.GPT | nn.BERT, family: Family) -> Mapping[str, Array]:
    weights = {k: p.numpy().astype(np.float32, copy=False) for k, p in model.named_parameters()}
    if "bias" not in {*family.keys, *family.fixed}:  # then its attention always has biases
        for name in [name for name in weights if ".attention." in name]:
            zeros = np.zeros(weights[name].shape[-1], np.float32)
            weights.setdefault(name.replace(".weight", ".bias"), zeros)
    theirs = {}
    for name, ours in family.by_their_name(list(weights)).items():
        whole = np.hstack([weights[own] for own in ours]) if ours[1:] else weights[ours[0]]
        theirs[name] = family.turned(ours[0], whole)
    return theirs


def tiny_model(family: Family, activation: str) -> nn.GPT | nn.BERT:
    """A model with fixed weights, and with all that this family can have."""
    options = {name: value for name, value in TINY.items() if name in family.keys}
    options |= {**family.fixed, "activation": activation}
    with blank_weights():
        model = family.model(**options | ({"separator": 2} if "separator" in options else {}))
    for count, (_, parameter) in enumerate(sorted(model.named_parameters(), key=lambda p: p[0])):
        values = np.sin(np.arange(parameter.size) ** 1.5 + count)
        parameter.data = values.reshape(parameter.shape).astype(np.float32)
    return model


def trial(tiny: nn.Module) -> Array:
    """Two sums of its output. The tables have transformers', which the tests compute again."""
    return sums_of(output_of(tiny, tiny, TRIAL_IDS))


def sums_of(output: Array) -> Array:
    angles = np.arange(output.size) ** 2
    return np.array([np.cos(angles), np.sin(angles)]) @ output.ravel()
