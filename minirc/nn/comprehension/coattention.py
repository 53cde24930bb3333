"""Coattention (Xiong, Zhong and Socher, 2017): attention over what has itself attended.

B: batch, N: context words, M: question words, D: features.
"""

import numpy as np

from minirc.autograd import Mask, Tensor, concatenate, softmax
from minirc.nn.checks.takes import takes
from minirc.nn.linear import Linear
from minirc.nn.masks import masked
from minirc.nn.module import Module, uniform
from minirc.nn.probes.taps import tap


class Coattention(Module):
    """The question attends to the context, and then the context to the question and that result.

    Each text gets a *sentinel*: a learned extra vector, for words with nothing to attend to.

    qⱼ ← tanh(qⱼ·W + b)     Lᵢⱼ = cᵢ·qⱼ
    β = softmaxᵢ(Lᵢⱼ)       sⱼ = Σᵢ βⱼᵢ cᵢ
    α = softmaxⱼ(Lᵢⱼ)       outputᵢ = [cᵢ; Σⱼ αᵢⱼ [qⱼ; sⱼ]]
    """

    attention_maps = {
        "question_to_context": ("question+sentinel", "passage+sentinel"),
        "context_to_question": ("passage", "question+sentinel"),
    }

    def __init__(self, features: int) -> None:
        self.features = features
        self.projection = Linear(features, features)
        self.context_sentinel = uniform(features, bound=features**-0.5)
        self.question_sentinel = uniform(features, bound=features**-0.5)

    @takes(context="B N features", question="B M features", context_mask="B N", question_mask="B M")
    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The output (B, N, 3D), β (B, M + 1, N + 1) and α (B, N, M + 1)."""
        context, context_mask = masked(context, context_mask)
        question, question_mask = masked(question, question_mask)
        question = self.projection(question).tanh()
        c, c_mask = append(context, context_mask, self.context_sentinel)  # (B, N + 1, D)
        q, q_mask = append(question, question_mask, self.question_sentinel)  # (B, M + 1, D)
        affinity = c @ q.mT  # (B, N + 1, M + 1)

        # Each question word sums up the context.
        beta = tap(softmax(affinity.mT, mask=c_mask[:, None, :]))  # (B, M + 1, N + 1)
        summaries = beta @ c  # (B, M + 1, D)

        # Each context word, but not the sentinel, reads the question's words and their summaries.
        alpha = tap(softmax(affinity[:, :-1], mask=q_mask[:, None, :]))  # (B, N, M + 1)
        attended = alpha @ concatenate([q, summaries], axis=-1)  # (B, N, 2D)
        return concatenate([context, attended], axis=-1), beta, alpha


def append(x: Tensor, mask: Mask, sentinel: Tensor) -> tuple[Tensor, Mask]:
    """Each sequence with the sentinel as its last word, after any padding, and the longer mask."""
    copies = sentinel * np.ones((len(x), 1, 1))  # (B, 1, D)
    return concatenate([x, copies], axis=1), np.pad(mask, [(0, 0), (0, 1)], constant_values=True)
