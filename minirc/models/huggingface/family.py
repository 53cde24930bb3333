"""How one of transformers' classes corresponds to an nn.GPT or an nn.BERT. See tables.py."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from minirc import nn
from minirc.autograd import Array

Config = Mapping[str, Any]

# Their name for each activation, and ours. Five of theirs are one approximation.
ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "gelu_python": "gelu"} | dict.fromkeys(
    ["gelu_pytorch_tanh", "gelu_new", "gelu_fast", "gelu_accurate", "gelu_python_tanh"], "gelu_tanh"
)


@dataclass(frozen=True, kw_only=True)
class Family:
    model_type: str
    architecture: str  # the class that an export names
    model: type[nn.GPT] | type[nn.BERT]
    # Each of our options in their config.json, and transformers' default. With `...`, it is needed.
    keys: Mapping[str, tuple[str, Any]]
    fixed: Config = field(default_factory=dict)  # any other option of ours has its default
    settings: Config  # those of theirs that minirc has in only one way
    dropouts: Mapping[str, bool]  # whether each of their dropouts stands where ours does
    activations: Mapping[str, str] = field(default_factory=ACTIVATIONS.copy)
    ids: tuple[int | None, int | None] = (None, None)  # the default start and end tokens
    body: str  # what stands before the name of each weight, apart from the last layer's
    names: Mapping[str, str]  # the parts of a weight's name in our layers, and in their files
    untransposed: tuple[str, ...] = ("tokens.", "words.", "positions.", "segments.")
    trials: Mapping[str, tuple[float, float]]  # for each activation. See exporting.trial

    def options(self, config: Config) -> dict[str, Any]:
        """The arguments of `model` that a config.json calls for. A ValueError says what we lack."""
        # transformers 5 has `rope_parameters`, where earlier versions have `rope_scaling`.
        config = {**config, **(config.get("rope_scaling") or config.get("rope_parameters") or {})}
        options = {}
        for ours, (key, default) in self.keys.items():
            options[ours] = config.get(ALIASES.get(key, key), config.get(key, default))
            if options[ours] is ...:
                raise ValueError(f"{key} is missing")
        plain = {"is_causal": self.model is nn.GPT, "head_dim": options["dim"] // options["heads"]}
        for key, value in {**NO_VARIANT, **plain, **self.settings}.items():
            _require(key, config.get(key), [value])
        _require(self.keys["activation"][0], options["activation"], list(self.activations))
        return {**options, **self.fixed, "activation": self.activations[options["activation"]]}

    def config(self, options: Config) -> dict[str, Any]:
        """The config.json that comes nearest to these options."""
        config = {key: options[ours] for ours, (key, _) in self.keys.items()}
        same = [name for name, ours in self.activations.items() if ours == options["activation"]]
        config[self.keys["activation"][0]] = [*same, *self.activations][0]
        config |= {key: options["dropout"] * is_ours for key, is_ours in self.dropouts.items()}
        return {"model_type": self.model_type, **config, **self.settings}

    def their_name(self, ours: str) -> str:
        """Each part of the name is replaced. Of several that fit, the first in `names` is taken."""
        parts = "|".join(rf"\b{re.escape(part)}" for part in self.names)
        body = "" if ours.startswith(("output.", "predictions.")) else self.body
        return body + re.sub(parts, lambda match: self.names[match[0]], ours)

    def by_their_name(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Our weights that each of theirs holds. GPT-2 has Q's, K's and V's side by side in one."""
        groups: dict[str, list[str]] = {}
        for ours in names:
            groups.setdefault(self.their_name(ours), []).append(ours)
        return groups

    def turned(self, ours: str, array: Array) -> Array:
        """A Linear's matrix is (in, out) in minirc, and (out, in) in PyTorch."""
        return array if ours.startswith(self.untransposed) else array.T


# GPT-2's and DistilBERT's sizes may also have the names that the others' have.
ALIASES = {
    **dict.fromkeys(["n_embd", "dim"], "hidden_size"),
    **dict.fromkeys(["n_head", "n_heads"], "num_attention_heads"),
    **dict.fromkeys(["n_layer", "n_layers"], "num_hidden_layers"),
    "n_positions": "max_position_embeddings",
}
NO_VARIANT: Config = {  # with another value, each of these asks for something that minirc lacks
    "pruned_heads": {},
    "layer_types": None,
    "position_embedding_type": "absolute",
    "rope_type": "default",
    "type": "default",
    "partial_rotary_factor": 1,
}


def _require(key: str, value: object, supported: Sequence[object]) -> None:
    if value not in (None, *supported):
        found, *known = map(json.dumps, [value, *supported])
        raise ValueError(f"{key} is {found}, and minirc has only {', '.join(known)}")
