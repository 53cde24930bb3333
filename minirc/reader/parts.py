"""A reader's four slots, and how the parts in them are made and called."""

import inspect
from dataclasses import asdict
from typing import Any

import numpy as np

from minirc.autograd.support.masks import PaddingMask
from minirc.nn.parts import Parts

PARTS = Parts("a reader", "encoding", "attention", "modeling", "output")
THEN_SELF = "+self"  # after an attention part's name, it adds self-attention

part = PARTS.register


def check_registered(slot: str, name: object) -> None:
    if isinstance(name, str) and slot == "attention":
        name = name.removesuffix(THEN_SELF)
    PARTS.find(slot, name)


def make(slot: str, config: Any, features: int, question_features: int) -> Any:
    """A new layer of the kind that `config` names for this slot."""
    offered = {"config": config, "question_features": question_features} | asdict(config)
    return PARTS.make(slot, getattr(config, slot).removesuffix(THEN_SELF), features, offered)


def arguments_for(layer: Any, *arguments: Any) -> list[Any]:
    """An output layer may take the passage alone. A mask is padding, even if it looks causal."""
    parameters = inspect.signature(getattr(layer, "forward", lambda: None)).parameters.values()
    alone = [p.kind for p in parameters] == [inspect.Parameter.POSITIONAL_OR_KEYWORD]
    given = [x.view(PaddingMask) if isinstance(x, np.ndarray) else x for x in arguments]
    return given[:1] if alone else given


def run(layer: Any, *arguments: Any) -> Any:
    """A part's output, without its maps."""
    result = layer(*arguments_for(layer, *arguments))
    return result[0] if isinstance(result, tuple | list) else result
