"""Write the layer: the delta rule, a memory that overwrites.

The state is a matrix, which recalls the value kᵀ·state for a key k. Linear attention only adds to
it. The delta rule first looks up what the key recalls, and adds the difference from the new value.
Each key has length 1. B: batch, D: features of a key, E: features of a value.
"""

from minirc import Tensor


def overwrite(state: Tensor, key: Tensor, value: Tensor, beta: Tensor) -> Tensor:
    """state + β·k·(v - kᵀ·state)ᵀ, for a state (B, D, E), key (B, D), value (B, E) and β (B,)."""
    # BEGIN SOLUTION
    recalled = (key[:, :, None] * state).sum(axis=1)  # (B, E)
    change = beta[:, None] * (value - recalled)
    return state + key[:, :, None] * change[:, None, :]
    # END SOLUTION


def gated(state: Tensor, key: Tensor, value: Tensor, beta: Tensor, alpha: Tensor) -> Tensor:
    """The gated delta rule: the state fades by the factor α (B,), and is then overwritten."""
    # BEGIN SOLUTION
    return overwrite(alpha[:, None, None] * state, key, value, beta)
    # END SOLUTION


# BEGIN CASES
import numpy as np

from minirc.course.exercises.cases import Case, call, mistake, normal, part


def case(function: str, gates: int, batch: int, d: int, e: int) -> Case:
    key, shares = normal(batch, d), 1 / (1 + np.exp(normal(gates, batch)))
    key /= np.linalg.norm(key, axis=1, keepdims=True)
    return call(function, normal(batch, d, e), key, normal(batch, e), *shares)


MAY_USE = ["operations"]
PARTS = [
    part("overwrite", 7, case("overwrite", 1, 2, 3, 3), case("overwrite", 1, 3, 4, 2)),
    part("gated", 3, case("gated", 2, 2, 3, 3), case("gated", 2, 3, 4, 2)),
]
FADED = "alpha[:, None, None] * "
MISTAKES = [
    mistake("nothing is erased", "Subtract what the key recalls.", "value - recalled", "value"),
    mistake("flipped sign", "The new value comes first.", "value - recalled", "recalled - value"),
    mistake("β left out", "It scales the change.", "beta[:, None] * ", ""),
    mistake("β on the value alone", "It scales both.", "(value - recalled)", "value - recalled"),
    mistake("α left out", "The state fades.", FADED, ""),
    mistake("faded afterwards", "Fade first.", f"overwrite({FADED}", f"{FADED}overwrite("),
]
