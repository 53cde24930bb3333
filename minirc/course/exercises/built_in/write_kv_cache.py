"""Write the layer: the KV cache.

A decoder writes one word at a time, and the keys and values of the earlier words do not change. So
it keeps them, and each step projects only the new word. No mask is needed: the cache holds no
later word. B: batch, T: words so far, D: features, E: features of a key or value.
"""

from minirc import Tensor


def extend(cache: Tensor, new: Tensor) -> Tensor:
    """The cache (B, T, E) with the new word's vector (B, E) at its end: (B, T + 1, E)."""
    # BEGIN SOLUTION
    from minirc import concatenate

    return concatenate([cache, new[:, None, :]], axis=1)
    # END SOLUTION


def step(x: Tensor, w: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The new word x (B, D) attends to the cached words and to itself.

    Its query is x·w[0], its key x·w[1] and its value x·w[2], for w (3, D, E). Returns
    softmax(query·keysᵀ/√E)·values (B, E), and the longer keys and values (B, T + 1, E).
    """
    # BEGIN SOLUTION
    from minirc import softmax

    query = (x @ w[0])[:, None, :]  # (B, 1, E)
    all_keys, all_values = extend(keys, x @ w[1]), extend(values, x @ w[2])
    attended = softmax(query @ all_keys.mT / query.shape[-1] ** 0.5) @ all_values
    return attended[:, 0], all_keys, all_values
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import calls, mistake, part

MAY_USE = ["operations"]
PARTS = [
    part("extend", 3, *calls("extend", [(2, 3, 4), (2, 4)], [(3, 1, 2), (3, 2)])),
    part(
        "step",
        7,
        *calls(
            "step",
            [(2, 5), (3, 5, 4), (2, 2, 4), (2, 2, 4)],
            [(4, 2), (3, 2, 6), (4, 4, 6), (4, 4, 6)],
        ),
    ),
]
MISTAKES = [
    mistake(
        "new word in front",
        "The cache is in the order of the words.",
        "[cache, new[:, None, :]]",
        "[new[:, None, :], cache]",
    ),
    mistake(
        "a word cannot see itself",
        "Extend the cache first, and attend to the longer one.",
        "all_keys.mT / query.shape[-1] ** 0.5) @ all_values",
        "keys.mT / query.shape[-1] ** 0.5) @ values",
    ),
    mistake("no 1/√E", "Divide the scores by it.", " / query.shape[-1] ** 0.5", ""),
    mistake("√D for √E", "The scale is that of a key.", "query.shape[-1]", "x.shape[-1]"),
    mistake(
        "cache not passed on",
        "Return the longer ones.",
        "], all_keys, all_values",
        "], keys, values",
    ),
]
