"""Find the bug: a biGRU that depends on its batch.

A sentence gets different states alone and beside a longer one. Half of each state is right.
Fix it. B: batch, T: time steps, D: input features, H: hidden features.
"""

import numpy as np

from minirc import Mask, Tensor, concatenate, nn, stack, where


def bigru(x: Tensor, mask: Mask, left: nn.GRUCell, right: nn.GRUCell) -> Tensor:
    """x (B, T, D) to [state from the left; state from the right], (B, T, 2H), and 0 at padding."""
    times = list(range(x.shape[1]))
    states = concatenate([run(left, x, mask, times), run(right, x, mask, times[::-1])], axis=-1)
    return where(mask[:, :, None], states, 0)


def run(cell: nn.GRUCell, x: Tensor, mask: Mask, times: list[int]) -> Tensor:
    h, states = Tensor(np.zeros((len(x), cell.hidden_size))), {}
    for t in times:
        # BEGIN SOLUTION
        # STARTER: h = cell(x[:, t], h)
        h = where(mask[:, t, None], cell(x[:, t], h), h)  # from the right, padding comes first
        # END SOLUTION
        states[t] = h
    return stack([states[t] for t in sorted(times)], axis=1)


# BEGIN CASES
from minirc.course.exercises import call, layer, lengths, mistake, normal, part

MAY_USE = ["operations"]
CELLS = [[layer("nn.GRUCell", *sizes)] * 2 for sizes in [(1, 1), (2, 5)]]
SMALLEST = call("bigru", np.array([[[0.5], [9.0]]]), np.array([[True, False]]), *CELLS[0])
PARTS = [part("the bug", 10, SMALLEST, call("bigru", normal(3, 4, 2), lengths(4, 1, 2), *CELLS[1]))]
MISTAKES = [
    mistake(
        "the state reads padding",
        "One of the two directions meets the padding before the words.",
        "where(mask[:, t, None], cell(x[:, t], h), h)",
        "cell(x[:, t], h)",
    ),
    mistake(
        "input zeroed at padding",
        "A GRU moves its state even on an input of 0. Keep the state itself.",
        "where(mask[:, t, None], cell(x[:, t], h), h)",
        "cell(x[:, t] * mask[:, t, None], h)",
    ),
    mistake("both directions alike", "The second reads from the right.", "times[::-1]", "times"),
    mistake(
        "states in reverse", "Return them in the order of the words.", "sorted(times)", "times"
    ),
    mistake(
        "padding not zeroed",
        "The output there is 0.",
        "where(mask[:, :, None], states, 0)",
        "states",
    ),
]
