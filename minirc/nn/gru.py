"""The gated recurrent unit (Cho et al., 2014), with PyTorch's equations and gate order.

B: batch, T: time steps, D: input features, H: hidden features.
"""

from itertools import repeat
from typing import Any

import numpy as np

from minirc.autograd import Mask, Tensor, concatenate, stack, where
from minirc.autograd.habits import not_a_pair
from minirc.autograd.tensor import as_tensor
from minirc.nn.checks import arguments
from minirc.nn.checks.decoders import check_sizes
from minirc.nn.checks.takes import takes
from minirc.nn.dropout import Dropout
from minirc.nn.masks import masked
from minirc.nn.module import Module, uniform


class GRUCell(Module):
    """One step of a gated recurrent unit, like `torch.nn.GRUCell`, from x and h to the next h:

    r = σ(x·Wr + h·Ur)          reset: how much of h goes into the candidate
    z = σ(x·Wz + h·Uz)          update: how much of h is kept
    n = tanh(x·Wn + r∘(h·Un))   the candidate
    h' = (1 - z)∘n + z∘h

    Every product has a bias. The matrices of r, z and n stand side by side, in that order.
    """

    def __init__(self, input_size: int, hidden_size: int) -> None:
        self.input_size, self.hidden_size = input_size, hidden_size
        bound = hidden_size**-0.5
        self.weight_x = uniform(input_size, 3 * hidden_size, bound=bound)
        self.weight_h = uniform(hidden_size, 3 * hidden_size, bound=bound)
        self.bias_x = uniform(3 * hidden_size, bound=bound)
        self.bias_h = uniform(3 * hidden_size, bound=bound)

    @takes(x="B input_size", h="B hidden_size")
    def forward(self, x: Tensor, h: Tensor | None = None) -> Tensor:
        """The state starts at zero unless it is given."""
        if h is None:
            h = Tensor(np.zeros((len(x), self.hidden_size), x.dtype)).to(x.device)

        x_r, x_z, x_n = self._gates(x @ self.weight_x + self.bias_x)  # (B, H) each
        h_r, h_z, h_n = self._gates(h @ self.weight_h + self.bias_h)  # (B, H) each
        reset = (x_r + h_r).sigmoid()
        update = (x_z + h_z).sigmoid()
        candidate = (x_n + reset * h_n).tanh()
        return (1 - update) * candidate + update * h  # (B, H)

    def _gates(self, joined: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        H = self.hidden_size
        return joined[:, :H], joined[:, H : 2 * H], joined[:, 2 * H :]


class Recurrent(Module):
    """What a GRU and an LSTM share: `layers[depth][direction]` is a cell."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bidirectional: bool = False,
        dropout: float = 0.0,
    ) -> None:
        check_sizes(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        directions = 2 if bidirectional else 1
        self.input_size = input_size
        sizes = [input_size] + [directions * hidden_size] * (num_layers - 1)
        self.layers = [[self.cell(size, hidden_size) for _ in range(directions)] for size in sizes]
        self.dropout = Dropout(dropout)

    def cell(self, input_size: int, hidden_size: int) -> Any:
        raise NotImplementedError

    def first_states(self, x: Tensor, given: Any) -> Tensor:
        """Each cell's first state, (layers·directions, B, H). It is 0 unless it is given."""
        shape = sum(map(len, self.layers)), len(x), self.layers[0][0].hidden_size
        return as_tensor(np.zeros(shape) if given is None else given, x).reshape(shape)


class GRU(Recurrent):
    """A GRU over whole sequences, like `torch.nn.GRU`: (B, T, D) to the state at every step,
    (B, T, H).

    Bidirectional, it gives [forward state; backward state], (B, T, 2H). A masked step is skipped:
    the state passes over it unchanged, and its output is 0. Dropout acts between the layers.
    """

    def cell(self, input_size: int, hidden_size: int) -> GRUCell:
        return GRUCell(input_size, hidden_size)

    @takes(x="B T input_size", mask="B T", h0=arguments.first_states)
    def forward(self, x: Tensor, mask: Mask | None = None, *, h0: Tensor | None = None) -> Tensor:
        """`h0` holds each cell's first state, (layers·directions, B, H). Without it they are 0."""
        x, mask = masked(x, mask)
        first = repeat(None) if h0 is None else iter(self.first_states(x, h0))
        for depth, cells in enumerate(self.layers):
            if depth > 0:
                x = self.dropout(x)
            runs = [unroll(cell, x, mask, i == 1, next(first)) for i, cell in enumerate(cells)]
            x = concatenate(runs, axis=-1)
        return not_a_pair(x, arguments.STATES)


def unroll(cell: GRUCell, x: Tensor, mask: Mask, reverse: bool, h: Tensor | None = None) -> Tensor:
    """Run one cell along the sequence, from its start or from its end."""
    inputs, times = list(x.transpose(1, 0, 2)), range(x.shape[1])  # T inputs, (B, D) each
    states = {}
    for t in reversed(times) if reverse else times:
        h = where(mask[:, t, None], cell(inputs[t], h), 0 if h is None else h)  # (B, H)
        states[t] = h
    return where(mask[:, :, None], stack([states[t] for t in times], axis=1), 0)  # (B, T, H)
