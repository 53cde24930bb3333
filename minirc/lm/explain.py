"""One pass of a language model over a text, as a page shows it: its maps and their gradients.

V: vocabulary.
"""

import logging
import re
from collections.abc import Sequence

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, log_softmax, no_grad
from minirc.errors import InputError
from minirc.lm.language_model import LanguageModel
from minirc.lm.tokens import INCOMPLETE
from minirc.nn.module import evaluating
from minirc.nn.probes.gradients import edited_maps, inspecting, with_gradients
from minirc.pages import results
from minirc.pages.markup import visible
from minirc.pages.view import Map, Text, View

logger = logging.getLogger(__name__)

MOST_TOKENS = 256  # GPT-2's maps then hold 9 million weights
LISTED = 8  # of the likeliest next tokens
ABOUT_SUMS = " Its rows sum to between {:.2f} and {:.2f}, and not to 1."
ABOUT = (
    "Each token attends to itself and to those before it. Its row is used to predict the token "
    "after it."
)
BYTES = re.compile(r"(<0x[0-9A-F]{2}>)+")
ABOUT_BYTES = (
    "Part of a character, given as its bytes in UTF-8. A character outside ASCII has two to four "
    "bytes, and the model may need several tokens to write it."
)


def view_of_text(lm: LanguageModel, prompt: str, written: str) -> View:
    """Of a text that is too long for a page, the part around the prompt's end."""
    given, new = lm.prompt_ids(prompt), lm.tokenizer.encode(written, after=prompt)
    room, total = min(lm.context, MOST_TOKENS), len(given) + len(new)
    new = new[: lm.context - len(given)]  # the later ones were written without the whole prompt
    start = 0 if len(given) < room else len(given) - max(room // 2, room - len(new))
    new = new[: start + room - len(given)]
    notice = ""
    if start or len(given) + len(new) < total:
        notice = (
            f"A page shows at most {room} of this model's tokens. The maps are those of tokens "
            f"{start + 1:,} to {len(given) + len(new):,} of {total:,}."
        ) + " These also attend to earlier tokens, which the maps leave out." * bool(start)
    return view_of(lm, given, new, (prompt, written), notice=notice, start=start)[0]


def view_of(
    lm: LanguageModel,
    given: list[int],
    new: list[int],
    texts: tuple[str, str],
    gradient: bool = True,
    notice: str = "",
    start: int = 0,
) -> tuple[View, Tensor]:
    """The view of one pass, and the logits (V,) of the token after the `given` ones.

    The gradient is that of ln p of the `new` tokens or, without any, of the likeliest next one.
    The model reads every token, and the view has those from `start` onward.
    """
    model, ids, cache = lm.model, np.array([given[start:] + new]), None
    if start:
        with evaluating(model), no_grad():
            model(np.array([given[:start]]), cache := model.new_cache(), last=True)
    asked = len(given) - start  # the prompt's tokens in the view
    with inspecting(model, graph=gradient) as recorded:
        logits = model(ids, cache)[0, asked - 1 : -1] if new else model(ids, cache, last=True)
        if not np.isfinite(logits.numpy()[0].max()):
            raise InputError("the model's logits are not finite; check its weights and your edits")
        explained = np.array(new or [logits.numpy()[0].argmax()])
        if gradient:
            log_p = log_softmax(logits)[np.arange(len(explained)), explained].sum()
            recorded = with_gradients(recorded, log_p)

    words, marked = _spelt(lm, given + new)[start:], range(asked, asked + len(new))
    # A cache adds columns of its own, so then a pass without one tells which maps are square.
    square = maps_of_tokens(lm, ids[:, :2]) if start else _square(recorded, ids.size)
    maps = _maps(model, {name: recorded[name] for name in square}, words, not start)
    estimates = [abs(m.attention.weight_times_gradient.sum()) for m in maps] if gradient else [0]
    likeliest = [(visible(token), p) for token, p in lm.likeliest(logits[0], LISTED)]
    key = [(visible(lm.label(new[0])), "answer", "What the model wrote.")] if new else []
    if part := BYTES.search(" ".join([*dict(likeliest), *words, *(entry[0] for entry in key)])):
        key.append((part[0], "", ABOUT_BYTES))
    parts = [Text("prompt", texts[0], range(asked)), Text("written", texts[1], marked)]
    view = View(
        model=lm.name,
        title=texts[0][:100],
        result=results.continuation(*texts, likeliest),
        outcome="the text that it wrote" if new else f"the next token “{likeliest[0][0]}”",
        words=words,
        texts=parts if new else parts[:1],
        marked=marked,
        maps=maps,
        main=int(np.argmax(estimates)),
        key=key,
        notice=notice,
    )
    return view, logits[0].detach()


def maps_of_tokens(lm: LanguageModel, ids: Array) -> dict[str, Tensor]:
    """The model's maps for a batch of `ids`."""
    with inspecting(lm.model) as recorded:
        lm.model(ids, last=True)
    return _square(recorded, ids.shape[1])


def _square(recorded: dict[str, Tensor], tokens: int) -> dict[str, Tensor]:
    """Those with a row and a column for each token. Of others, we cannot tell which is which."""
    kept = {name: w for name, w in recorded.items() if w.shape[1:][-2:] == (tokens, tokens)}
    if not kept:
        found = "".join(f", but {name} is {w.shape}" for name, w in list(recorded.items())[:1])
        raise InputError(
            "this model has no attention map to show. Its attention has to return weights of shape "
            f"(batch, heads, {tokens}, {tokens}) for {tokens} tokens{found}"
        )
    for name in sorted(recorded.keys() - kept.keys()):
        logger.warning("%s is left out: it has not a row and a column for each token", name)
    return kept


def _spelt(lm: LanguageModel, ids: Sequence[int]) -> list[str]:
    """Each token's text. Where several make up one character, all but the last are ""."""
    words, first = [], 0
    for stop in range(1, len(ids) + 1):
        text = lm.decode(ids[first:stop])
        waiting = text.endswith(INCOMPLETE) and stop < len(ids)
        words.append("" if waiting else lm.label(*ids[first:stop]) if first else text)
        first = first if waiting else stop
    return words


def _maps(model: nn.GPT, recorded: dict[str, Tensor], words: list[str], whole: bool) -> list[Map]:
    """The last rows and columns of each map, for `words`, which may be the `whole` text."""
    places, last, edited = range(len(words)), slice(-len(words), None), edited_maps(model)
    maps = []
    for name, weights in recorded.items():
        shown = Tensor(weights.data[..., last, last])
        shown.grad = None if weights.grad is None else weights.grad[..., last, last]
        # "blocks.3.attention.weights" is "Layer 3". A part of your own may have further maps.
        title = re.sub(r"\.(attention|weights)\b", "", name).replace("blocks", "Layer", 1)
        title, is_edited = title.replace(".", " "), name.partition("#")[0] in edited
        for head in nn.label_attention(name, shown, words, words):
            sums = head.weights.sum(axis=1)
            is_other = whole and not is_edited and abs(sums - 1).max() > 0.005
            about = ABOUT + ABOUT_SUMS.format(sums.min(), sums.max()) * bool(is_other)
            maps.append(Map(head, title, about, places, places, in_edited_layer=is_edited))
    return maps
