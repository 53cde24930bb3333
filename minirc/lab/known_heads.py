"""What `minirc lm heads` knows of each head, as notes for the grid."""

from functools import lru_cache
from typing import Any

from minirc.errors import InputError
from minirc.lm import LanguageModel, head_scores
from minirc.lm.explain import view_of

MARKED = 0.5  # the least score of a head that gets a letter
LETTERS = {"previous_token": "P", "induction": "I"}
SCORES = (  # after the head's name
    "scores {P:.2f} as a previous-token head and {I:.2f} as an induction head, on random text."
)
KEY = {
    "P": "A previous-token head: a token attends mostly to the one before it.",
    "I": "An induction head: where a text repeats, a token attends mostly to the one that came "
    "after it the first time.",
}


@lru_cache
def known_heads(lm: LanguageModel) -> dict[str, dict[str, float]]:
    """For each map's id, its score under each letter."""
    view, _ = view_of(lm, [lm.tokenizer.start] * 2, [], ("", ""), gradient=False)
    grids = head_scores(lm)
    return {
        each.id: {letter: float(grids[kind].flat[k]) for kind, letter in LETTERS.items()}
        for k, each in enumerate(view.maps)
    }


def notes_on(model: object) -> dict[str, Any]:
    """A letter and a sentence for each head, and the key to the letters."""
    try:
        heads = known_heads(model) if isinstance(model, LanguageModel) else {}
    except InputError:  # as when its context has no room to repeat a text
        heads = {}
    marks = {head: "".join(x for x in KEY if heads[head][x] >= MARKED) for head in heads}
    return {
        "heads": {h: {"letter": marks[h], "text": SCORES.format_map(heads[h])} for h in heads},
        "key": [entry for entry in KEY.items() if entry[0] in "".join(marks.values())],
    }
