"""A decoder-only language model: from the tokens so far, a score for each that could come next.

The vectors x that pass from block to block are the *residual stream*. Each layer reads a normalized
copy of it, and adds its result back.

B: batch, N: tokens, D: features, V: vocabulary.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Tensor
from minirc.nn import slots
from minirc.nn.cache import KVCache
from minirc.nn.checks.decoders import check_attention, check_sizes, token_ids, with_room
from minirc.nn.checks.takes import takes
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.feed_forward import ACTIVATIONS
from minirc.nn.linear import Linear
from minirc.nn.module import Module, uniform
from minirc.nn.norms import LayerNorm, RMSNorm
from minirc.nn.positional import LearnedPositions


@dataclass(frozen=True)
class GPTOptions:
    """The defaults are GPT-2's. A Llama has "rotary", "rms", "swiglu" and no bias."""

    vocabulary: int
    dim: int
    heads: int
    num_layers: int
    _: KW_ONLY
    context: int = 1024  # the most tokens that it reads at once
    attention: str = "standard"  # a part's name, or one for each block in turn: "a,a,b"
    positions: str = "learned"  # or "rotary", or "none"
    norm: str = "layer"  # or "rms"
    activation: str = "gelu_tanh"  # or "swiglu", or another of FeedForward's
    feed_forward: int | str | None = None  # that network's hidden width, or a part's name
    kv_heads: int | None = None  # fewer than `heads` makes grouped queries
    window: int | None = None  # the most tokens that each token sees
    rotary_base: float = 10_000.0
    bias: bool = True  # in the attention's four linear layers
    tied: bool = True  # whether the embedding's matrix also gives the logits
    dropout: float = 0.0
    eps: float = 1e-5

    def __post_init__(self) -> None:
        check_sizes(vocabulary=self.vocabulary, num_layers=self.num_layers, context=self.context)
        check_sizes(window=self.window)
        check_attention(self.dim, self.heads, self.kv_heads)
        for name, choices in {
            "positions": ["learned", "rotary", "none"],
            "norm": ["layer", "rms"],
            "activation": [*ACTIVATIONS, "swiglu"],
        }.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, got {getattr(self, name)!r}")
        if not self.rotary_base > 0:
            raise ValueError(f"rotary_base must be above 0, got {self.rotary_base}")
        slots.check_options(self)


class GPTBlock(Module):
    """A pre-norm block: x ← x + attention(norm(x)), and then x ← x + feed_forward(norm(x))."""

    def __init__(self, options: GPTOptions, layer: int = 0) -> None:
        self.attention = slots.make("attention", options, layer)  # CausalSelfAttention, or a part
        self.feed_forward = slots.make("feed_forward", options, layer)  # FeedForward, or a part
        self.norms = [new_norm(options), new_norm(options)]
        self.dropout = Dropout(options.dropout)

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        x = x + self.dropout(slots.run(self.attention, self.norms[0](x), cache))  # (B, N, D)
        cache = cache.inner("feed_forward") if cache else None  # ours have nothing to keep
        return x + self.dropout(slots.run(self.feed_forward, self.norms[1](x), cache))  # (B, N, D)


class GPT(Module):
    """A decoder-only transformer, which predicts each token from those before it.

    It embeds the tokens, runs the blocks, and turns each result into logits. By default the
    embedding matrix does that too (weight tying).
    """

    def __init__(
        self, vocabulary: int, dim: int, heads: int, num_layers: int, **options: Any
    ) -> None:
        options.setdefault("positions", slots.positions_for(options.get("attention"), "learned"))
        self.options = GPTOptions(vocabulary, dim, heads, num_layers, **options)
        bound = dim**-0.5 if self.options.tied else 2.0  # if they give the logits too, start small
        self.tokens = Embedding.from_pretrained(uniform(vocabulary, dim, bound=bound).data, False)
        self.positions = None  # rotary ones are inside the attention
        if self.options.positions == "learned":
            self.positions = LearnedPositions(dim, self.options.context)
            self.positions.table.weight.data *= bound / 2
        self.blocks = [GPTBlock(self.options, layer) for layer in range(num_layers)]
        self.norm = new_norm(self.options)
        self.output = None if self.options.tied else Linear(dim, vocabulary, bias=False)

    @takes(ids=token_ids, cache=with_room)
    def forward(
        self, ids: ArrayLike, cache: list[KVCache] | None = None, *, last: bool = False
    ) -> Tensor:
        """Logits (B, N, V) for the token after each of `ids`; with `last`, (B, V) after the last.

        With a cache, `ids` are only the tokens that it has not seen yet.
        """
        if cache and slots.needs_whole_text(self.blocks, cache):
            logits = self.forward(slots.whole_text(ids, cache), last=last)
            return logits if last else logits[:, -np.shape(ids)[1] :]

        x = self.tokens(ids)  # (B, N, D)
        if self.positions is not None:
            x = self.positions(x, start=len(cache[0]) if cache else 0)
        for layer, block in enumerate(self.blocks):
            x = block(x, cache[layer] if cache else None)  # (B, N, D)
        return self.logits(x[:, -1] if last else x)

    def logits(self, x: Tensor) -> Tensor:
        """The residual stream (..., D) to a score for each token, (..., V)."""
        x = self.norm(x)
        return x @ self.tokens.weight.T if self.output is None else self.output(x)

    def new_cache(self) -> list[KVCache]:
        """An empty KV cache for each block, to pass to `forward`."""
        return [KVCache() for _ in self.blocks]


def new_norm(options: GPTOptions) -> Module:
    return (RMSNorm if options.norm == "rms" else LayerNorm)(options.dim, options.eps)
