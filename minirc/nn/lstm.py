"""Long short-term memory (Hochreiter and Schmidhuber, 1997), with PyTorch's gate order.

B: batch, T: time steps, H: hidden features.
"""

from typing import Any

from minirc.autograd import Mask, Tensor, concatenate, stack, where
from minirc.autograd.further.arranging import split, zeros
from minirc.autograd.habits import not_a_pair
from minirc.nn.checks import arguments
from minirc.nn.checks.takes import takes
from minirc.nn.gru import Recurrent
from minirc.nn.masks import masked
from minirc.nn.module import Module, uniform


class LSTMCell(Module):
    """One step of an LSTM, like `torch.nn.LSTMCell`. Its gates update a cell state c beside h:

    i, f, o = σ(x·W + h·U)      input, forget and output gates, each with matrices of its own
    g = tanh(x·Wg + h·Ug)       the candidate
    c' = f∘c + i∘g
    h' = o∘tanh(c')

    Every product has a bias. The matrices of i, f, g and o stand side by side, in that order.
    """

    def __init__(self, input_size: int, hidden_size: int) -> None:
        self.input_size, self.hidden_size = input_size, hidden_size
        bound = hidden_size**-0.5
        self.weight_x = uniform(input_size, 4 * hidden_size, bound=bound)
        self.weight_h = uniform(hidden_size, 4 * hidden_size, bound=bound)
        self.bias_x = uniform(4 * hidden_size, bound=bound)
        self.bias_h = uniform(4 * hidden_size, bound=bound)

    @takes(x="B input_size", state=arguments.state_and_memory)
    def forward(self, x: Tensor, state: Any = None) -> tuple[Tensor, Tensor]:
        """From (h, c), which start at zero unless they are given, to the next (h, c)."""
        h, c = state or [zeros(len(x), self.hidden_size, dtype=x.dtype, device=x.device)] * 2
        gates = x @ self.weight_x + self.bias_x + h @ self.weight_h + self.bias_h  # (B, 4H)
        i, f, g, o = split(gates, 4, axis=1)  # (B, H) each
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c


class LSTM(Recurrent):
    """An LSTM over whole sequences. It is built, called and masked as `GRU` is."""

    def cell(self, input_size: int, hidden_size: int) -> LSTMCell:
        return LSTMCell(input_size, hidden_size)

    @takes(x="B T input_size", mask="B T", h0=arguments.first_states, c0=arguments.first_states)
    def forward(
        self,
        x: Tensor,
        mask: Mask | None = None,
        *,
        h0: Tensor | None = None,
        c0: Tensor | None = None,
    ) -> Tensor:
        """The state h at every step. `h0` and `c0` are (layers·directions, B, H)."""
        x, mask = masked(x, mask)
        first = zip(self.first_states(x, h0), self.first_states(x, c0), strict=True)
        for depth, cells in enumerate(self.layers):
            x = self.dropout(x) if depth > 0 else x
            runs = [unroll(cell, x, mask, i == 1, *next(first)) for i, cell in enumerate(cells)]
            x = concatenate(runs, axis=-1)
        return not_a_pair(x, arguments.STATES)


def unroll(cell: LSTMCell, x: Tensor, mask: Mask, reverse: bool, h: Tensor, c: Tensor) -> Tensor:
    """Run one cell along the sequence. A masked step changes neither h nor c."""
    inputs, times = list(x.transpose(1, 0, 2)), range(x.shape[1])  # T inputs, (B, D) each
    states = {}
    for t in reversed(times) if reverse else times:
        next_h, next_c = cell(inputs[t], (h, c))
        h, c = where(mask[:, t, None], next_h, h), where(mask[:, t, None], next_c, c)
        states[t] = h
    return where(mask[:, :, None], stack([states[t] for t in times], axis=1), 0)  # (B, T, H)
