"""R-Net's self-attention: the passage is matched against itself.

B: batch, N: words, D: features, H: hidden features.
"""

from minirc.autograd import Mask, Tensor, concatenate, softmax
from minirc.nn.additive import AdditiveScores
from minirc.nn.gru import GRU
from minirc.nn.module import Module
from minirc.nn.takes import ALL, takes
from minirc.nn.taps import tap


class SelfAttention(Module):
    """eᵢⱼ = v·tanh(W₁vⱼ + W₂vᵢ);  aᵢ = Σⱼ softmaxⱼ(eᵢⱼ) vⱼ;  output = biGRU([vᵢ; aᵢ])."""

    attention_maps = {"context_to_context": ("passage", "passage", "Self-attention")}

    def __init__(self, features: int, hidden_size: int) -> None:
        self.features = features
        self.scores = AdditiveScores(features, features, hidden_size)
        self.gru = GRU(2 * features, hidden_size, bidirectional=True)

    @takes(x="B N features", mask="B N")
    def forward(self, x: Tensor, mask: Mask = ALL) -> tuple[Tensor, Tensor]:
        """The output (B, N, 2H) and the weights (B, N, N)."""
        weights = tap(softmax(self.scores(x, x), mask=mask[:, None, :]))  # (B, N, N)
        attended = weights @ x  # (B, N, D)
        return self.gru(concatenate([x, attended], axis=-1), mask), weights
