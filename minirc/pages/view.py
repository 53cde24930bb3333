"""View: one pass of a model over a text, as a page shows it.

A *place* is a position in `View.words`. In JSON, a range of places is [first, stop].
"""

import base64
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.nn.probes.attention_map import AttentionMap
from minirc.pages.markup import direction

FINE = 8192  # a matrix of up to this many values gets two bytes for each, and a larger one gets one
THUMBNAIL = 32  # pixels along each side, at most


@dataclass(frozen=True)
class Text:
    """A question, a passage or a prompt, and the places of its words."""

    name: str
    written: str
    places: range


@dataclass(frozen=True)
class Map:
    """One head, or one map of a layer without heads. With `rows` None, it has a single row."""

    attention: AttentionMap
    title: str  # of its layer
    about: str
    rows: range | None
    columns: range
    axes: tuple[str, str] = ("From", "Attention to")  # the titles of the rows and of the columns
    most_attended: Sequence[tuple[int, int, float]] = ()  # passage place, question place, weight
    in_edited_layer: bool = False
    original: Array | None = None  # the weights before the model's source was edited

    @property
    def id(self) -> str:
        """As `nn.knock_out` takes it."""
        return self.attention.layer + ("" if self.head is None else f".{self.head}")

    @property
    def head(self) -> int | None:
        return self.attention.head

    @property
    def name(self) -> str:
        return self.title + ("" if self.head is None else f", head {self.head}")

    def links(self, start: int | None, end: int) -> bool:
        """Whether it has a weight from the place `start` to `end`. A single row starts at None."""
        return end in self.columns and start in (self.rows or [None])

    def cell(self, start: int | None, end: int) -> tuple[int, int]:
        return (start or 0) - (self.rows.start if self.rows else 0), end - self.columns.start

    def as_json(self) -> dict[str, Any]:
        weights = self.attention.weights
        effects = None if self.attention.gradient is None else self.attention.weight_times_gradient
        if not all(np.isfinite(array).all() for array in (weights, effects) if array is not None):
            raise InputError(f"{self.id} holds values that are not finite, so it cannot be drawn")
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title,
            "about": self.about,
            "head": self.head,
            "rows": None if self.rows is None else _ends(self.rows),
            "columns": _ends(self.columns),
            "axes": self.axes,
            "mostAttended": [(i, j, round(weight, 3)) for i, j, weight in self.most_attended],
            "thumbnail": thumbnail(weights),
            "weights": pack(weights),
            "original": None if self.original is None else pack(self.original),
            "effects": None if effects is None else pack(effects),
            "estimate": None if effects is None else float(effects.sum()),
        }


@dataclass(frozen=True)
class View:
    """The gradients, if the maps have any, are those of the log-probability of `outcome`."""

    model: str
    title: str
    result: str  # HTML: what the model made of the text
    outcome: str  # such as "the answer “Paris”"
    words: list[str]
    texts: list[Text]
    marked: range  # the words of the outcome, if the text holds them
    maps: list[Map]
    main: int  # the map to open on
    unknown: frozenset[int] = frozenset()
    key: Sequence[tuple[str, str, str]] = ()  # a sample, its class in page.css, and its meaning
    notice: str = ""  # about the maps
    warning: str = ""  # about the result
    described_edits: Sequence[str] = ()
    edited_maps: frozenset[str] = frozenset()  # the ids of those that the described edits name

    def edited_by(self, sentences: Iterable[str], maps: Iterable[str] = ()) -> "View":
        return replace(self, described_edits=tuple(sentences), edited_maps=frozenset(maps))

    @property
    def edits(self) -> Sequence[str]:
        """A sentence for each. Even an edit that nobody described is never left out."""
        titles = dict.fromkeys(each.title for each in self.maps if each.in_edited_layer)
        return self.described_edits or [f"nn.edit_attention on “{title}”" for title in titles]

    def as_json(self) -> dict[str, Any]:
        """All that explorer.js needs."""
        zeroed = [m.id for m in self.maps if m.in_edited_layer and not m.attention.weights.any()]
        return {
            "model": self.model,
            "outcome": self.outcome,
            "words": self.words,
            "texts": [
                {**vars(text), "places": _ends(text.places), "direction": direction(text.written)}
                for text in self.texts
            ],
            "marked": _ends(self.marked),
            "maps": [each.as_json() for each in self.maps],
            "main": self.main,
            "unknown": sorted(self.unknown),
            "key": self.key,
            "edits": self.edits,
            "edited": sorted(self.edited_maps.union(zeroed)),
        }


def _ends(places: range) -> list[int]:
    return [places.start, places.stop]


def pack(values: Array) -> str:
    """A matrix as short text: a float32 step for each row, then each value in its row's steps.

    With one byte, a step is 1/127 of the row's largest size. Most values then round to 0, and
    compress well.
    """
    kind = np.dtype("<i2" if values.size <= FINE else "i1")
    most = np.iinfo(kind).max
    steps = np.abs(values).max(axis=1, keepdims=True).astype("<f4") / most
    counts = np.rint(values / np.where(steps > 0, steps, 1)).clip(-most, most).astype(kind)
    return base64.b64encode(zlib.compress(steps.tobytes() + counts.tobytes(), 4)).decode()


def thumbnail(weights: Array) -> tuple[int, str]:
    """A small picture's width, and a signed byte for each pixel: the root of its largest weight.

    A mean would wash out a thin line, such as that of a head which looks one word back.
    """
    pixels = _largest_in_blocks(weights)
    if weights.min() < 0:
        negative = _largest_in_blocks(-weights)
        pixels = np.where(negative > pixels, -negative, pixels)
    pixels = np.rint(127 * np.sign(pixels) * np.sqrt(abs(pixels) / abs(pixels).max(initial=1)))
    return pixels.shape[1], base64.b64encode(pixels.astype(np.int8).tobytes()).decode()


def _largest_in_blocks(values: Array) -> Array:
    for axis, size in enumerate(values.shape):
        starts = np.arange(min(size, THUMBNAIL)) * size // min(size, THUMBNAIL)
        values = np.maximum.reduceat(values, starts, axis=axis)
    return values
