"""Attention at its simplest: score with a dot product, softmax, and take the weighted sum.

B: batch, N: queries, M: keys, D: features.
"""

from minirc.autograd import Mask, Tensor, concatenate, softmax
from minirc.autograd.checks import check_shape, sequence_mask
from minirc.errors import ShapeError
from minirc.nn.linear import Linear
from minirc.nn.module import Module


def dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Mask | None = None
) -> tuple[Tensor, Tensor]:
    """softmax(Q·Kᵀ)·V, and the weights. `mask` broadcasts to (..., N, M); True may be seen."""
    if (
        min(queries.ndim, keys.ndim, values.ndim) < 2
        or queries.shape[-1] != keys.shape[-1]
        or keys.shape[-2] != values.shape[-2]
    ):
        raise ShapeError(
            f"attention got queries {queries.shape}, keys {keys.shape} and values {values.shape}, "
            "expected (..., queries, features), (..., keys, features) and (..., keys, any)"
        )
    scores = queries @ keys.mT  # (..., N, M)
    weights = softmax(scores, mask=mask)  # (..., N, M), each row sums to 1
    return weights @ values, weights


class BasicAttention(Module):
    """The baseline's layer: aᵢ = Σⱼ softmaxⱼ(cᵢ·qⱼ) qⱼ, then relu([cᵢ; aᵢ]·W + b)."""

    attention_maps = ("context_to_question",)

    def __init__(self, features: int) -> None:
        self.features = features, features
        self.blend = Linear(2 * features, features)

    def forward(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Mask | None = None,
        question_mask: Mask | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The output (B, N, D) and the weights (B, N, M)."""
        _, question_mask = check_pair(
            "BasicAttention", self.features, context, question, context_mask, question_mask
        )
        attended, weights = dot_product_attention(
            context, question, question, question_mask[:, None, :]
        )
        return self.blend(concatenate([context, attended], axis=-1)).relu(), weights


def check_pair(
    layer: str,
    features: tuple[int, int],
    context: Tensor,
    question: Tensor,
    context_mask: Mask | None,
    question_mask: Mask | None,
) -> tuple[Mask, Mask]:
    """Check the arguments of a layer that reads a context and a question. Returns their masks."""
    check_shape(f"{layer} context", context, batch=None, length=None, features=features[0])
    check_shape(
        f"{layer} question", question, batch=len(context), length=None, features=features[1]
    )
    return (
        sequence_mask(f"{layer} context_mask", context_mask, context.data),
        sequence_mask(f"{layer} question_mask", question_mask, question.data),
    )
