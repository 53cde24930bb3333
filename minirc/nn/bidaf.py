"""Bidirectional attention flow (Seo et al., 2016).

B: batch, N: context words, M: question words, D: features.
"""

import numpy as np

from minirc.autograd import Mask, Tensor, concatenate, softmax, where
from minirc.nn.attention import check_pair
from minirc.nn.module import Module, uniform


class BiDAF(Module):
    """Attention both ways, from one matrix of similarities:

    Sᵢⱼ = w·[cᵢ; qⱼ; cᵢ∘qⱼ]
    α = softmaxⱼ(Sᵢⱼ)        aᵢ = Σⱼ αᵢⱼ qⱼ
    β = softmaxᵢ(maxⱼ Sᵢⱼ)   c' = Σᵢ βᵢ cᵢ
    outputᵢ = [cᵢ; aᵢ; cᵢ∘aᵢ; cᵢ∘c']
    """

    attention_maps = ("context_to_question", "question_to_context")

    def __init__(self, features: int) -> None:
        self.features = features, features
        self.weight = uniform(3, features, bound=features**-0.5)  # w, a row for each of its parts

    def similarity(self, context: Tensor, question: Tensor) -> Tensor:
        """S as a sum of three products, so that [cᵢ; qⱼ; cᵢ∘qⱼ] is never built for every pair."""
        w_context, w_question, w_both = self.weight  # (D,) each
        return (
            (context @ w_context)[:, :, None]  # (B, N, 1)
            + (question @ w_question)[:, None, :]  # (B, 1, M)
            + context @ (question * w_both).mT  # (B, N, M)
        )

    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The output (B, N, 4D), α (B, N, M) and β (B, N)."""
        context_mask, question_mask = check_pair(
            "BiDAF", self.features, context, question, context_mask, question_mask
        )
        similarity = self.similarity(context, question)  # (B, N, M)

        # Context to question: which question words matter to each context word?
        alpha = softmax(similarity, mask=question_mask[:, None, :])  # (B, N, M)
        attended = alpha @ question  # (B, N, D)

        # Question to context: which context words are close to any question word?
        closest = where(question_mask[:, None, :], similarity, -np.inf).max(axis=-1)  # (B, N)
        beta = softmax(closest, mask=context_mask)  # (B, N)
        summary = beta[:, None, :] @ context  # (B, 1, D)

        parts = [context, attended, context * attended, context * summary]
        return concatenate(parts, axis=-1), alpha, beta
