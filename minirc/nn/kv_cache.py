"""The key-value cache: what a language model keeps from one token to the next.

No token sees those after it, so a new token changes no earlier key or value. With those kept, a
step runs the model on one token and not on the whole text.

B: batch, G: key-value heads, N: new tokens, M: all tokens so far, D: features of a head.
"""

from minirc.autograd import Tensor, concatenate


class KVCache:
    """The keys and values of one attention layer. `len` counts the tokens that it has seen."""

    def __init__(self) -> None:
        self.keys: Tensor | None = None
        self.values: Tensor | None = None

    def __len__(self) -> int:
        return 0 if self.keys is None else self.keys.shape[2]

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """K ← [K; k] and V ← [V; v]. Takes (B, G, N, D) each, and returns (B, G, M, D) each."""
        if self.keys is not None and self.values is not None:
            keys = concatenate([self.keys, keys], axis=2)
            values = concatenate([self.values, values], axis=2)
        self.keys, self.values = keys, values
        return keys, values
