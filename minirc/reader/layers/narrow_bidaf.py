"""BiDAF for a short run. B: batch, N: context words, M: question words, D: features."""

from minirc import nn
from minirc.autograd import Mask, Tensor, softmax


class NarrowBiDAF(nn.BiDAF):
    """outputᵢ = relu(BiDAFᵢ·W + q̄·U + b), where q̄ = Σⱼ softmaxⱼ(w·qⱼ) qⱼ sums up the question.

    The output is a quarter as wide as BiDAF's, which makes the next layer far cheaper. And q̄ tells
    every word what kind of thing is asked for: a person, a year, a number.
    """

    attention_maps = {**nn.BiDAF.attention_maps, "question_summary": (None, "question")}

    def __init__(self, features: int) -> None:
        super().__init__(features)
        self.narrow = nn.Linear(4 * features, features)
        self.importance = nn.Linear(features, 1, bias=False)
        self.asked = nn.Linear(features, features, bias=False)

    def forward(  # type: ignore[override]
        self, context: Tensor, question: Tensor, context_mask: Mask, question_mask: Mask
    ) -> tuple[Tensor, ...]:
        wide, alpha, beta = super().forward(context, question, context_mask, question_mask)
        gamma = nn.tap(softmax(self.importance(question)[:, :, 0], mask=question_mask))  # (B, M)
        summary = gamma[:, None, :] @ question  # (B, 1, D)
        return (self.narrow(wide) + self.asked(summary)).relu(), alpha, beta, gamma
