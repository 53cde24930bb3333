"""Finding a language model by its name, and keeping one in a checkpoint."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any

from minirc import nn
from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.hub import is_hub_id
from minirc.files.writing import PathLike
from minirc.lm.published import EXAMPLE, read_published
from minirc.lm.tokens import Characters, WordPieces
from minirc.nn.blank import blank_weights
from minirc.patching import patched
from minirc.training.checkpoints import BEST, LATEST, Checkpoint, refusing_damage

logger = logging.getLogger(__name__)

KIND, PACKAGED = "language model", "language-model.safetensors"
Tokenizer = Characters | WordPieces


def load(source: PathLike | None) -> tuple[nn.GPT, Tokenizer]:
    if source is None:
        with resources.as_file(resources.files("minirc_data") / PACKAGED) as packaged:
            return load(packaged)
    path = Path(source).expanduser()
    for file in (path, path / BEST, path / LATEST):
        if file.is_file():
            checkpoint = Checkpoint.load(file)
            with refusing_damage(file):
                return from_checkpoint(checkpoint)
    if not is_hub_id(source) and not (path / "config.json").is_file():
        problem = f"holds no {BEST} or {LATEST}" if path.exists() else "does not exist"
        raise InputError(
            f"the model {source} {problem}; give a folder that `minirc lm train` wrote, a "
            f"checkpoint from one, or a Hugging Face model as owner/name, such as {EXAMPLE}"
        )
    options, weights, tokenizer = read_published(path if path.exists() else source)
    try:
        return built(options, weights), tokenizer
    except ValueError as error:
        raise InputError(
            f"the weights of {source} do not fit its config.json ({error}); fetch or save it again"
        ) from error


def built(options: Mapping[str, Any], weights: Mapping[str, Array]) -> nn.GPT:
    """A GPT that holds these very arrays, since a copy would double a large model's memory."""
    with blank_weights():
        model = nn.GPT(**options)
    parameters = dict(model.named_parameters())
    for name in sorted(parameters.keys() | weights.keys()):
        found, wanted = (x[name].shape if name in x else "absent" for x in (weights, parameters))
        if found != wanted:
            raise ValueError(f"{name} is {found}, and should be {wanted}")
        parameters[name].data = weights[name].astype("float32", copy=False)
    return model


def from_checkpoint(checkpoint: Checkpoint) -> tuple[nn.GPT, Characters]:
    saved = checkpoint.description
    if saved.get("kind") != KIND:
        raise InputError("it holds a reader, not a language model; use it with `minirc ask`")
    if missing := sorted(set(saved["patched"]) - set(patched())):
        logger.warning(
            "this model was saved while %s had been replaced, and now runs on minirc's own, so its "
            "text may be wrong; apply the same patch first, for instance with --plugin",
            ", ".join(missing),
        )
    model, characters = built(saved["config"], checkpoint.weights), Characters(saved["alphabet"])
    check_pair(model, characters)
    return model, characters


def checkpoint_of(model: nn.GPT, tokenizer: Tokenizer) -> Checkpoint:
    if not isinstance(tokenizer, Characters):
        raise InputError(
            "only a model of characters has a checkpoint. To keep a published model's weights, "
            "use minirc.save(lm.model, path)"
        )
    config = asdict(model.options)
    with blank_weights():
        found, expected = _outline(model), _outline(nn.GPT(**config))
    for path in found | expected:
        if found.get(path) != expected.get(path):
            raise InputError(
                f"cannot save this model: its `{path or 'class'}` was changed by hand, and a "
                "checkpoint stores only nn.GPT's options. Use minirc.save(lm.model, path)"
            )
    description = {"config": config, "alphabet": tokenizer.alphabet, "patched": patched()}
    return Checkpoint({"kind": KIND, **description}, model.state_dict())


def _outline(model: nn.Module) -> dict[str, object]:
    """What a model computes with, apart from its dropout and the values of its weights."""
    outline: dict[str, object] = {name: p.shape for name, p in model.named_parameters()}
    for path, layer in model.named_modules():
        outline[path] = type(layer)
        for name, value in vars(layer).items():
            setting = isinstance(value, int | float | str) and name not in ("training", "p")
            if setting or (callable(value) and not isinstance(value, nn.Module)):
                outline[f"{path}.{name}".lstrip(".")] = value
    return outline


def check_pair(model: nn.GPT, tokenizer: Tokenizer) -> None:
    """A published model may have spare rows in its embedding. One of characters has none."""
    rows, exact = model.options.vocabulary, isinstance(tokenizer, Characters)
    if len(tokenizer) > rows or (exact and len(tokenizer) != rows):
        raise InputError(
            f"the tokeniser has {len(tokenizer):,} tokens, and the model a vocabulary of {rows:,}; "
            "use the one that the model was trained with"
        )
    if isinstance(tokenizer, Characters) and len(set(tokenizer.alphabet)) < rows:
        raise InputError("the alphabet holds a character twice; make it with sorted(set(text))")
