"""What each attention layer of a reader is for, and which words its rows and columns stand for."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from minirc import nn
from minirc.autograd import Tensor
from minirc.errors import InputError
from minirc.nn.probes.gradients import edited_maps
from minirc.nn.probes.taps import attention_layers

logger = logging.getLogger(__name__)

Side = Literal["question", "passage", "both", "question+sentinel", "passage+sentinel"]
WITH_SENTINEL = "+sentinel"  # the text, and then one learned word that is not in it
SENTINEL = "(sentinel)"
SPECIAL = {
    "[CLS]": "A token that the model puts before the question.",
    "[SEP]": "A token that the model puts after the question, and after the passage.",
    SENTINEL: "A learned vector that takes the weight when no real word fits.",
}


@dataclass(frozen=True)
class Words:
    """All the words of one window and its question, in one list, and where each text lies in it."""

    all: list[str]
    question: range
    passage: range
    unknown: frozenset[int] = frozenset()  # the places of those that the model received as [UNK]
    has_clues: bool = False  # whether it still sees something of those, such as their letters

    def places(self, side: Side) -> range:
        if side == "both":
            return range(len(self.all))
        text: range = getattr(self, side.removesuffix(WITH_SENTINEL))
        return range(text.start, text.stop + side.endswith(WITH_SENTINEL))

    def on(self, side: Side) -> list[str]:
        return [self.all[place] for place in self.places(side)]

    def for_model(self, model: nn.Module) -> "Words":
        """These words, with a sentinel after each text if a map of `model` has one."""
        declarations = [layer.attention_maps for layer in attention_layers(model).values()]
        entries = [entry for d in declarations if isinstance(d, Mapping) for entry in d.values()]
        if not any(side in SENTINEL_SIDES for entry in entries for side in entry[:2]):
            return self
        words = [*self.on("question"), SENTINEL, *self.on("passage"), SENTINEL]
        passage = range(len(self.question) + 1, len(words) - 1)
        unknown = frozenset(place + (place in self.passage) for place in self.unknown)
        return Words(words, range(len(self.question)), passage, unknown, self.has_clues)

    def warning(self) -> str:
        """Says so if most words of a text are unknown. Numbers and signs do not count."""
        for name, places in (("passage", self.passage), ("question", self.question)):
            known = [p not in self.unknown for p in places if self.all[p][:1].isalpha()]
            if 2 * sum(known) < len(known):
                return (
                    f"The model knows {sum(known)} of the {len(known)} words of the {name}, so its "
                    "answer may mean little. The unknown words are marked UNK."
                )
        return ""

    def key(self, answer: int) -> list[tuple[str, str, str]]:
        """The page's key to these words. The answer begins at the place `answer`."""
        entries = [(self.all[answer][:20], "answer", "The answer.")]
        entries += [(token, "", meaning) for token, meaning in SPECIAL.items() if token in self.all]
        if any(word.startswith("##") for word in self.all):
            entries.append(("##", "", "This piece continues the word before it."))
        if self.unknown:
            meaning = (
                "Not in the model's vocabulary, so it received [UNK] instead: "
                f"{len(self.unknown)} of these {len(self.question) + len(self.passage)} tokens."
            )
            clues = " It still has clues to such a word, such as its letters." * self.has_clues
            entries.append((self.all[min(self.unknown)][:20], "unknown", meaning + clues))
        return entries


@dataclass(frozen=True)
class Layer:
    """The words of `rows` attend to those of `columns`. With None, one vector does."""

    title: str
    rows: Side | None
    columns: Side
    about: str
    edited: bool = False


SIDES: tuple[Side, ...] = ("passage", "question", "both")
SENTINEL_SIDES: tuple[Side, ...] = ("passage+sentinel", "question+sentinel")
NO_WORD = ["(all)"]  # the label of a map's only row
Trial = Callable[[], tuple[dict[str, Tensor], Words]]


