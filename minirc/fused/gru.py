"""A whole GRU layer as one primitive: the twin of nn/gru.py.

B: batch, T: time steps, D: input features, H: hidden features, K: directions (1 or 2).

Only h·U has to wait for the previous step. Every other product is taken outside the time loop,
once for all steps. Inside it, the directions advance together (the backward one on a reversed
copy), time comes first so that each gate is one contiguous (K, B, H) block, and every result goes
into an array that already exists.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Backward, Mask, Tensor, array_module, primitive
from minirc.autograd.habits import not_a_pair
from minirc.autograd.support.indexing import as_mask
from minirc.autograd.support.matrices import sum_rows
from minirc.fused.twins import twin
from minirc.nn.checks.arguments import STATES
from minirc.nn.masks import masked


@twin(nn.GRU)
def forward(layer: nn.GRU, x: Tensor, mask: Mask | None = None, h0: Any = None) -> Tensor:
    x, mask = masked(x, mask)
    h0 = None if h0 is None else layer.first_states(x, h0)
    for depth, cells in enumerate(layer.layers):
        weights = [w for c in cells for w in (c.weight_x, c.weight_h, c.bias_x, c.bias_h)]
        first = [] if h0 is None else [h0[depth * len(cells) : (depth + 1) * len(cells)]]
        x = gru(layer.dropout(x) if depth else x, *weights, *first, mask=mask)
    return not_a_pair(x, STATES)


@primitive
def gru(x: Array, *parameters: Array, mask: Mask) -> tuple[Array, Backward]:
    """`parameters` are weight_x, weight_h, bias_x and bias_h, for each direction in turn.

    After them may come the first states, (K, B, H).
    """
    xp = array_module(x)
    (B, T, D), H, K = x.shape, len(parameters[1]), len(parameters) // 4
    parameters, first = parameters[: 4 * K], parameters[4 * K :]
    weight_x = xp.concatenate(parameters[0::4], axis=1)  # (D, K·3H)

    rows, mask = x.reshape(B * T, D), as_mask(mask, x)
    gates = _time_first((rows @ weight_x).reshape(B, T, K, 3, H))  # (T, 3, K, B, H)
    y, back_in_time = _recur(gates, parameters, mask, first[0] if first else 0)

    def backward(grad: Array) -> tuple[Array, ...]:
        grad_gates, grad_weight_h, grad_bias_h, grad_first = back_in_time(grad)
        grad_gates[2] = grad_gates[3]
        from_x = _batch_first(grad_gates[:3].transpose(2, 0, 1, 3, 4)).reshape(B * T, K * 3 * H)
        grad_weight_x = (rows.T @ from_x).reshape(D, K, 3 * H)
        grad_bias_x = sum_rows(from_x).reshape(K, 3 * H)

        grads = [(from_x @ weight_x.T).reshape(B, T, D)]
        for k in range(K):
            grads += [grad_weight_x[:, k], grad_weight_h[k].reshape(H, 3 * H)]
            grads += [grad_bias_x[k], grad_bias_h[k].reshape(3 * H)]
        return (*grads, grad_first) if first else tuple(grads)

    return y, backward


def _recur(
    gates: Array, parameters: Sequence[Array], mask: Mask, first: Array | float
) -> tuple[Array, Backward]:
    """All that follows x·W, which comes in `gates` as (T, 3, K, B, H): the output (B, T, K·H)."""
    xp = array_module(gates)
    T, _, K, B, H = gates.shape
    weight_h = xp.stack(parameters[1::4]).reshape(K, H, 3, H).transpose(2, 0, 1, 3)  # (3, K, H, H)
    bias_x, bias_h = (xp.stack(parameters[i::4]).reshape(K, 3, 1, H).swapaxes(0, 1) for i in (2, 3))
    padding = xp.nonzero(~xp.stack([mask.T, mask.T[::-1]][:K], axis=1))  # in (T, K, B)
    # A masked step gets update gate σ(∞) = 1. That keeps the state, and zeroes all its gradients.
    gates[:, 1][padding] = np.inf
    states, resets = _run(gates, weight_h, bias_x, bias_h, first)
    y = _batch_first(states[1:, None])  # (B, T, K, 1, H)
    y[~mask] = 0

    def backward(grad: Array) -> tuple[Array, ...]:
        grad_states = _time_first(grad.reshape(B, T, K, 1, H))[:, 0]  # (T, K, B, H)
        grad_states[padding] = 0
        grad_gates, grad_first = _run_backwards(grad_states, gates, states, resets, weight_h)

        from_h = grad_gates[:3].reshape(3, K, T * B, H)
        previous = states[:-1].swapaxes(0, 1).reshape(K, T * B, H)
        grad_weight_h = (previous.swapaxes(1, 2) @ from_h).transpose(1, 2, 0, 3)  # (K, H, 3, H)
        grad_bias_h = sum_rows(from_h).swapaxes(0, 1)  # (K, 3, H)
        return grad_gates, grad_weight_h, grad_bias_h, grad_first

    return y.reshape(B, T, K * H), backward


def _run(
    gates: Array, weight_h: Array, bias_x: Array, bias_h: Array, first: Array | float
) -> tuple[Array, Array]:
    """Step through time, turning x·W in `gates` into r, z and n.

    Returns the states (T + 1, K, B, H), from `first` on, and r∘(h·Un) for each step.
    """
    xp = array_module(gates)
    T, _, K, B, H = gates.shape
    states = xp.empty((T + 1, K, B, H), gates.dtype)
    states[0] = first
    resets = xp.empty((T, K, B, H), gates.dtype)
    from_h = xp.empty((3, K, B, H), gates.dtype)
    h_rz, h_n = from_h[:2], from_h[2]
    ones = xp.ones_like(h_rz)  # NumPy is quicker with arrays of one shape than with broadcasting

    # σ(a) = 1/(1 + exp(-a)), so we have the weights and biases of r and z give -a at once.
    weight = xp.concatenate([-weight_h[:2], weight_h[2:]])
    bias = xp.concatenate([-bias_h[:2] - bias_x[:2], bias_h[2:]]) + xp.zeros_like(from_h)
    bias_n = bias_x[2] + xp.zeros_like(h_n)

    with np.errstate(over="ignore"):  # exp may give inf, and 1/inf = 0 is right
        for t in range(T):
            h, h_next, reset = states[t], states[t + 1], resets[t]
            rz, r, z, n = gates[t, :2], gates[t, 0], gates[t, 1], gates[t, 2]
            xp.matmul(h, weight, out=from_h)
            from_h += bias

            xp.subtract(h_rz, rz, out=rz)
            xp.exp(rz, out=rz)
            rz += ones
            xp.divide(ones, rz, out=rz)

            n += xp.multiply(r, h_n, out=reset)
            n += bias_n
            xp.tanh(n, out=n)

            xp.subtract(h, n, out=h_next)  # h' = n + z∘(h - n)
            h_next *= z
            h_next += n
    return states, resets


def _run_backwards(
    grad_states: Array, gates: Array, states: Array, resets: Array, weight_h: Array
) -> tuple[Array, Array]:
    """Backpropagation through time. Returns dr, dz, dhn and dn, (4, K, T, B, H), and dh at 0.

    With dh' the gradient of a step's new state, the gradients before each activation are:

    dn = dh'∘(1 - z)∘(1 - n²)
    dz = dh'∘(1 - z)∘z∘(h - n)
    dhn = dn∘r                    for h·Un
    dr = dn∘(1 - r)∘r∘(h·Un)
    dh = dh'∘z + dr·Urᵀ + dz·Uzᵀ + dhn·Unᵀ
    """
    xp = array_module(gates)
    T, _, K, B, H = gates.shape
    grad_gates = xp.empty((4, K, T, B, H), gates.dtype)
    step, through = xp.empty((4, K, B, H), gates.dtype), xp.empty((3, K, B, H), gates.dtype)
    dr, dz, dhn, dn = step
    recurrent, (through_r, through_z, through_n) = step[:3], through
    dh, ones = xp.zeros_like(dn), xp.ones_like(dn)
    transposed = xp.ascontiguousarray(weight_h.swapaxes(2, 3))

    for t in reversed(range(T)):
        r, z, n, replaced = gates[t, 0], gates[t, 1], gates[t, 2], grad_states[t]
        replaced += dh
        xp.multiply(replaced, z, out=dh)
        replaced -= dh  # dh'∘(1 - z)

        xp.subtract(ones, xp.multiply(n, n, out=dn), out=dn)
        dn *= replaced
        xp.subtract(states[t + 1], n, out=dz)  # z∘(h - n)
        dz *= replaced
        xp.multiply(dn, r, out=dhn)
        xp.subtract(dn, dhn, out=dr)
        dr *= resets[t]
        grad_gates[:, :, t] = step

        xp.matmul(recurrent, transposed, out=through)
        dh += through_r
        dh += through_z
        dh += through_n
    return grad_gates, dh


def _time_first(array: Array) -> Array:
    """(B, T, K, G, H) to (T, G, K, B, H), with time reversed for the second direction."""
    B, T, K, G, H = array.shape
    result = array_module(array).empty((T, G, K, B, H), array.dtype)
    for k, step in enumerate((1, -1)[:K]):
        result[::step, :, k] = array[:, :, k].transpose(1, 2, 0, 3)
    return result


def _batch_first(array: Array) -> Array:
    """The inverse of `_time_first`."""
    T, G, K, B, H = array.shape
    result = array_module(array).empty((B, T, K, G, H), array.dtype)
    for k, step in enumerate((1, -1)[:K]):
        result[:, :, k] = array[::step, :, k].transpose(2, 0, 1, 3)
    return result
