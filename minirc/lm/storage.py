"""What a language model's checkpoint holds besides its weights."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from minirc import nn
from minirc.errors import InputError
from minirc.lm.tokens import BytePairs, Characters, Tokenizer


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
