"""The encoder-decoder of "Attention Is All You Need": its blocks, their stacks, and the whole.

B: batch, N: words, M: words in the encoder's output (the memory), D: features, V: vocabulary.
A mask is (B, N) or (B, M), and False at the padding.
"""

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from minirc.autograd import Mask, Tensor
from minirc.nn import decoding
from minirc.nn.checks.takes import takes
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.feed_forward import FeedForward
from minirc.nn.linear import Linear
from minirc.nn.masks import masked
from minirc.nn.module import Module
from minirc.nn.multi_head import MultiheadAttention
from minirc.nn.norms import LayerNorm
from minirc.nn.positional import SinusoidalPositions


class Sight(TypedDict, total=False):
    """Keywords for a block's self-attention, which limit the words that each word sees."""

    causal: bool
    attn_mask: Mask


class Residual(Module):
    """A residual connection: post-norm, y = norm(x + f(x)), or pre-norm, y = x + f(norm(x)).

    `norm_first` chooses pre-norm. The `x +` gives the gradient a path around f, however many blocks
    are stacked.
    """

    def __init__(self, dim: int, dropout: float, norm_first: bool, eps: float) -> None:
        self.norm = LayerNorm(dim, eps)
        self.dropout = Dropout(dropout)
        self.norm_first = norm_first

    def forward(self, x: Tensor, f: Callable[[Tensor], Tensor]) -> Tensor:
        if self.norm_first:
            return x + self.dropout(f(self.norm(x)))
        return self.norm(x + self.dropout(f(x)))


class Block(Module):
    """The sub-layers of the two kinds of block below. Only a decoder's has cross-attention."""

    def __init__(
        self,
        dim: int,
        heads: int,
        *,
        feed_forward: int | None = None,
        dropout: float = 0.0,
        activation: str = "relu",
        norm_first: bool = False,
        eps: float = 1e-5,
    ) -> None:
        self.attention = MultiheadAttention(dim, heads)
        if is_decoder := isinstance(self, TransformerDecoderLayer):
            self.cross_attention = MultiheadAttention(dim, heads)
        self.feed_forward = FeedForward(dim, feed_forward, activation)
        self.residuals = [Residual(dim, dropout, norm_first, eps) for _ in range(2 + is_decoder)]


class TransformerEncoderLayer(Block):
    """Self-attention, then the feed-forward network, each with a residual connection and a norm.

    It is like `torch.nn.TransformerEncoderLayer`: post-norm, or pre-norm with `norm_first`.
    """

    @takes(x="B N D", mask="B N")
    def forward(self, x: Tensor, mask: Mask | None = None, **sight: Unpack[Sight]) -> Tensor:
        x, mask = masked(x, mask)
        x = self.residuals[0](x, lambda x: self.attention(x, mask=mask, **sight)[0])  # (B, N, D)
        return self.residuals[1](x, self.feed_forward)  # (B, N, D)


class TransformerDecoderLayer(Block):
    """Causal self-attention, cross-attention to the memory, and then the feed-forward network.

    The *memory* is the encoder's output. The layer is like `torch.nn.TransformerDecoderLayer`.
    """

    @takes(x="B N D", memory="B M D", mask="B N", memory_mask="B M")
    def forward(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        mask: Mask | None = None,
        memory_mask: Mask | None = None,
        *,
        attn_mask: Mask | None = None,
    ) -> Tensor:
        x, mask = masked(x, mask)
        x = self.residuals[0](
            x, lambda x: self.attention(x, mask=mask, causal=True, attn_mask=attn_mask)[0]
        )
        if memory is not None:  # a language model has none
            memory, memory_mask = masked(memory, memory_mask)
            x = self.residuals[1](x, lambda x: self.cross_attention(x, memory, memory_mask)[0])
        return self.residuals[2](x, self.feed_forward)  # (B, N, D)


class TransformerEncoder(Module):
    """`num_layers` encoder layers, one after the other, each with weights of its own."""

    def __init__(self, dim: int, heads: int, num_layers: int = 6, **options: Any) -> None:
        self.layers = [TransformerEncoderLayer(dim, heads, **options) for _ in range(num_layers)]
        self.norm = _final_norm(dim, options)

    def forward(self, x: Tensor, mask: Mask | None = None, **sight: Unpack[Sight]) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask, **sight)  # (B, N, D)
        return x if self.norm is None else self.norm(x)


class TransformerDecoder(Module):
    """`num_layers` decoder layers, which all attend to the same memory."""

    def __init__(self, dim: int, heads: int, num_layers: int = 6, **options: Any) -> None:
        self.layers = [TransformerDecoderLayer(dim, heads, **options) for _ in range(num_layers)]
        self.norm = _final_norm(dim, options)

    def forward(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        mask: Mask | None = None,
        memory_mask: Mask | None = None,
        *,
        attn_mask: Mask | None = None,
    ) -> Tensor:
        for layer in self.layers:
            x = layer(x, memory, mask, memory_mask, attn_mask=attn_mask)  # (B, N, D)
        return x if self.norm is None else self.norm(x)


def _final_norm(dim: int, options: dict[str, Any]) -> LayerNorm | None:
    """Pre-norm layers leave their last sum unnormalized, so their stack ends in one more norm."""
    return LayerNorm(dim, options.get("eps", 1e-5)) if options.get("norm_first") else None


class Transformer(Module):
    """The encoder-decoder transformer, with its embeddings and its output layer.

    The encoder reads the source once. The decoder predicts each target token from those before it.
    The paper multiplies its embeddings by √D; ours start out as large as the positional encoding.
    """

    def __init__(
        self,
        source_vocabulary: int,
        target_vocabulary: int,
        dim: int,
        heads: int,
        num_layers: int = 6,
        **options: Any,
    ) -> None:
        self.source_embedding = Embedding(source_vocabulary, dim)
        self.target_embedding = Embedding(target_vocabulary, dim)
        self.positions = SinusoidalPositions(dim)
        self.dropout = Dropout(options.get("dropout", 0.0))
        self.encoder = TransformerEncoder(dim, heads, num_layers, **options)
        self.decoder = TransformerDecoder(dim, heads, num_layers, **options)
        self.output = Linear(dim, target_vocabulary)

    def forward(
        self, source: ArrayLike, target: ArrayLike, source_mask: Mask | None = None
    ) -> Tensor:
        """Logits (B, N, V) for the token that follows each of `target` (B, N).

        Padding at the end of a target needs no mask, since no token sees those after it.
        """
        return self.decode(target, self.encode(source, source_mask), source_mask)

    def encode(self, source: ArrayLike, source_mask: Mask | None = None) -> Tensor:
        """The memory (B, M, D): the encoder's output for the ids `source` (B, M)."""
        x = self.dropout(self.positions(self.source_embedding(source)))  # (B, M, D)
        return self.encoder(x, source_mask)  # (B, M, D), the memory

    def decode(self, target: ArrayLike, memory: Tensor, source_mask: Mask | None = None) -> Tensor:
        """Logits (B, N, V) for the token after each of `target` (B, N), given the memory."""
        x = self.dropout(self.positions(self.target_embedding(target)))  # (B, N, D)
        return self.output(self.decoder(x, memory, memory_mask=source_mask))  # (B, N, V)

    greedy_decode = decoding.greedy_decode
    beam_decode = decoding.beam_decode
