"""Bidirectional attention flow (Seo et al., 2016), and the modeling layer that follows it.

B: batch, N: context words, M: question words, D: features.
"""

import numpy as np

from minirc.autograd import Mask, Tensor, concatenate, softmax, where
from minirc.nn.checks.takes import takes
from minirc.nn.gru import GRU
from minirc.nn.masks import masked
from minirc.nn.module import Module, uniform
from minirc.nn.probes.taps import tap


class BiDAF(Module):
    """Bidirectional attention flow: attention both ways, from one matrix of similarities:

    Sᵢⱼ = w·[cᵢ; qⱼ; cᵢ∘qⱼ]
    α = softmaxⱼ(Sᵢⱼ)        aᵢ = Σⱼ αᵢⱼ qⱼ
    β = softmaxᵢ(maxⱼ Sᵢⱼ)   c' = Σᵢ βᵢ cᵢ
    outputᵢ = [cᵢ; aᵢ; cᵢ∘aᵢ; cᵢ∘c']
    """

    attention_maps = {
        "context_to_question": ("passage", "question"),
        "question_to_context": (None, "passage"),
    }

    def __init__(self, features: int) -> None:
        self.features = features
        self.weight = uniform(3, features, bound=features**-0.5)  # w, a row for each of its parts

    def similarity(self, context: Tensor, question: Tensor) -> Tensor:
        """S as a sum of three products, so that [cᵢ; qⱼ; cᵢ∘qⱼ] is never built for every pair."""
        w_context, w_question, w_both = self.weight  # (D,) each
        return (
            (context @ w_context)[:, :, None]  # (B, N, 1)
            + (question @ w_question)[:, None, :]  # (B, 1, M)
            + context @ (question * w_both).mT  # (B, N, M)
        )

    @takes(context="B N features", question="B M features", context_mask="B N", question_mask="B M")
    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The output (B, N, 4D), α (B, N, M) and β (B, N)."""
        context, context_mask = masked(context, context_mask)
        question, question_mask = masked(question, question_mask)
        similarity = self.similarity(context, question)  # (B, N, M)

        # Context to question: which question words matter to each context word?
        alpha = tap(softmax(similarity, mask=question_mask[:, None, :]))  # (B, N, M)
        attended = alpha @ question  # (B, N, D)

        # Question to context: which context words are close to any question word?
        closest = where(question_mask[:, None, :], similarity, -np.inf).max(axis=-1)  # (B, N)
        beta = tap(softmax(closest, mask=context_mask))  # (B, N)
        summary = beta[:, None, :] @ context  # (B, 1, D)

        parts = [context, attended, context * attended, context * summary]
        return concatenate(parts, axis=-1), alpha, beta


class ModelingLayer(GRU):
    """A bidirectional GRU after the attention, (B, N, D) to (B, N, 2H).

    Attention tells each context word how it relates to the question. Here it learns the same of
    its neighbours, which matters because an answer tends to stand beside the matching words.
    """

    def __init__(
        self, features: int, hidden_size: int, num_layers: int = 1, *, dropout: float = 0.0
    ) -> None:
        super().__init__(features, hidden_size, num_layers, bidirectional=True, dropout=dropout)
