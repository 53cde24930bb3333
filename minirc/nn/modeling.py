"""BiDAF's modeling layer."""

from minirc.nn.gru import GRU


class ModelingLayer(GRU):
    """A biGRU after the attention, (B, N, D) to (B, N, 2H).

    Attention tells each context word how it relates to the question. Here it learns the same of
    its neighbours, which matters because an answer tends to stand beside the matching words.
    """

    def __init__(
        self, features: int, hidden_size: int, num_layers: int = 1, *, dropout: float = 0.0
    ) -> None:
        super().__init__(features, hidden_size, num_layers, bidirectional=True, dropout=dropout)
