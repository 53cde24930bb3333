"""The decoder in which attention first appeared (Bahdanau, Cho and Bengio, 2015).

Earlier translation models encoded the whole source sentence as one vector. This one keeps the
encoder's state hⱼ at every source word, and attends to them before it writes each word.

B: batch, M: source words, N: target words, D: the encoder's features, H: the decoder's, V: its
vocabulary.
"""

from numpy.typing import ArrayLike

from minirc.autograd import Mask, Tensor, concatenate, softmax, stack
from minirc.nn.additive import AdditiveScores
from minirc.nn.checks.decoders import target_ids
from minirc.nn.checks.takes import takes
from minirc.nn.embedding import Embedding
from minirc.nn.gru import GRUCell
from minirc.nn.linear import Linear
from minirc.nn.masks import masked
from minirc.nn.module import Module
from minirc.nn.probes.taps import tap


class DecoderAttention(Module):
    """The context vector for the state s: c = Σⱼ αⱼhⱼ with α = softmaxⱼ(v·tanh(W₁hⱼ + W₂s))."""

    attention_maps = ("weights",)

    def __init__(self, features: int, hidden_size: int) -> None:
        self.scores = AdditiveScores(hidden_size, features, hidden_size)

    def forward(self, state: Tensor, memory: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
        weights = tap(softmax(self.scores(state[:, None], memory)[:, 0], mask=mask))  # (B, M)
        return (weights[:, None] @ memory)[:, 0], weights  # (B, D)


class BahdanauDecoder(Module):
    """A recurrent decoder that attends to the encoder's states h before each word.

    cᵢ = attention(sᵢ₋₁, h);  sᵢ = GRU([yᵢ₋₁; cᵢ], sᵢ₋₁);  logitsᵢ = [sᵢ; cᵢ; yᵢ₋₁]·W + b.

    The first state is tanh(h₁W₀ + b₀). The paper has a maxout layer before the logits.
    """

    def __init__(self, vocabulary: int, features: int, hidden_size: int) -> None:
        self.features = features
        self.embedding = Embedding(vocabulary, hidden_size)
        self.first_state = Linear(features, hidden_size)
        self.attention = DecoderAttention(features, hidden_size)
        self.cell = GRUCell(hidden_size + features, hidden_size)
        self.output = Linear(2 * hidden_size + features, vocabulary)

    @takes(memory="B T features", mask="B T", target=target_ids)
    def forward(
        self, target: ArrayLike, memory: Tensor, mask: Mask | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits (B, N, V) for the word after each of `target`, and the alignment (B, N, M)."""
        memory, mask = masked(memory, mask)
        state = self.first_state(memory[range(len(memory)), mask.argmax(axis=1)]).tanh()  # (B, H)
        outputs, alignment = [], []
        for word in self.embedding(target).transpose(1, 0, 2):  # (B, H), one position at a time
            attended, weights = self.attention(state, memory, mask)  # (B, D), (B, M)
            state = self.cell(concatenate([word, attended], axis=-1), state)  # (B, H)
            outputs.append(concatenate([state, attended, word], axis=-1))
            alignment.append(weights)
        return self.output(stack(outputs, axis=1)), stack(alignment, axis=1)
