"""Attention at its simplest: score with a dot product, softmax, and take the weighted sum.

`tap` returns the weights as they are. It marks the place where `edit_attention` can change them.

B: batch, N: queries, M: keys, D: features.
"""

from minirc.autograd import Mask, Tensor, concatenate, softmax
from minirc.nn.checks.arguments import check_attention_inputs
from minirc.nn.checks.takes import takes
from minirc.nn.linear import Linear
from minirc.nn.masks import finite_where_unseen, masked
from minirc.nn.module import Module
from minirc.nn.probes.taps import tap


def dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Mask | None = None
) -> tuple[Tensor, Tensor]:
    """Attention without scaling. Returns softmax(Q·Kᵀ)·V, and the weights.

    `mask` broadcasts to (..., queries, keys), and True keeps a key.
    """
    check_attention_inputs(queries, keys, values, mask)
    keys, values = finite_where_unseen(mask, keys, values)
    scores = queries @ keys.mT  # (..., N, M)
    weights = tap(softmax(scores, mask=mask))  # (..., N, M), each row sums to 1
    return weights @ values, weights


class BasicAttention(Module):
    """The baseline's attention: aᵢ = Σⱼ softmaxⱼ(cᵢ·qⱼ) qⱼ, then relu([cᵢ; aᵢ]·W + b)."""

    attention_maps = {"context_to_question": ("passage", "question")}

    def __init__(self, features: int) -> None:
        self.features = features
        self.blend = Linear(2 * features, features)

    @takes(context="B N features", question="B M features", context_mask="B N", question_mask="B M")
    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The output (B, N, D) and the weights (B, N, M)."""
        context, context_mask = masked(context, context_mask)
        question, question_mask = masked(question, question_mask)
        attended, weights = dot_product_attention(
            context, question, question, question_mask[:, None, :]
        )
        return self.blend(concatenate([context, attended], axis=-1)).relu(), weights
