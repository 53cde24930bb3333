"""The answer pointer (Wang and Jiang, 2016), started from the question as in R-Net.

B: batch, N: context words, M: question words, D: features.
"""

import numpy as np

from minirc.autograd import Mask, Tensor, concatenate, softmax
from minirc.nn.additive import AdditiveScores
from minirc.nn.attention import check_pair
from minirc.nn.gru import GRUCell
from minirc.nn.module import Module, uniform


class AnswerPointer(Module):
    """An RNN of two steps whose attention weights are the answer, so the end knows of the start.

    s₀ = Σⱼ softmaxⱼ(score(probe, qⱼ)) qⱼ
    p_start = softmaxᵢ(score(s₀, hᵢ))
    s₁ = GRU(Σᵢ p_startᵢ hᵢ, s₀)
    p_end = softmaxᵢ(score(s₁, hᵢ))
    """

    attention_maps = ("question_pooling", "start", "end")

    def __init__(
        self, features: int, hidden_size: int, question_features: int | None = None
    ) -> None:
        state_size = question_features or features
        self.features = features, state_size
        self.probe = uniform(state_size, bound=1.0)  # a learned query, the same for all questions
        self.question_scores = AdditiveScores(state_size, state_size, hidden_size)
        self.context_scores = AdditiveScores(state_size, features, hidden_size)
        self.cell = GRUCell(features, state_size)

    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The start and end logits (B, 2, N), the pooling weights (B, M), p_start and p_end."""
        context_mask, question_mask = check_pair(
            "AnswerPointer", self.features, context, question, context_mask, question_mask
        )
        probe = self.probe * np.ones((len(question), 1, 1))  # (B, 1, D)
        pooling = softmax(self.question_scores(probe, question)[:, 0], mask=question_mask)  # (B, M)
        state = pooling[:, None, :] @ question  # (B, 1, D)

        start_logits = self.context_scores(state, context)  # (B, 1, N)
        p_start = softmax(start_logits[:, 0], mask=context_mask)  # (B, N)
        at_start = p_start[:, None, :] @ context  # (B, 1, D)
        state = self.cell(at_start[:, 0], state[:, 0])[:, None, :]  # (B, 1, D)

        end_logits = self.context_scores(state, context)  # (B, 1, N)
        p_end = softmax(end_logits[:, 0], mask=context_mask)  # (B, N)
        return concatenate([start_logits, end_logits], axis=1), pooling, p_start, p_end
