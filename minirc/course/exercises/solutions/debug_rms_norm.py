"""Solution: a norm with the wrong gradient."""

from minirc import Tensor


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    """Each row of x (batch, features) over its root mean square, times the gain (features,)."""
    mean_square = (x * x).mean(axis=-1, keepdims=True)  # `.data` would cut the graph
    return x / (mean_square + 1e-5) ** 0.5 * gain
