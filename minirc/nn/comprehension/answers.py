"""Two ways to point at the answer: a softmax over the passage, and a pointer network.

The pointer is Wang and Jiang's (2016), started from the question as in R-Net.

B: batch, N: context words, M: question words, D: features.
"""

import numpy as np

from minirc.autograd import Mask, Tensor, softmax, stack
from minirc.nn.additive import AdditiveScores
from minirc.nn.checks.takes import takes
from minirc.nn.gru import GRUCell
from minirc.nn.linear import Linear
from minirc.nn.masks import masked
from minirc.nn.module import Module, uniform
from minirc.nn.probes.taps import tap


class SoftmaxOutput(Module):
    """Score the answer's start and end independently of each other.

    p_start = softmaxᵢ(w_start·hᵢ) and p_end = softmaxᵢ(w_end·hᵢ).
    """

    def __init__(self, features: int) -> None:
        self.heads = Linear(features, 2, bias=False)  # softmax would cancel a bias

    @takes(context="B N D")
    def forward(self, context: Tensor) -> Tensor:
        """The start and end logits, (B, 2, N). The softmax and its mask are left to the loss."""
        return self.heads(context).mT


class AnswerPointer(Module):
    """A pointer network: a two-step RNN whose attention weights are p_start, and then p_end.

    s₀ = Σⱼ softmaxⱼ(score(probe, qⱼ)) qⱼ
    p_start = softmaxᵢ(score(s₀, hᵢ))
    s₁ = GRU(Σᵢ p_startᵢ hᵢ, s₀)
    p_end = softmaxᵢ(score(s₁, hᵢ))
    """

    attention_maps = {
        "question_pooling": (None, "question", "Pointer: question"),
        "start": (None, "passage", "Pointer: start", "These weights are the output, p_start."),
        "end": (None, "passage", "Pointer: end", "These weights are the output, p_end."),
    }

    def __init__(
        self, features: int, hidden_size: int, question_features: int | None = None
    ) -> None:
        state_size = question_features or features
        self.features, self.state_size = features, state_size
        self.probe = uniform(state_size, bound=1.0)  # a learned query, the same for all questions
        self.question_scores = AdditiveScores(state_size, state_size, hidden_size)
        self.context_scores = AdditiveScores(state_size, features, hidden_size)
        self.cell = GRUCell(features, state_size)

    @takes(
        context="B N features", question="B M state_size", context_mask="B N", question_mask="B M"
    )
    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The start and end logits (B, 2, N), the pooling weights (B, M), p_start and p_end."""
        context, context_mask = masked(context, context_mask)
        question, question_mask = masked(question, question_mask)
        probe = self.probe * np.ones((len(question), 1, 1))  # (B, 1, D)
        pooling = tap(softmax(self.question_scores(probe, question)[:, 0], mask=question_mask))
        state = pooling[:, None, :] @ question  # (B, 1, D)

        start_logits, p_start = self.point(state, context, context_mask)  # (B, N) each
        at_start = p_start[:, None, :] @ context  # (B, 1, D)
        state = self.cell(at_start[:, 0], state[:, 0])[:, None, :]  # (B, 1, D)

        end_logits, p_end = self.point(state, context, context_mask)  # (B, N) each
        return stack([start_logits, end_logits], axis=1), pooling, p_start, p_end

    def point(self, state: Tensor, context: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
        """One step's logits and weights. If the weights are edited, the logits follow them."""
        logits = self.context_scores(state, context)[:, 0]  # (B, N)
        weights = softmax(logits, mask=mask)
        tapped = tap(weights)
        return logits if tapped is weights else (tapped + 1e-30).log(), tapped
