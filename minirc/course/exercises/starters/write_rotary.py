"""Write the layer: rotary positions.

Turn each pair of features like the hand of a clock, further for each later word. The dot product
of a query and a key then depends only on how far apart they stand. The angles are constants, so
NumPy can compute them. B: batch, N: words, D: features, an even number.
"""

from minirc import Tensor


def rotate(x: Tensor, base: float) -> Tensor:
    """x (B, N, D) with each pair (a, b) = (x[i], x[i + D/2]) of word p turned by θ = p/base^(2i/D):

    a' = a·cos θ - b·sin θ      b' = a·sin θ + b·cos θ      (p and i count from 0)
    """
    raise NotImplementedError  # your code here
