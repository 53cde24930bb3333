"""BERT (Devlin et al., 2019): an encoder in which every token sees all the others.

It cannot be trained to predict the next token, which it sees. So it is *pretrained* to fill in
tokens that were masked, and then *fine-tuned* with another last layer, or *head*, for a task.

B: batch, N: tokens, D: features, V: vocabulary.
"""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minirc.autograd import Array, Mask, Tensor
from minirc.autograd.support import random
from minirc.autograd.support.device import to_device
from minirc.nn.checks.decoders import check_attention, check_sizes, token_ids
from minirc.nn.checks.masks import check_padding_mask
from minirc.nn.checks.takes import takes
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.feed_forward import ACTIVATIONS
from minirc.nn.linear import Linear
from minirc.nn.losses import cross_entropy
from minirc.nn.masks import as_padding, masked
from minirc.nn.module import Module, uniform
from minirc.nn.norms import LayerNorm
from minirc.nn.positional import LearnedPositions
from minirc.nn.transformer import TransformerEncoder

HEADS = ("masked", "answer", None)


@dataclass(frozen=True)
class BERTOptions:
    """DistilBERT (Sanh et al., 2019) is the case without a `separator`."""

    vocabulary: int
    dim: int
    heads: int
    num_layers: int
    _: KW_ONLY
    context: int = 512  # the most tokens that it reads at once
    head: str | None = "masked"  # or "answer", or None
    separator: int | None = None  # the id of [SEP]. The tokens after it are the second segment
    feed_forward: int | None = None  # that network's hidden width
    activation: str = "gelu"
    dropout: float = 0.0
    eps: float = 1e-12

    def __post_init__(self) -> None:
        check_sizes(vocabulary=self.vocabulary, num_layers=self.num_layers, context=self.context)
        check_attention(self.dim, self.heads)
        if self.head not in HEADS:
            raise ValueError(f"head must be one of {HEADS}, got {self.head!r}")


class BERT(Module):
    """An encoder-only transformer, which is pretrained as a masked language model.

    Embed the tokens, their positions and their segments, run the encoder, and then the head.
    """

    def __init__(
        self, vocabulary: int, dim: int, heads: int, num_layers: int, **options: Any
    ) -> None:
        self.options = o = BERTOptions(vocabulary, dim, heads, num_layers, **options)
        self.words = _small_embedding(vocabulary, dim)
        self.positions = LearnedPositions(dim, o.context)
        self.positions.table = _small_embedding(o.context, dim)
        self.segments = None if o.separator is None else _small_embedding(2, dim)
        self.norm = LayerNorm(dim, o.eps)
        self.dropout = Dropout(o.dropout)
        self.encoder = TransformerEncoder(
            dim,
            heads,
            num_layers,
            feed_forward=o.feed_forward,
            activation=o.activation,
            dropout=o.dropout,
            eps=o.eps,
        )
        self.predictions = MaskedTokenHead(o) if o.head == "masked" else None
        self.output = Linear(dim, 2) if o.head == "answer" else None

    def forward(self, ids: ArrayLike, mask: Mask | None = None) -> Tensor:
        """The head's output for ids (B, N). Without a head, each token's vector, (B, N, D)."""
        x = self.encode(ids, mask)  # (B, N, D)
        if self.predictions is not None:
            return self.predictions(x, self.words.weight)  # (B, N, V): which token stands here?
        if self.output is not None:
            return self.output(x).mT  # (B, 2, N): does the answer start here, or end here?
        return x

    @takes(ids=token_ids)
    def encode(self, ids: ArrayLike, mask: Mask | None = None) -> Tensor:
        """Each token's vector after the last layer, (B, N, D), without the head."""
        ids = to_device(ids, "cpu")
        check_padding_mask(self, "mask", mask, ids)
        x = self.positions(self.words(ids))  # (B, N, D)
        if self.segments is not None:
            is_separator = ids == self.options.separator  # (B, N)
            x = x + self.segments(np.sign(is_separator.cumsum(axis=1) - is_separator))
        x, mask = masked(x, mask)
        return self.encoder(self.dropout(self.norm(x)), mask)  # (B, N, D)

    @takes(ids=token_ids)
    def masked_loss(
        self,
        ids: Array,
        mask: Mask | None = None,
        *,
        mask_id: int,
        special: Collection[int] = (),
        share: float = 0.15,
    ) -> Tensor:
        """The pretraining loss: hide a `share` of the non-`special` tokens, and predict them.

        Of those, 80% become `mask_id`, 10% a random token, and 10% stay. A real text has no [MASK],
        so the model has to learn to use and to check the tokens that it sees, too.
        """
        if self.predictions is None:
            raise ValueError('masked_loss needs a BERT with head="masked"')
        ids = to_device(ids, "cpu")
        check_padding_mask(self, "mask", mask, ids)
        mask = as_padding(mask, ids)
        rng, places = random.generator, np.argwhere(mask & ~np.isin(ids, list(special)))
        rows, columns = rng.permutation(places)[: max(1, round(share * len(places)))].T  # (R,)
        targets, draw = ids[rows, columns], rng.random(len(rows))
        others = rng.integers(self.options.vocabulary, size=len(rows))
        hidden = ids.astype(np.intp)
        hidden[rows, columns] = np.select([draw < 0.8, draw < 0.9], [mask_id, others], targets)

        x = self.encode(hidden, mask)[rows, columns]  # (R, D)
        return cross_entropy(self.predictions(x, self.words.weight), targets)


class MaskedTokenHead(Module):
    """logits = norm(activation(xW + b))·Eᵀ + c, where E is the embedding of the tokens."""

    def __init__(self, options: BERTOptions) -> None:
        self.transform = Linear(options.dim, options.dim)
        self.activation = options.activation
        self.norm = LayerNorm(options.dim, options.eps)
        self.bias = uniform(options.vocabulary, bound=0)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        x = self.norm(ACTIVATIONS[self.activation](self.transform(x)))  # (..., D)
        return x @ embedding.T + self.bias  # (..., V)


def _small_embedding(rows: int, dim: int) -> Embedding:
    """A norm follows, so the size matters only for the logits, which should start near 0."""
    return Embedding.from_pretrained(uniform(rows, dim, bound=dim**-0.5).data, freeze=False)
