"""Finding two kinds of head by what they attend to (Olsson et al., 2022).

On reading "A B ... A", an *induction head* attends from the second A to B, and so predicts B again.
It finds B because a *previous-token head*, in an earlier layer, has marked B as "follows A". Random
tokens, written twice, show both: nothing but copying can predict them.

B: batch, H: heads, N: tokens, T: tokens in one copy.
"""

import numpy as np

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.lm.explain import maps_of_tokens
from minirc.lm.language_model import LanguageModel

LENGTH, TEXTS = 50, 4


def repeated_tokens(lm: LanguageModel, texts: int, seed: int) -> tuple[Array, int]:
    """A start token and T different random tokens, twice: (B, 1 + 2T), and T.

    T is 50, or as near as the model's context and vocabulary allow.
    """
    rng, start = np.random.default_rng(seed), lm.tokenizer.start
    others = np.setdiff1d(np.arange(len(lm.tokenizer)), [start])
    length = min(LENGTH, (lm.context - 1) // 2, len(others))
    if length < 3:
        raise InputError(
            "the test on repeated random tokens needs a context of at least 7 and a vocabulary of "
            f"at least 4; this model has {lm.context} and {len(lm.tokenizer)}"
        )
    copies = [rng.choice(others, length, replace=False) for _ in range(texts)]
    return np.array([[start, *copy, *copy] for copy in copies]), length


def head_scores(lm: LanguageModel, seed: int = 0) -> dict[str, Array]:
    """The induction score and the previous-token score of each head, as (layers, heads) arrays.

    The model reads T random tokens, twice. "induction" is the mean attention weight from a token of
    the second copy to the token that followed it in the first, T - 1 positions back.
    "previous_token" is the mean weight from any token to the one before it.
    """
    ids, length = repeated_tokens(lm, TEXTS, seed)
    maps = [w.numpy().reshape(TEXTS, -1, *w.shape[-2:]) for w in maps_of_tokens(lm, ids).values()]
    if len({weights.shape for weights in maps}) > 1:
        raise InputError("the heads are scored as a grid, so each layer must have as many")

    def looking_back(places: int, rows: Array) -> Array:
        picked = [weights[:, :, rows, rows - places] for weights in maps]
        return np.mean(picked, axis=(1, 3), dtype=float)  # from (layers, B, H, rows)

    return {
        "induction": looking_back(length - 1, np.arange(1 + length, 1 + 2 * length)),
        "previous_token": looking_back(1, np.arange(1, 1 + 2 * length)),
    }