def describe_maps(
    model: nn.Module, recorded: dict[str, Tensor], words: Words, trial: Trial
) -> dict[str, Layer]:
    """What each map is. A layer's `attention_maps` may say: {name: (rows, columns, title, about)}.

    Where it gives only names, the lengths of the axes tell. The passage may happen to be as long
    as the question, so they have to fit the maps of `trial()` too, which reads two other texts.
    """
    layers, edited, trial = attention_layers(model), edited_maps(model), cache(trial)
    described: dict[str, Layer] = {}
    for key, weights in recorded.items():
        path = key.partition("#")[0]
        declared = layers[path].attention_maps
        if isinstance(declared, Mapping):
            rows, columns, *texts = _checked(key, declared[path.split(".")[-1]], weights, words)
        else:
            tried, other_words = trial()
            here, there = _fitting(weights, words), _fitting(tried.get(key), other_words)
            if not (fits := [sides for sides in here if sides in there]):
                logger.warning("%s is not shown: its axes are not the words of a text", key)
                continue
            (rows, columns), texts = fits[0], []
        several = f"{path}#2" in recorded
        title = _title(path, list(recorded)) + (f", {columns}" if several else "")
        title = texts[0] if texts else title
        about = texts[1] if texts[1:] else _about(rows, columns)
        taken = any(layer.title == title for layer in described.values())
        title = f"{title} ({key})" if taken else title
        described[key] = Layer(title, rows, columns, about, path in edited)
    return described


def label_maps(
    recorded: dict[str, Tensor], layers: dict[str, Layer], words: Words
) -> list[nn.AttentionMap]:
    maps = []
    for key, layer in layers.items():
        rows = words.on(layer.rows) if layer.rows else NO_WORD
        maps += nn.label_attention(key, recorded[key], rows, words.on(layer.columns))
    return maps


def _fitting(
    weights: Tensor | None, words: Words, sides: tuple[Side, ...] = SIDES
) -> list[tuple[Side | None, Side]]:
    """Each (rows, columns) that would give `weights` its shape."""
    if weights is None or not 2 <= weights.ndim <= 4:
        return []
    shape = (1, *weights.shape[1:])[-2:]
    return [
        (rows, columns)
        for rows in (*sides, None)
        for columns in sides
        if shape == (len(words.places(rows)) if rows else 1, len(words.places(columns)))
    ]


def _checked(key: str, declared: Any, weights: Tensor, words: Words) -> Any:
    if tuple(declared[:2]) not in _fitting(weights, words, SIDES + SENTINEL_SIDES):
        raise InputError(
            f"attention_maps declares {key} as {declared!r}, and it has shape {weights.shape} for "
            f"a passage of {len(words.passage)} tokens and a question of {len(words.question)}. "
            'Declare (rows, columns), each "passage" or "question"; rows is None for a single row'
        )
    return declared


def _title(path: str, keys: list[str]) -> str:
    """Such as "Passage to question", or "Modeling layer 0"."""
    slot, *inner, name = path.split(".")
    depths = [step for step in inner if step.isdecimal()]
    only_slot = all(key.startswith(f"{slot}.") for key in keys)
    steps = [] if slot == "attention" or (only_slot and depths) else [slot]
    steps += [f"layer {'.'.join(depths)}"] if depths else inner
    steps += [] if name == "weights" else [name]
    title = " ".join(steps).replace("_", " ") or slot
    return " ".join("passage" if word == "context" else word for word in title.split()).capitalize()


def _about(rows: str | None, columns: str) -> str:
    if columns in SENTINEL_SIDES or rows in SENTINEL_SIDES:
        rows, columns = (
            rows and rows.removesuffix(WITH_SENTINEL),
            columns.removesuffix(WITH_SENTINEL),
        )
        return f"{_about(rows, columns)} Weight on a sentinel, a learned vector, goes to no word."
    if "both" in (rows, columns):
        return "Question and passage are one sequence, so any word may attend to any other."
    if rows is None:
        return f"One weighted mean of the {columns}'s words, which stands for the whole {columns}."
    if rows == columns:
        return f"Each {rows} word gathers evidence from the rest of the {rows}."
    return f"Each {rows} word takes a weighted mean of the {columns}'s words."
