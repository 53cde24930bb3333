"""Getting a trained language model ready for more training: all of it, or LoRA adapters alone."""

import math
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from minirc import nn
from minirc.errors import InputError
from minirc.files.hub import PublishedFiles
from minirc.files.writing import PathLike
from minirc.lm.language_model import LanguageModel
from minirc.lm.settings import TextSettings
from minirc.models.base_model import Base
from minirc.models.checkpoints import find_checkpoint, fingerprint
from minirc.models.huggingface.loading import options_of
from minirc.nn.gpt import GPTOptions

LENGTH = 128  # tokens in a stretch, unless --length or the model's context says otherwise


def recipe(lora: int | None) -> dict[str, Any]:
    """Small steps keep what the model knows. Adapters start from 0, and need larger ones."""
    return {"lr": 1e-3 if lora else 1e-4, "muon_lr": 0.0, "batch_size": 4, "eval_every": 100}


def prepared(
    source: str, rank: int | None, settings: TextSettings, device: str, base: PathLike | None = None
) -> tuple[LanguageModel, TextSettings]:
    """The model, and the settings with a length. `base` is that of a LoRA run, if it has moved.

    A run can overwrite a checkpoint of minirc's, so adapters on one are stored with all of it.
    """
    if is_published := find_checkpoint(source) is None:
        LanguageModel.check_published(source)
        files = PublishedFiles(source)
        source, options = files.exact_name, GPTOptions(**options_of(files, nn.GPT))
    else:
        lm = LanguageModel.load(source, base=base)
        options = lm.model.options
    settings = replace(settings, length=settings.length or min(LENGTH, options.context))
    if (settings.length or 0) > options.context:
        raise InputError(
            f"the model reads at most {options.context:,} tokens; give a smaller --length"
        )
    if device == "cpu":  # before gigabytes are fetched. A GPU says at once that it is full
        check_memory(options, rank, settings)

    if is_published:
        lm = LanguageModel.load(source, base=base)
    lm.base = None
    if is_published and rank:
        lm.base = Base(source, fingerprint({k: p.data for k, p in lm.model.named_parameters()}))
    nn.merge_lora(lm.model)
    if rank:
        nn.add_lora(lm.model, rank)
    for parameter in lm.model.parameters():  # an update is slow on a transposed array
        if parameter.requires_grad:
            parameter.data = parameter.data.copy(order="C")
    return lm, settings


def bytes_needed(options: GPTOptions, rank: int | None, tokens: int) -> int:
    """A lower bound on the memory of a run that reads so many tokens in a step."""
    o, head = options, options.dim // options.heads
    usual = 8 * o.dim // 3 if o.activation == "swiglu" else 4 * o.dim
    hidden = 0 if isinstance(o.feed_forward, str) else o.feed_forward or usual  # 0 for a part
    attention = 2 * o.dim * (o.dim + head * (o.kv_heads or o.heads))
    feed_forward = (3 if o.activation == "swiglu" else 2) * o.dim * hidden
    weights = o.num_layers * (attention + feed_forward) + (2 - o.tied) * o.vocabulary * o.dim
    activations = tokens * (o.num_layers * (24 * o.dim + 4 * hidden) + 4 * o.vocabulary)
    # A trained weight has a gradient and Adam's two averages. Saving copies it and the averages.
    return 4 * (weights + activations if rank else max(7 * weights, 3 * weights + activations))


def check_memory(options: GPTOptions, rank: int | None, settings: TextSettings) -> None:
    tokens, has = settings.batch_size * (settings.length or 0), memory_of_this_computer()
    if (needed := bytes_needed(options, rank, tokens)) <= has:
        return
    if bytes_needed(options, 8, tokens) <= has:
        advice = "Add --lora 8, which trains only small adapters"
    elif bytes_needed(options, 8, 64) <= has:
        advice = "Give a smaller --batch-size or --length" + ", and --lora 8" * (not rank)
    else:
        advice = "Choose a smaller --model, as even --lora would not fit"
    raise InputError(
        f"this run needs at least {needed / 1e9:,.1f} GB of memory, and this computer or "
        f"container has {has / 1e9:,.1f} GB. {advice}"
    )


def memory_of_this_computer(root: Path = Path("/")) -> float:
    """Or the limit of this process's container (its control groups), if that is less."""
    if sys.platform == "emscripten":  # a browser
        return math.inf
    import psutil

    limits, groups = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    own = groups.read_text("utf-8") if groups.is_file() else ""
    for version_1, group in re.findall(r"(?m)^\d+:(memory)?:/(.*)", own):
        name = "memory.limit_in_bytes" if version_1 else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # no limit reads "max"
                limits.append(
                    int((root / "sys/fs/cgroup" / version_1 / folder / name).read_bytes())
                )
    return min(limits)
