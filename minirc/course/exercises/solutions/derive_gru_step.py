"""Solution: one step of a GRU."""

import numpy as np

from minirc import Array, Backward, primitive


@primitive
def gru_step(x: Array, h: Array, w: Array, u: Array) -> tuple[Array, Backward]:
    """The next state, from x (B, D), h (B, H), and the gates' matrices w (3, D, H), u (3, H, H)."""
    r = 1 / (1 + np.exp(-(x @ w[0] + h @ u[0])))  # reset gate
    z = 1 / (1 + np.exp(-(x @ w[1] + h @ u[1])))  # update gate
    recalled = h @ u[2]
    n = np.tanh(x @ w[2] + r * recalled)  # candidate

    def backward(grad: Array) -> tuple[Array, Array, Array, Array]:
        before_n = grad * (1 - z) * (1 - n * n)
        before_z = grad * (h - n) * z * (1 - z)
        before_r = before_n * recalled * r * (1 - r)
        from_x = np.stack([before_r, before_z, before_n])  # (3, B, H)
        from_h = np.stack([before_r, before_z, before_n * r])  # (3, B, H)
        grad_h = grad * z + (from_h @ u.mT).sum(axis=0)
        return (from_x @ w.mT).sum(axis=0), grad_h, x.T @ from_x, h.T @ from_h

    return (1 - z) * n + z * h, backward
