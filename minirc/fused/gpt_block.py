"""The twin of GPTBlock in nn/gpt.py, for a CPU. It saves most of what is not a matrix product.

B: batch, N: tokens, D: features, H: heads, G: key-value heads, W: a head's features.

A norm's gain and shift are folded into the matrix after it, which is smaller than its input. The
attention takes a few queries at a time, and computes no score for a key that none of them sees.
Results are written over arrays that are no longer needed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Mask, Tensor, primitive
from minirc.autograd.support.matrices import sum_rows
from minirc.fused import attention
from minirc.fused.gelu import gelu_into
from minirc.fused.twins import twin
from minirc.nn import positional
from minirc.nn.gpt import GPTBlock

QUERIES = 32  # at a time


def is_standard(block: Any, x: Tensor, cache: Any = None) -> bool:
    """Our own layers, and enough tokens that folding the matrices costs less than it saves."""
    layer = block.attention
    return (
        cache is None
        and type(x.data) is np.ndarray
        and type(layer) is nn.CausalSelfAttention
        and type(block.feed_forward) in (nn.FeedForward, nn.SwiGLU)
        and getattr(block.feed_forward, "activation", "") != "relu"  # its kink would fail the check
        and {type(norm) for norm in block.norms} <= {nn.LayerNorm, nn.RMSNorm}
        and {type(layer.query), type(layer.key), type(layer.value)} == {nn.Linear}
        and (layer.query.weight.requires_grad or not x.requires_grad)  # none is computed in vain
        and layer.dim % (2 * layer.heads) == 0
        and x.shape[2:] == (layer.dim,)
        and x.shape[0] * x.shape[1] >= 2 * layer.dim
    )


@twin(GPTBlock, only=is_standard)
def forward(block: Any, x: Tensor, cache: None = None) -> Tensor:
    layer, mlp, N = block.attention, block.feed_forward, x.shape[1]
    attended = normed_attention(
        x,
        *_weights(block.norms[0], layer.query, layer.key, layer.value),
        **_options(block.norms[0]),
        heads=layer.heads,
        mask=nn.causal_mask(N, N, layer.window),
        rotary_base=layer.rotary_base,
    )
    x = x + block.dropout(layer.output(attended))
    if getattr(mlp, "activation", "") != "gelu_tanh" or type(mlp.expand) is not nn.Linear:
        return x + block.dropout(mlp(block.norms[1](x)))
    hidden = normed_gelu(x, *_weights(block.norms[1], mlp.expand), **_options(block.norms[1]))
    return x + block.dropout(mlp.contract(hidden))


def _weights(*layers: Any) -> Iterator[Any]:
    for layer in layers:
        bias = getattr(layer, "bias", None)
        yield from (layer.weight, np.zeros(layer.weight.shape[-1]) if bias is None else bias)


def _options(norm: Any) -> dict[str, Any]:
    return {"eps": norm.eps, "centred": type(norm) is nn.LayerNorm}


def _normed_linear(
    x: Array, gain: Array, shift: Array, w: Array, b: Array, eps: float, centred: bool
) -> tuple[Array, Backward]:
    """y = (n∘γ + β)·W + b = n·(γ∘W) + (β·W + b), where n is x after its norm's statistics."""
    D = x.shape[-1]
    rows, mean = x.reshape(-1, D), np.full(D, centred / D, x.dtype)
    normal = rows - (rows @ mean)[:, None]
    inverse = 1 / np.sqrt(np.einsum("rd,rd->r", normal, normal) / D + eps)[:, None]
    normal *= inverse
    folded = gain[:, None] * w
    y = normal @ folded
    y += shift @ w + b

    def backward(grad: Array) -> tuple[Array, ...]:
        grad_b, grad_folded = sum_rows(grad), normal.T @ grad
        grad_x = grad @ (folded - mean @ folded).T  # centring the matrix centres the result
        grad_x -= normal * (np.einsum("rd,rd->r", grad_x, normal) / D)[:, None]
        grad_x *= inverse
        grad_gain = np.einsum("ij,ij->i", grad_folded, w)
        grad_w = gain[:, None] * grad_folded + shift[:, None] * grad_b
        return grad_x.reshape(x.shape), grad_gain, w @ grad_b, grad_w, grad_b

    return y, backward


@primitive
def normed_gelu(x: Array, *weights: Array, eps: float, centred: bool) -> tuple[Array, Backward]:
    """gelu(linear(norm(x))). `weights` are the weight and the bias of the norm and of the layer."""
    gain, shift, w, b = weights
    y, back = _normed_linear(x, gain, shift, w, b, eps, centred)
    slope = gelu_into(y, y)
    return y.reshape(*x.shape[:-1], -1), lambda grad: back(grad.reshape(y.shape) * slope)


@primitive
def normed_attention(
    x: Array, *weights: Array, eps: float, centred: bool, heads: int, mask: Mask, rotary_base: Any
) -> tuple[Array, Backward]:
    """The heads' outputs. `weights` are those of the norm, the queries, the keys and the values.

    One product gives Q, K and V. RoPE turns pairs of features, so its columns are put in an order
    in which each pair is one complex number. To turn that is to multiply it by exp(i·angle).
    """
    (B, N, D), (gain, shift) = x.shape, weights[:2]
    w, b = (np.concatenate(weights[first::2], axis=-1) for first in (2, 3))
    W, seams = D // heads, [D, D + len(weights[-1])]
    order = np.arange(len(b))
    order[: seams[1]] = order[: seams[1]].reshape(-1, 2, W // 2).swapaxes(1, 2).ravel()
    joined, back = _normed_linear(x, gain, shift, w.take(order, 1), b[order], eps, centred)

    turns = np.ones((N, len(b) // W, W // 2), np.result_type(joined, 1j))
    if rotary_base is not None:
        cos, sin, _ = positional._rotations(N, W, float(rotary_base), 0)
        turns[:, : seams[1] // W] = (cos + 1j * sin)[:, None, : W // 2]
    turns[:, :heads] *= W**-0.5  # the scores' scale
    joined.view(turns.dtype).reshape(B, -1)[...] *= turns.ravel()
    tiles = _tiles(mask, B, max(1, attention.SCORES // (heads * N * QUERIES)))
    y, back_through_heads = attention.attend(joined.reshape(B, N, -1, W), heads, tiles)

    def backward(grad: Array) -> tuple[Array, ...]:
        grad = back_through_heads(grad.reshape(y.shape)).reshape(joined.shape)
        grad.view(turns.dtype).reshape(B, -1)[...] *= turns.conj().ravel()
        *others, grad_w, grad_b = back(grad)
        ws, bs = (np.split(g.take(order.argsort(), -1), seams, -1) for g in (grad_w, grad_b))
        return *others, ws[0], bs[0], ws[1], bs[1], ws[2], bs[2]

    return y.reshape(x.shape), backward


def _tiles(mask: Mask, batch: int, items: int) -> Iterator[attention.Tile]:
    for own in (slice(first, first + QUERIES) for first in range(0, len(mask), QUERIES)):
        keys = np.flatnonzero(mask[own].any(axis=0))
        seen = slice(keys[0], keys[-1] + 1)
        visible = mask[own, seen].T.astype(np.float32, "C")
        for b in (slice(first, first + items) for first in range(0, batch, items)):
            yield np.s_[b, :, :, own], np.s_[b, :, :, seen], visible
