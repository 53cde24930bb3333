"""The sizes and choices that make one GPT differ from another."""

from dataclasses import KW_ONLY, dataclass

from minirc.nn.decoder_arguments import check_attention, check_sizes
from minirc.nn.feed_forward import ACTIVATIONS


@dataclass(frozen=True)
class GPTOptions:
    """The defaults are GPT-2's. A Llama has "rotary", "rms", "swiglu" and no bias."""

    vocabulary: int
    dim: int
    heads: int
    num_layers: int
    _: KW_ONLY
    context: int = 1024  # the most tokens that it reads at once
    positions: str = "learned"  # or "rotary"
    norm: str = "layer"  # or "rms"
    activation: str = "gelu_tanh"  # or "swiglu", or another of FeedForward's
    feed_forward: int | None = None  # that network's hidden width
    kv_heads: int | None = None  # fewer than `heads` makes grouped queries
    window: int | None = None  # the most tokens that each token sees
    rotary_base: float = 10_000.0
    bias: bool = True  # in the attention's four linear layers
    tied: bool = True  # whether the embedding's matrix also gives the logits
    dropout: float = 0.0
    eps: float = 1e-5

    def __post_init__(self) -> None:
        check_sizes(vocabulary=self.vocabulary, num_layers=self.num_layers, context=self.context)
        check_sizes(feed_forward=self.feed_forward)
        check_attention(self.dim, self.heads, self.kv_heads, self.window)
        for name, choices in {
            "positions": ["learned", "rotary"],
            "norm": ["layer", "rms"],
            "activation": [*ACTIVATIONS, "swiglu"],
        }.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, got {getattr(self, name)!r}")
        if not self.rotary_base > 0:
            raise ValueError(f"rotary_base must be above 0, got {self.rotary_base}")
