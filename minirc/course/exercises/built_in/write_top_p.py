"""Write the function: top-p, or nucleus, sampling.

Before a token is drawn, the unlikely tokens are removed. How many remain depends on how sure the
model is. You will want `np.argsort` and `np.cumsum`. V: tokens in the vocabulary.
"""

from minirc import Array


def nucleus(probabilities: Array, top_p: float) -> Array:
    """The probabilities (V,) to draw from, in the same order as those given, and summing to 1.

    Keep the fewest tokens whose probabilities add up to `top_p` or more. The others get 0.
    """
    # BEGIN SOLUTION
    import numpy as np

    order = np.argsort(-probabilities)
    ranked = probabilities[order]
    before = np.cumsum(ranked) - ranked  # the sum of all that are likelier
    kept = np.zeros_like(probabilities)
    kept[order] = np.where(before < top_p, ranked, 0)
    return kept / kept.sum()
    # END SOLUTION


# BEGIN CASES
import numpy as np

from minirc.course.exercises import mistake, part, values

PARTS = [
    part(
        "the usual case",
        7,
        values("nucleus", np.array([0.15, 0.5, 0.05, 0.3]), 0.7),
        values("nucleus", np.array([0.1, 0.02, 0.4, 0.03, 0.25, 0.2]), 0.9),
    ),
    part(
        "the edges",
        3,
        values("nucleus", np.array([0.06, 0.9, 0.04]), 0.5),
        values("nucleus", np.array([0.25, 0.0625, 0.5, 0.1875]), 0.75),  # exact in binary
        values("nucleus", np.array([0.375, 0.125, 0.5]), 1.0),
    ),
]
MISTAKES = [
    mistake(
        "one token too few",
        "Keep the token that takes the sum to top_p or past it. The likeliest always stays.",
        "before < top_p",
        "before + ranked < top_p",
        "before + ranked <= top_p",
    ),
    mistake(
        "one token too many",
        "A sum of exactly top_p is enough.",
        "before < top_p",
        "before <= top_p",
    ),
    mistake("not normalized", "Divide what is kept by its sum.", "kept / kept.sum()", "kept"),
    mistake(
        "divided by top_p",
        "What is kept may add up to more than top_p. Divide by its sum.",
        "kept.sum()",
        "top_p",
    ),
    mistake(
        "left in sorted order",
        "Entry i has to stay the probability of token i. Put the kept ones back.",
        "kept[order]",
        "kept[:]",
    ),
    mistake(
        "least likely first",
        "np.argsort sorts from the smallest up.",
        "argsort(-probabilities)",
        "argsort(probabilities)",
    ),
    mistake(
        "not sorted",
        "Add the probabilities up from the likeliest down.",
        "argsort(-probabilities)",
        "arange(len(probabilities))",
    ),
]
