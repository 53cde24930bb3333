"""R-Net's layers (Wang et al., 2017): the passage matched against itself, and gated attention.

B: batch, N: context words, M: question words, D: features, H: hidden features.
"""

from minirc.autograd import Mask, Tensor, concatenate, softmax
from minirc.nn.additive import AdditiveScores
from minirc.nn.checks.takes import takes
from minirc.nn.gru import GRU
from minirc.nn.linear import Linear
from minirc.nn.masks import masked
from minirc.nn.module import Module
from minirc.nn.probes.taps import tap


class SelfAttention(Module):
    """R-Net's additive self-attention. For the transformer's, see `MultiheadAttention`.

    eᵢⱼ = v·tanh(W₁vⱼ + W₂vᵢ);  aᵢ = Σⱼ softmaxⱼ(eᵢⱼ) vⱼ;  output = biGRU([vᵢ; aᵢ]).
    """

    attention_maps = {"context_to_context": ("passage", "passage", "Self-attention")}

    def __init__(self, features: int, hidden_size: int) -> None:
        self.features = features
        self.scores = AdditiveScores(features, features, hidden_size)
        self.gru = GRU(2 * features, hidden_size, bidirectional=True)

    @takes(x="B N features", mask="B N")
    def forward(self, x: Tensor, mask: Mask | None = None) -> tuple[Tensor, Tensor]:
        """The output (B, N, 2H) and the weights (B, N, N)."""
        x, mask = masked(x, mask)
        weights = tap(softmax(self.scores(x, x), mask=mask[:, None, :]))  # (B, N, N)
        attended = weights @ x  # (B, N, D)
        return self.gru(concatenate([x, attended], axis=-1), mask), weights


class GatedGRU(Module):
    """A biGRU that reads σ(x·G)∘x in place of x, so that what does not matter is turned down."""

    def __init__(self, features: int, hidden_size: int) -> None:
        self.gate = Linear(features, features, bias=False)  # G
        self.gru = GRU(features, hidden_size, bidirectional=True)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        return self.gru(self.gate(x).sigmoid() * x, mask)  # (B, N, 2H)


class GatedAttention(Module):
    """R-Net's gated attention: the context attends to the question, and the result to itself.

    α = softmaxⱼ(e(cᵢ, qⱼ))     v = GatedGRU([cᵢ; Σⱼ αᵢⱼ qⱼ])
    β = softmaxⱼ(e'(vᵢ, vⱼ))    output = GatedGRU'([vᵢ; Σⱼ βᵢⱼ vⱼ])

    e and e' are additive scores of width `score_size`, by default H. R-Net's e also takes the GRU's
    last state. That is left out here, so that all the words can attend at once.
    """

    attention_maps = {
        "context_to_question": ("passage", "question"),
        "context_to_context": ("passage", "passage", "Self-matching"),
    }

    def __init__(self, features: int, hidden_size: int, score_size: int | None = None) -> None:
        self.features = features
        width = hidden_size if score_size is None else score_size
        self.question_scores = AdditiveScores(features, features, width)
        self.question_gru = GatedGRU(2 * features, hidden_size)
        self.self_scores = AdditiveScores(2 * hidden_size, 2 * hidden_size, width)
        self.self_gru = GatedGRU(4 * hidden_size, hidden_size)

    @takes(context="B N features", question="B M features", context_mask="B N", question_mask="B M")
    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The output (B, N, 2H), α (B, N, M) and β (B, N, N)."""
        context, context_mask = masked(context, context_mask)
        question, question_mask = masked(question, question_mask)
        scores = self.question_scores(context, question)  # (B, N, M)
        alpha = tap(softmax(scores, mask=question_mask[:, None, :]))
        x = concatenate([context, alpha @ question], axis=-1)  # (B, N, 2D)
        v = self.question_gru(x, context_mask)  # (B, N, 2H)

        beta = tap(softmax(self.self_scores(v, v), mask=context_mask[:, None, :]))  # (B, N, N)
        x = concatenate([v, beta @ v], axis=-1)  # (B, N, 4H)
        return self.self_gru(x, context_mask), alpha, beta
