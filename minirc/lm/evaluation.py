"""How well a language model predicts a text. B: windows in a batch, N: tokens in a window."""

import math
from collections.abc import Iterable

import numpy as np
from tqdm import tqdm

from minirc import nn
from minirc.autograd import Array, fast, no_grad
from minirc.autograd.support.modes import fusing
from minirc.errors import InputError
from minirc.lm.corpus import encoded
from minirc.lm.language_model import LanguageModel
from minirc.lm.tokens import tidied
from minirc.nn.module import evaluating

LONGEST = 1024  # tokens in a window, and in a batch of windows
SKIPPED = -1


def evaluate(lm: LanguageModel, text: str) -> dict[str, float]:
    """The mean loss per token in nats, its exponential (the perplexity), and bits per byte.

    A tokenizer with longer tokens has a higher loss on the same text. Bits per byte is the whole
    text's loss divided by its length in UTF-8, and so compares models with different tokenizers.
    """
    return evaluate_blocks(lm, [tidied(text).encode()])


def evaluate_blocks(
    lm: LanguageModel, blocks: list[bytes], progress: bool = False
) -> dict[str, float]:
    if not any(blocks):
        raise InputError("the text is empty, so there is nothing to predict")
    ids = encoded(lm, blocks).astype(np.intp)
    if lm.encode("")[:1] != [lm.tokenizer.start]:  # the first token is predicted too
        ids = np.concatenate([[lm.tokenizer.start], ids])
    total = total_loss(lm.model, ids, progress, kept=len(lm.encode("")[:1]))
    loss = total / (len(ids) - 1)
    if not loss < 700:
        raise InputError(f"the loss is {loss:g}; check the model's weights and your edits")
    bits_per_byte = total / math.log(2) / sum(map(len, blocks))
    return {"loss": loss, "perplexity": math.exp(loss), "bits_per_byte": bits_per_byte}


def total_loss(model: nn.GPT, ids: Array, progress: bool = False, kept: int = 0) -> float:
    """-Σ ln p(token | those before it), over all of `ids` but the first.

    A long text is read in windows that overlap by half. Each scores the tokens that are new in it,
    so every token is scored once, with at least half a window before it. Each begins with the first
    `kept` of `ids`, which is 1 for a model that has never read a text without its start token.
    """
    size = min(model.options.context, LONGEST, len(ids) - 1)
    lasts = np.append(np.arange(size, len(ids) - 1, max(size // 2, 1)), len(ids) - 1)
    new, rows, total = np.diff(lasts, prepend=0), LONGEST // size, 0.0
    firsts: Iterable[int] = range(0, len(lasts), rows)
    with no_grad(), fast(fusing.get()), evaluating(model):  # an open block goes on
        for i in tqdm(firsts, unit="batch", leave=False, disable=None if progress else True):
            windows = ids[lasts[i : i + rows, None] + np.arange(-size, 1)]  # (B, N + 1)
            windows[:, : min(kept, size - 1)] = ids[0]
            is_new = np.arange(size) >= size - new[i : i + rows, None]  # (B, N)
            targets = np.where(is_new, windows[:, 1:], SKIPPED)
            loss = nn.cross_entropy(model(windows[:, :-1]), targets, ignore_index=SKIPPED)
            total += loss.item() * int(is_new.sum())
    return total
