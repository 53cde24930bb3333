"""The checks on what layers and functions are given."""

from typing import Any

import numpy as np

from minirc.autograd.support.indexing import as_ids
from minirc.autograd.support.masks import check_one_reading
from minirc.errors import ShapeError

STATES = (
    "minirc's GRU and LSTM return every step's state and nothing else: write `out = layer(x)`. "
    "In one direction and without padding, the last state is out[:, -1]"
)


def check_shape(what: str, array: Any, *axes: tuple[str, int | None]) -> None:
    """`check_shape("GRU input", x, ("batch", None), ("features", 5))`; None is any size."""
    shape = array.shape if hasattr(array, "shape") else np.shape(array)
    if len(shape) != len(axes) or any(
        size not in (None, actual) for (_, size), actual in zip(axes, shape, strict=True)
    ):
        names = ", ".join(name if size is None else f"{name}={size}" for name, size in axes)
        raise ShapeError(f"{what} has shape {shape}, expected ({names})")


# For @takes


def rows_of_weight(layer: Any, x: Any, sizes: dict[str, int]) -> None:
    """(..., features), with a feature for each row of the layer's weight."""
    if getattr(x, "shape", ())[-1:] != layer.weight.shape[:1]:
        what = f"{type(layer).__name__} input"
        if not hasattr(x, "shape"):
            raise TypeError(f"{what} must be a Tensor, not {type(x).__name__}")
        raise ShapeError(
            f"{what} has shape {x.shape}, expected (..., features={len(layer.weight)})"
        )


def spellings(layer: Any, given: Any, sizes: dict[str, int]) -> None:
    """Character ids, (..., characters)."""
    num_chars = len(layer.embedding.weight) if hasattr(layer.embedding, "weight") else 2**31
    found = as_ids("CharCNN ids", given, num_chars)
    if not found.shape or found.shape[-1] == 0:
        raise ShapeError(f"CharCNN ids have shape {found.shape}, expected (..., characters)")


def first_states(layer: Any, given: Any, sizes: dict[str, int]) -> None:
    """None, or (cells, batch, hidden). A layer of one cell may leave out the first axis."""
    cells = [cell for row in layer.layers for cell in row]
    axes = (
        ("layers·directions", len(cells)),
        ("batch", sizes["B"]),
        ("hidden", cells[0].hidden_size),
    )
    if given is not None:
        short = len(np.shape(given)) == 2 and len(cells) == 1
        check_shape(f"{type(layer).__name__} first state", given, *axes[short:])


def state_and_memory(layer: Any, given: Any, sizes: dict[str, int]) -> None:
    if given is not None and not (isinstance(given, tuple | list) and len(given) == 2):
        raise TypeError("LSTMCell takes its state as a pair: cell(x, (h, c))")
    for x in given or ():
        check_shape("LSTMCell state", x, ("batch", sizes["B"]), ("hidden", layer.hidden_size))


def long_enough(layer: Any, x: Any, sizes: dict[str, int]) -> None:
    """(batch, length, channels), with room for one window of a convolution."""
    check_shape(
        "Conv1d input", x, ("batch", None), ("length", None), ("channels", layer.in_channels)
    )
    if x.shape[1] + sum(layer.padding) < layer.reach:
        raise ShapeError(f"Conv1d input has length {x.shape[1]}, too short for its kernel")


def within_table(layer: Any, x: Any, sizes: dict[str, int]) -> None:
    """(batch, length, features), and no longer than the layer's table of positions."""
    most, dim = layer.table.weight.shape
    check_shape("LearnedPositions input", x, ("batch", None), ("length", None), ("features", dim))
    if x.shape[1] > most:
        raise ShapeError(f"LearnedPositions input has length {x.shape[1]}, expected at most {most}")


# For functions


def check_attention_inputs(queries: Any, keys: Any, values: Any, mask: Any = None) -> None:
    if (
        min(queries.ndim, keys.ndim, values.ndim) < 2
        or queries.shape[-1] != keys.shape[-1]
        or keys.shape[-2] != values.shape[-2]
    ):
        raise ShapeError(
            f"attention got queries {queries.shape}, keys {keys.shape} and values {values.shape}, "
            "expected (..., queries, features), (..., keys, features) and (..., keys, any)"
        )
    if mask is not None and np.ndim(mask) < max(queries.ndim, keys.ndim):
        batch = np.broadcast_shapes(queries.shape[:-2], keys.shape[:-2])
        check_one_reading(mask, (*batch, queries.shape[-2], keys.shape[-2]))


def check_classes(logits: Any, targets: Any, ignore_index: int | None, smoothing: float) -> None:
    if not logits.shape or targets.shape != logits.shape[:-1]:
        raise ShapeError(
            f"cross_entropy got logits {logits.shape} and targets {targets.shape}, "
            "expected (..., classes) and (...)"
        )
    if not 0 <= smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {smoothing}")
    if ignore_index is None and targets.dtype.kind == "i" and (targets == -100).any():
        raise IndexError("cross_entropy got the target -100; to skip it, pass ignore_index=-100")
    as_ids("cross_entropy targets", targets[targets != ignore_index], logits.shape[-1])
