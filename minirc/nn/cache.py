"""What an attention layer keeps between the steps of generation.

B: batch, N: new tokens, M: those and the kept ones, G: key-value heads, D: features.
"""

from typing import Any

from minirc.autograd import Array, Tensor, concatenate
from minirc.errors import ShapeError
from minirc.nn.buffers import arrays_in, is_array, replace_items


class KVCache:
    """The KV cache: the keys and values of one attention layer. `len` counts its tokens so far.

    No token sees those after it, so a new token changes no earlier key or value. With those kept, a
    step runs the model on one token and not on the whole text.

    A layer may keep other Tensors in attributes of its own choice, each with the batch first.
    """

    def __init__(self) -> None:
        self.length = 0
        self.keys: Tensor | None = None
        self.values: Tensor | None = None
        self.owner: int | None = None  # the id of the layer that has filled it
        self.state: Any = None  # for what a layer keeps in place of keys and values
        self.inners: dict[str, KVCache] = {}

    def __len__(self) -> int:
        return self.length

    def __bool__(self) -> bool:
        return True  # also while it is empty, so that `if cache:` asks whether there is one

    def extend(
        self, keys: Tensor, values: Tensor, window: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """K ← [K; k] and V ← [V; v]. Takes (B, G, N, D) each, and returns (B, G, M, D) each.

        With a window of W, the next token needs only the last W - 1, and the others are dropped.
        """
        self.length += keys.shape[-2]
        if self.keys is not None and self.values is not None:
            keys = concatenate([self.keys, keys], axis=-2)
            values = concatenate([self.values, values], axis=-2)
        self.keys, self.values = keys, values
        if window is not None and (first := keys.shape[-2] - window + 1) > 0:
            # Times 1 makes a copy. A slice alone would keep the whole array in memory.
            self.keys, self.values = keys[..., first:, :] * 1, values[..., first:, :] * 1
        return keys, values

    def inner(self, name: str) -> "KVCache":
        """A further cache inside this one, for a second layer."""
        return self.inners.get(name) or self.inners.setdefault(name, KVCache())

    def keep(self, rows: Array) -> None:
        """Go on with these rows of the batch. Beam search drops some texts, and repeats others."""
        if len(set(map(len, self.arrays()))) > 1:
            shapes = ", ".join(str(x.shape) for x in self.arrays())
            raise ShapeError(f"everything in a cache needs the batch as its first axis: {shapes}")
        replace_items(vars(self), lambda _, x: x[rows] if is_array(x) and x.ndim else x)
        for cache in self.inners.values():
            cache.keep(rows)

    def arrays(self) -> list[Any]:
        """Every Tensor and array that it holds."""
        own = [x for x in arrays_in(vars(self)).values() if x.ndim]
        return own + [x for cache in self.inners.values() for x in cache.arrays()]

    @property
    def nbytes(self) -> int:
        """The memory that they take."""
        return sum(x.size * x.dtype.itemsize for x in self.arrays())
