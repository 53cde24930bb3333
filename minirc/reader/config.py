"""What a reader is made of, how it is trained, and the presets."""

from dataclasses import dataclass, replace
from typing import Any

import minirc.reader.stock_parts  # noqa: F401 (it registers them)
from minirc.errors import InputError
from minirc.models.fields import choice, real, switch, validate, whole, word
from minirc.reader.parts import PARTS, check_registered
from minirc.reader.spans import MAX_ANSWER
from minirc.training.settings import DEFAULT_EPOCHS, Settings


@dataclass(frozen=True, kw_only=True)
class ReaderConfig:
    """The five layers and their sizes. The defaults are the `bidaf` preset."""

    embedding: str = choice(
        "words+chars", "words", help="word vectors, with or without the char-CNN"
    )
    encoding: str = word("gru", "the encoder, which passage and question share")
    attention: str = word(
        "bidaf", "the attention between passage and question; NAME+self adds self-attention"
    )
    modeling: str = word("gru", "the layer after the attention")
    output: str = word("softmax", "how the start and the end are scored")

    hidden: int = whole(64, "the GRUs' hidden size; a layer's output is twice as wide", most=2048)
    encoding_layers: int = whole(1, "depth of the encoder", most=24)
    modeling_layers: int = whole(1, "depth of the modeling layer", most=24)
    heads: int = whole(4, "attention heads in a transformer block")
    dropout: float = real(
        0.15, "dropout: the fraction of features zeroed between layers", least=0, most=0.95
    )
    word_match: bool = switch("mark the passage words that occur in the question")
    match_features: bool = switch(
        "add features that say how each word and its sentence match the other text"
    )
    form_dim: int = whole(0, "size of a learned vector for a word's shape and ending", 0, 1024)

    word_dim: int = whole(
        50, "size of a word vector; with --glove, it chooses a file in the zip", most=4096
    )
    max_words: int = whole(10_000, "without --glove, how many words get a learned vector")
    max_chars: int = whole(50, "how many characters get a vector")
    char_dim: int = whole(20, "size of a character vector", most=1024)
    char_width: int = whole(5, "the char-CNN's kernel width, in characters", most=64)
    filters: int = whole(50, "filters of the char-CNN", most=4096)

    max_context: int = whole(
        400, "the most passage tokens in training, and in a window at inference", most=10_000
    )
    max_question: int = whole(30, "the most question tokens in training")
    max_word: int = whole(15, "characters of a word that the char-CNN reads", most=256)
    max_answer: int = whole(MAX_ANSWER, "tokens in the longest answer", most=1000)

    def __post_init__(self) -> None:
        validate(self)
        for slot in PARTS:
            check_registered(slot, getattr(self, slot))
        has_heads = {"transformer", "conv-attention"} & {self.encoding, self.modeling}
        if has_heads and 2 * self.hidden % self.heads:
            raise InputError(f"--heads {self.heads} must divide twice --hidden, {2 * self.hidden}")

    @staticmethod
    def preset(name: str, **changes: Any) -> "ReaderConfig":
        """A preset, or a hybrid: `ReaderConfig.preset("bidaf", output="pointer")`."""
        if name not in PRESETS:
            raise InputError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
        return replace(PRESETS[name], **changes)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    """How a reader is trained. Give at most one of `epochs`, `steps` and `minutes`."""

    epochs: int | None = whole(None, f"passes over the training file (default: {DEFAULT_EPOCHS})")
    crop: float = real(0.0, "the first fraction of the run, in which passages are cropped", 0, 1)
    crop_length: int = whole(56, "tokens in a cropped passage")
    freeze: float = real(
        0.0, "with --model: the lowest fraction of its layers, which is not trained", 0, 1
    )
    lr_boost: float = real(
        1.0, "with --model: a factor on --lr for the answer head, the biases and the norms"
    )


# What the presets beyond the paper's five have in common
_QUICK = ReaderConfig(
    embedding="words", attention="narrow-bidaf", match_features=True, form_dim=24, dropout=0.0
)
_QUICKLY: dict[str, Any] = {
    "batch_size": 64,
    "lr": 0.004,
    "muon_lr": 0.01,
    "weight_decay": 0.04,
    "warmup": 30,
    "cooldown": 0.7,
    "crop": 0.8,
    "eval_every": 2000,
}

PRESETS = {
    "baseline": ReaderConfig(embedding="words", attention="basic", modeling="none"),
    "self-attention": ReaderConfig(attention="basic+self", modeling="none"),
    "self-pointer": ReaderConfig(attention="basic+self", modeling="none", output="pointer"),
    "bidaf": ReaderConfig(),
    "bidaf-deep": ReaderConfig(encoding_layers=2, modeling_layers=2),
    "fast": replace(_QUICK, modeling_layers=2, dropout=0.05),
    "best": replace(_QUICK, embedding="words+chars", hidden=80, modeling_layers=2, dropout=0.12),
    "coattention": replace(_QUICK, attention="coattention"),
    "r-net": replace(_QUICK, attention="r-net", modeling="none"),
    "transformer": replace(
        _QUICK,
        encoding="conv-attention",
        modeling="conv-attention",
        modeling_layers=2,
        hidden=32,
        heads=2,
    ),
}
# How a preset is trained, where that differs from the defaults of TrainSettings
RECIPES = dict.fromkeys(["fast", "coattention", "r-net", "transformer"], _QUICKLY)
RECIPES["best"] = _QUICKLY | {"lr": 0.003, "muon_lr": 0.008, "weight_decay": 0.03, "crop": 0.6}
