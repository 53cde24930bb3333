"""Write the layer: the answer pointer.

Attention is used twice, with the same parameters, and its weights are the answer. In between, the
state reads what the first step pointed at. B: batch, N: words, D: features, A: hidden features.
"""

from minirc import Mask, Tensor, nn


def pointer(
    h: Tensor, state: Tensor, w: Tensor, v: Tensor, cell: nn.GRUCell, mask: Mask
) -> tuple[Tensor, Tensor]:
    """p_start and p_end, (B, N) each, for words h (B, N, D), state (B, D), w (2, D, A) and v (A,):

    point(s) = softmaxᵢ(v·tanh(hᵢ·w[0] + s·w[1])), over the words that the mask keeps
    p_start = point(state)
    p_end = point(cell(Σᵢ p_startᵢ hᵢ, state))
    """
    raise NotImplementedError  # your code here
