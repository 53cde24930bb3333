"""Solution: the answer pointer."""

from minirc import Mask, Tensor, nn, softmax


def pointer(
    h: Tensor, state: Tensor, w: Tensor, v: Tensor, cell: nn.GRUCell, mask: Mask
) -> tuple[Tensor, Tensor]:
    """p_start and p_end, (B, N) each, for words h (B, N, D), state (B, D), w (2, D, A) and v (A,):

    point(s) = softmaxᵢ(v·tanh(hᵢ·w[0] + s·w[1])), over the words that the mask keeps
    p_start = point(state)
    p_end = point(cell(Σᵢ p_startᵢ hᵢ, state))
    """

    def point(s: Tensor) -> Tensor:
        return softmax((h @ w[0] + (s @ w[1])[:, None, :]).tanh() @ v, mask=mask)

    p_start = point(state)
    return p_start, point(cell((p_start[:, :, None] * h).sum(axis=1), state))
