"""Write the function: perplexity and bits per byte.

Both come from the loss of a token, -ln p, where p is the probability that the model gave to it.
B: texts in a batch, N: positions, V: tokens in the vocabulary.
"""

from minirc import Array


def perplexity(logits: Array, targets: Array) -> float:
    """exp of the mean loss of all the tokens in a batch, for logits (B, N, V) and targets (B, N).

    A target of -1 is padding, and does not count. The logits may be too large for exp.
    """
    # BEGIN SOLUTION
    import numpy as np

    shifted = logits - logits.max(axis=-1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    losses = -np.take_along_axis(log_p, targets[:, :, None], axis=-1)[:, :, 0]  # (B, N)
    real = targets >= 0
    return float(np.exp(losses[real].mean()))
    # END SOLUTION


def bits_per_byte(losses: Array, text: str) -> float:
    """The text's whole loss in bits, over its length in UTF-8. `losses` has each token's -ln p."""
    # BEGIN SOLUTION
    import numpy as np

    return float(losses.sum() / np.log(2) / len(text.encode()))
    # END SOLUTION


# BEGIN CASES
import numpy as np

from minirc.course.exercises import mistake, normal, part, values

OVERFLOW = "overflow", "Subtract each position's largest logit before exp."
PARTS = [
    part(
        "perplexity",
        4,
        values("perplexity", normal(2, 2, 3), np.array([[2, 0], [1, 1]])),
        values("perplexity", normal(3, 2, 5), np.array([[4, 0], [1, 3], [2, 2]])),
    ),
    part(
        "large logits",
        1,
        values("perplexity", 900 + normal(1, 2, 3), np.array([[2, 0]]), hint=OVERFLOW),
        values("perplexity", 800 + normal(2, 1, 4), np.array([[3], [1]]), hint=OVERFLOW),
    ),
    part(
        "with padding",
        2,
        values("perplexity", normal(2, 3, 4), np.array([[3, 0, 1], [2, -1, -1]])),
        values("perplexity", normal(3, 2, 6), np.array([[5, -1], [0, 4], [1, -1]])),
    ),
    part(
        "bits_per_byte",
        3,
        values("bits_per_byte", np.array([2.5, 4.0, 1.25]), "the old mill"),
        values("bits_per_byte", np.array([6.0, 0.5, 3.0, 2.0]), "café crème"),
    ),
]
MISTAKES = [
    mistake(
        "loss for perplexity",
        "The perplexity is exp of the mean loss.",
        "np.exp(losses[real].mean())",
        "losses[real].mean()",
    ),
    mistake(
        "mean of perplexities",
        "Take one mean over all the tokens' losses, and exp after it.",
        "np.exp(losses[real].mean())",
        "np.exp(losses[real]).mean()",
        "np.exp((losses * real).sum(axis=1) / real.sum(axis=1)).mean()",
    ),
    mistake(
        "mean of each text's mean",
        "Every token counts the same, so a longer text counts for more.",
        "losses[real].mean()",
        "((losses * real).sum(axis=1) / real.sum(axis=1)).mean()",
    ),
    mistake(
        "bases mixed",
        "The loss uses ln, so its inverse is exp.",
        "np.exp(losses[real].mean())",
        "2 ** losses[real].mean()",
    ),
    mistake("sum for mean", "Divide by the number of tokens.", "[real].mean()", "[real].sum()"),
    mistake("minus left out", "The loss is -ln p.", "-np.take", "np.take"),
    mistake(
        "logits taken for ln p",
        "They need a softmax first.",
        "along_axis(log_p",
        "along_axis(logits",
    ),
    mistake(
        "padding counted",
        "Leave it out of the sum and of the count. As an index, -1 picks the last token.",
        "losses[real].mean()",
        "losses.mean()",
        "(losses * real).mean()",
    ),
    mistake(
        "characters for bytes",
        "A character can take several bytes. Count those of text.encode().",
        "text.encode()",
        "text",
    ),
    mistake("nats for bits", "Divide the loss by ln 2.", " / np.log(2)", "", " * np.log(2)"),
    mistake(
        "bits per token",
        "Divide the sum of the losses by the number of bytes.",
        "len(text.encode())",
        "len(losses)",
    ),
    mistake(
        "mean for sum",
        "Divide the sum of the losses by the number of bytes.",
        "losses.sum()",
        "losses.mean()",
    ),
]
