"""Derive the backward: one step of a GRU.

Find the gradient before each of the three activations first. The state h is used four times,
and its gradient is the sum over those uses. B: batch, D: input features, H: hidden features.
"""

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
        # BEGIN SOLUTION
        before_n = grad * (1 - z) * (1 - n * n)
        before_z = grad * (h - n) * z * (1 - z)
        before_r = before_n * recalled * r * (1 - r)
        from_x = np.stack([before_r, before_z, before_n])  # (3, B, H)
        from_h = np.stack([before_r, before_z, before_n * r])  # (3, B, H)
        grad_h = grad * z + (from_h @ u.mT).sum(axis=0)
        return (from_x @ w.mT).sum(axis=0), grad_h, x.T @ from_x, h.T @ from_h
        # END SOLUTION

    return (1 - z) * n + z * h, backward


# BEGIN CASES
from minirc.course.exercises import by_argument, mistake

PARTS = by_argument(
    "gru_step",
    {"x": 2, "h": 4, "w": 2, "u": 2},
    [(2, 5), (2, 4), (3, 5, 4), (3, 4, 4)],
    [(4, 3), (4, 2), (3, 3, 2), (3, 2, 2)],
)
MISTAKES = [
    mistake("reset gate left out", "h·u[2] is multiplied by r.", "before_n * r]", "before_n]"),
    mistake("one use of z left out", "z weighs both n and h.", "(h - n)", "h", "-n"),
    mistake("z and 1 - z swapped", "A larger z keeps more of h.", "(h - n)", "(n - h)"),
    mistake("tanh's derivative left out", "n is a tanh.", " * (1 - n * n)", ""),
    mistake("a sigmoid's derivative left out", "z is a sigmoid.", " * z * (1 - z)", ""),
    mistake("a sigmoid's derivative left out", "r is a sigmoid.", " * r * (1 - r)", ""),
]
