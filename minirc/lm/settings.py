"""The flags of `minirc lm train`."""

from dataclasses import dataclass

from minirc.errors import InputError
from minirc.models.fields import changed, choice, real, switch, validate, whole, word
from minirc.training.settings import Settings

DEFAULT_STEPS, FINE_TUNING_STEPS, DEFAULT_VOCABULARY = 1000, 300, 1024


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a run starts from: a trained model, or nothing but a new tokenizer."""

    model: str | None = word(
        None,
        "fine-tune this model, which may be any that `lm generate` takes. The training flags then "
        "have different defaults",
    )
    lora: int | None = whole(
        None, "freeze --model, and train LoRA adapters of this rank", most=1024
    )
    tokenizer: str = choice(
        "characters", "bpe", help="the tokenizer of a new model; bpe is byte-pair encoding"
    )
    vocabulary: int | None = whole(
        None,
        f"the size of the vocabulary that bpe learns (default: {DEFAULT_VOCABULARY})",
        least=256,
        most=200_000,
    )

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """Those of nn.GPT's options that have a flag, with defaults that suit a laptop."""

    num_layers: int = whole(4, "the number of transformer blocks")
    dim: int = whole(128, "the width of the residual stream: features of each token")
    heads: int = whole(4, "attention heads in each block")
    context: int = whole(128, "the context length: tokens that the model reads at once", least=2)
    attention: str = word("standard", "the attention part, or one for each block in turn: a,a,b")
    feed_forward: int | str | None = word(None, "the MLP's hidden width, or the part in its place")
    positions: str = choice(
        "rotary",
        "learned",
        "none",
        help="the positional encoding: RoPE, learned embeddings or none. An --attention that "
        "cannot use RoPE has another default",
    )
    norm: str = choice("layer", "rms", help="LayerNorm or RMSNorm")
    activation: str = choice("gelu_tanh", "gelu", "relu", "swiglu", help="the MLP's activation")
    kv_heads: int | None = whole(
        None, "key-value heads; fewer than --heads gives grouped-query attention"
    )
    window: int | None = whole(
        None, "sliding-window attention: each token attends to this many tokens"
    )
    tied: bool = switch("weight tying: compute the logits with the embedding matrix")
    dropout: float = real(
        0.0, "dropout: the fraction of each layer's output that is zeroed", least=0, most=0.9
    )

    def __post_init__(self) -> None:
        validate(self)
        if self.dim % self.heads:
            raise InputError(f"--dim {self.dim} must be a multiple of --heads {self.heads}")
        if self.heads % (self.kv_heads or 1):
            raise InputError(f"--heads {self.heads} must be a multiple of --kv-heads")


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    steps: int | None = whole(None, f"batches to train on (default: {DEFAULT_STEPS})")
    length: int | None = whole(
        None, "tokens in a training sequence, with --model (default: 128)", least=2
    )
    batch_size: int = changed(Settings, "batch_size", 16)
    lr: float = changed(Settings, "lr", 0.005)
    muon_lr: float = changed(Settings, "muon_lr", 0.01)
    warmup: int = changed(Settings, "warmup", 20)
    cooldown: float = changed(Settings, "cooldown", 0.6)
    clip: float = changed(Settings, "clip", 1.0)
    eval_every: int = changed(Settings, "eval_every", 250)
