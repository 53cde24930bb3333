"""Aligned word vectors (Chen et al., 2017: DrQA). B: batch, N and M: words, D: features."""

from minirc.autograd import Mask, Tensor, softmax
from minirc.nn.linear import Linear
from minirc.nn.module import Module
from minirc.nn.takes import ALL, takes
from minirc.nn.taps import tap


class AlignedVectors(Module):
    """aᵢ = Σⱼ softmaxⱼ(f(pᵢ)·f(qⱼ)) qⱼ, with f one ReLU layer, on the word vectors themselves.

    It is a soft "is this word in the question?", which also lets "car" find "vehicle".
    """

    attention_maps = {"weights": ("passage", "question", "Aligned words")}

    def __init__(self, features: int) -> None:
        self.features = features
        self.f = Linear(features, features)

    @takes(context="B N features", question="B M features", question_mask="B M")
    def forward(
        self, context: Tensor, question: Tensor, question_mask: Mask = ALL
    ) -> tuple[Tensor, Tensor]:
        """The question's vectors as each context word sees them (B, N, D), and the weights."""
        scores = self.f(context).relu() @ self.f(question).relu().mT  # (B, N, M)
        weights = tap(softmax(scores, mask=question_mask[:, None, :]))
        return weights @ question, weights
