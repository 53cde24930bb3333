"""Finding a language model by its name, and keeping one in a checkpoint."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.hub import is_hub_id
from minirc.files.writing import PathLike
from minirc.lm.tokens import BytePairs, Characters, Tokenizer, described, load_gpt
from minirc.models.checkpoints import BEST, LATEST, Checkpoint, find_checkpoint, refusing_damage
from minirc.models.huggingface.loading import EXAMPLE_GPT as EXAMPLE
from minirc.models.same_code import check_example, example_of
from minirc.training.published import check_rebuilt, holding

KIND, PACKAGED = "language model", "language-model.safetensors"
NO_BASE = "it is a whole model and not LoRA adapters, so leave out --base"


@dataclass(frozen=True)
class Base:
    """The published model that a run's LoRA adapters belong to."""

    name: str  # owner/name@commit, or a folder's absolute path
    fingerprint: str  # of its weights


def load(source: PathLike | None, base: PathLike | None = None) -> tuple[nn.GPT, Tokenizer]:
    if source is None:
        with resources.as_file(resources.files("minirc_data") / PACKAGED) as packaged:
            return load(packaged, base)
    if file := find_checkpoint(source):
        checkpoint = Checkpoint.load(file)
        with refusing_damage(file):
            return from_checkpoint(checkpoint, base)
    if base is not None:
        raise InputError(f"cannot open {source}: {NO_BASE}")
    return load_gpt(published(source))


def published(source: PathLike) -> PathLike:
    """`source`, if it can be a published model's folder or name."""
    path = Path(source).expanduser()
    if not is_hub_id(source) and not (path / "config.json").is_file():
        problem = f"holds no {BEST} or {LATEST}" if path.exists() else "does not exist"
        raise InputError(
            f"the model {source} {problem}; give a folder that `minirc lm train` wrote, a "
            f"checkpoint from one, or a Hugging Face model as owner/name, such as {EXAMPLE}"
        )
    return path if path.exists() else source


def from_checkpoint(
    checkpoint: Checkpoint, base: PathLike | None = None
) -> tuple[nn.GPT, Tokenizer]:
    saved, weights = checkpoint.description, checkpoint.weights
    if saved.get("kind") != KIND:
        raise InputError("it holds a reader, not a language model; use it with `minirc ask`")
    if "base" in saved:
        weights = _weights_of(Base(**saved["base"]), base) | weights
    elif base is not None:
        raise InputError(NO_BASE)
    model, tokenizer = holding(lambda: built(saved), weights), described(saved)
    check_pair(model, tokenizer)
    check_example(saved, model, model)
    return model, tokenizer


def _weights_of(base: Base, moved_to: PathLike | None) -> dict[str, Array]:
    adapters, source = f"it holds LoRA adapters for {base.name}", moved_to or base.name
    try:
        weights = {k: p.data for k, p in load_gpt(published(source))[0].named_parameters()}
    except InputError as error:
        raise InputError(
            f"{adapters}, which cannot be opened. If it has moved, give its new path as --base "
            f"({error})"
        ) from error
    if fingerprint(weights) != base.fingerprint:
        raise InputError(
            f"{adapters}, and {source} has different weights from those that they were trained "
            "on. Give the original model as --base"
        )
    return weights


def fingerprint(weights: Mapping[str, Array]) -> str:
    return Checkpoint({}, dict(weights)).fingerprint()


def design_of(model: nn.GPT) -> dict[str, Any]:
    """All that `built` needs to make such a model again."""
    adapters = [layer for _, layer in model.named_modules() if isinstance(layer, nn.LoRA)]
    lora = {"lora": {"rank": adapters[0].rank, "alpha": adapters[0].alpha}} if adapters else {}
    return {"config": asdict(model.options), **lora}


def built(design: Mapping[str, Any]) -> nn.GPT:
    model = nn.GPT(**design["config"])
    if "lora" in design:
        nn.add_lora(model, **design["lora"])
    return model


def checkpoint_of(model: nn.GPT, tokenizer: Tokenizer, base: Base | None = None) -> Checkpoint:
    """With a `base`, the frozen weights are that model's, and are not stored again."""
    design = design_of(model)
    check_rebuilt(model, lambda: built(design), "save")
    length = min(16, model.options.context)
    ids = np.random.default_rng(0).integers(len(tokenizer), size=(1, length)).tolist()
    description = {"kind": KIND, **design, **tokenizer.description()}
    description["example"] = example_of(model, model, ids)
    if base is None:
        return Checkpoint(description, model.state_dict())
    adapters = {name: p.numpy().copy() for name, p in model.named_parameters() if p.requires_grad}
    return Checkpoint(description | {"base": asdict(base)}, adapters)


def check_pair(model: nn.GPT, tokenizer: Tokenizer) -> None:
    """A published model may have spare rows in its embedding. Ours have none."""
    rows, exact = model.options.vocabulary, isinstance(tokenizer, Characters | BytePairs)
    if len(tokenizer) > rows or (exact and len(tokenizer) != rows):
        raise InputError(
            f"the tokenizer has {len(tokenizer):,} tokens, and the model a vocabulary of "
            f"{rows:,}; use the one that the model was trained with"
        )
    if isinstance(tokenizer, Characters) and len(set(tokenizer.alphabet)) < rows:
        raise InputError("the alphabet holds a character twice; make it with sorted(set(text))")
