"""Solution: self-attention that learns badly."""

from minirc import Mask, Tensor, softmax


def attention(x: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """Each word of x (B, N, D) gets a weighted average of the words that the mask (B, N) keeps."""
    scores = x @ x.mT / x.shape[-1] ** 0.5  # (B, N, N)
    weights = softmax(scores, axis=2, mask=mask[:, None, :])  # over the keys, not the queries
    return weights @ x, weights
