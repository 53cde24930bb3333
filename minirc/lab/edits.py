"""From the edits that a page lists to functions for `nn.edit_attention`.

The page sends each as {"kind": "knock_out", "map": a map's id}. A "cut" also has two ends, "row"
and "column", and the "words" that stood there. An end is a place or an anchor (anchors.py), and the
row is null in a map of one row. A cut's map may be null, for every map.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Tensor
from minirc.errors import InputError
from minirc.lab import operations
from minirc.lab.anchors import Anchor, anchors_of, letters
from minirc.pages.markup import visible
from minirc.pages.view import Map, View

MOST_EDITS = 300
SENTENCES = {
    "knock_out": "Knock out {}",
    "make_uniform": "Make {} uniform",
    "sharpen": "Sharpen {}",
}
DAMAGED = "the list of edits is damaged; undo them all"
GONE = -1  # the place of a word that is no longer in the text
_knock_out = lru_cache(MOST_EDITS)(nn.knock_out)  # it searches the whole model


@dataclass(frozen=True)
class Step:
    """`nn.knock_out` or a function of operations.py, on the map that has the name `layer`."""

    layer: str
    operation: str
    arguments: dict[str, int | None]

    @property
    def target(self) -> str:
        return f"{self.layer}.{self.arguments['head']}".removesuffix(".None")

    def function(self, model: nn.Module) -> Callable[[Tensor], Tensor]:
        if self.operation == "knock_out":
            return _knock_out(model, self.target)[self.layer]
        return partial(getattr(operations, self.operation), **self.arguments)


@dataclass(frozen=True)
class Edit:
    """An edit has no steps if it does not fit, as when the words of a cut have been typed over."""

    sentence: str
    steps: tuple[Step, ...] = ()
    maps: tuple[str, ...] = ()  # the ids of those that it changes


def read_edits(listed: object, view: View) -> tuple[Edit, ...]:
    if not isinstance(listed, list | tuple):
        raise InputError(DAMAGED)
    if len(listed) > MOST_EDITS:
        raise InputError(f"the lab takes at most {MOST_EDITS} edits; undo some")
    maps = {each.id: each for each in view.maps}
    places = {anchor: place for place, anchor in enumerate(anchors_of(view))}
    edits = []
    for entry in listed:
        match entry:
            case {"kind": "cut", "map": None}:
                edits.append(_cut(entry, view, places, None))
            case {"kind": str(), "map": str(name)} if name not in maps:
                edits.append(Edit(f"Edit {name}"))
            case {"kind": "cut", "map": str(name)}:
                edits.append(_cut(entry, view, places, maps[name]))
            case {"kind": str(kind), "map": str(name)} if kind in SENTENCES:
                more = _sight(view, maps[name]) if kind == "make_uniform" else {}
                step = step_for(view, maps[name], kind, head=maps[name].head, **more)
                sentence = SENTENCES[kind].format(in_sentence(maps[name]))
                edits.append(Edit(sentence, (step,), (name,)))
            case _:
                raise InputError(DAMAGED)
    return tuple(edits)


def _cut(entry: dict[str, Any], view: View, places: dict[Anchor, int], chosen: Map | None) -> Edit:
    def find(end: object, word: str) -> int:
        """The word's place, or GONE."""
        match end:
            case int(place):
                pass
            case [str(text), int() | None as offset, int(count)]:
                place = places.get((text, offset, count), GONE)
            case _:
                raise InputError(DAMAGED)
        is_there = place in range(len(view.words)) and letters(view.words[place]) == letters(word)
        return place if is_there else GONE

    match entry:
        case {"row": start, "column": end, "words": [str(one), str(other)]}:
            row, column = None if start is None else find(start, one), find(end, other)
        case _:
            raise InputError(DAMAGED)
    source = "" if row is None else f" from {_quoted(one, row, view.words)}"
    where = in_sentence(chosen) if chosen else "every map"
    sentence = f"Cut the link{source} to {_quoted(other, column, view.words)} in {where}"

    linking = [each for each in ([chosen] if chosen else view.maps) if each.links(row, column)]
    steps = []
    for each in linking:
        if chosen or not each.head:  # one step serves all the heads of a layer
            (i, j), head = each.cell(row, column), chosen.head if chosen else None
            steps.append(step_for(view, each, "cut", head=head, row=i, column=j))
    return Edit(sentence, tuple(steps), tuple(each.id for each in linking))


def _sight(view: View, chosen: Map) -> dict[str, int]:
    """If no word of this layer attends to a later one, how many the furthest head sees."""
    heads = [m.attention.weights for m in view.maps if m.attention.layer == chosen.attention.layer]
    rows, columns = np.any(heads, axis=0).nonzero()
    is_causal = chosen.rows == chosen.columns and (columns <= rows).all()
    return {"sight": 1 + int((rows - columns).max(initial=0))} if is_causal else {}


def step_for(view: View, chosen: Map, operation: str, **arguments: int | None) -> Step:
    """Where a layer runs twice, its first map's name alone would edit both runs."""
    layer = chosen.attention.layer
    run = "#1" * any(each.attention.layer == f"{layer}#2" for each in view.maps)
    return Step(layer + run, operation, arguments)


def editing(model: nn.Module, steps: Sequence[Step]) -> AbstractContextManager[None]:
    """Inside this block, each map goes through its steps."""
    edits = {step.layer: partial(in_turn, model, steps, step.layer) for step in steps}
    return nn.edit_attention(model, edits)


def in_turn(model: nn.Module, steps: Sequence[Step], layer: str, weights: Tensor) -> Tensor:
    for step in steps:
        weights = step.function(model)(weights) if step.layer == layer else weights
    return weights


def _quoted(word: str, place: int, words: list[str]) -> str:
    """A word that comes several times says which it is, as in tokens.js."""
    if place == GONE:
        return f"“{visible(word)}”" if word else "part of a character"
    if not (word := words[place]):
        return f"part of {_quoted(word, place + 1, words).removeprefix('part of ')}"
    quoted, number = f"“{visible(word)}”", words[:place].count(word) + 1
    if words.count(word) < 2:
        return quoted
    ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if number % 100 // 10 == 1 else number % 10, "th")
    return f"{quoted} ({number}{ending})"


def in_sentence(chosen: Map) -> str:
    return f"“{chosen.name}”" if chosen.head is None else chosen.name[0].lower() + chosen.name[1:]
