"""Explanation: an answer, the answers that it beat, and the attention that led to it."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.nn.probes.attention_map import AttentionMap
from minirc.pages import results
from minirc.pages.document import inline, saved_page
from minirc.pages.view import Map, Text, View
from minirc.reader.explain.labels import WITH_SENTINEL, Layer, Words
from minirc.reader.spans import Answer
from minirc.squad import Tokens


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """An answer with its attention maps, from `Reader.explain`. minirc.viz draws it.

    `p_start` and `p_end` have an entry for each of `tokens`, which is the whole passage, and the
    answer runs from token `span[0]` to `span[1]`. The maps cover the tokens in `window`, and hold
    the gradient of ln(answer.probability).
    """

    context: str
    question: str
    answer: Answer
    next_best: list[Answer]
    tokens: Tokens
    span: tuple[int, int]
    p_start: Array
    p_end: Array
    window: range
    words: Words
    maps: list[AttentionMap]
    layers: dict[str, Layer] = field(default_factory=dict)  # by name, in the order that they ran
    model: str = "a reader"  # its name

    @property
    def notice(self) -> str:
        """A sentence that says so if the maps cover only part of the passage; otherwise empty."""
        if len(self.window) == len(self.tokens):
            return ""
        return (
            "The passage is longer than the model reads at once. The attention maps are those of "
            f"the window that holds the answer: tokens {self.window.start + 1:,} to "
            f"{self.window.stop:,} of {len(self.tokens):,}."
        )

    def map(self, layer: str, head: int | None = None) -> AttentionMap:
        """The map of one layer, or of one of its heads."""
        heads = {attention.head: attention for attention in self.maps if attention.layer == layer}
        if not heads:
            raise InputError(f"there is no layer {layer!r}; choose from {', '.join(self.layers)}")
        if head not in heads:
            fix = "leave `head` out" if None in heads else f"give one from 0 to {len(heads) - 1}"
            raise InputError(f"{layer} has no head {head}; {fix}")
        return heads[head]

    def most_attended(self, attention: AttentionMap | None = None) -> list[tuple[str, str, float]]:
        """(passage word, the question word that it attends to most, the weight) for each word.

        It is empty for a map in which the passage does not attend to the question.
        """
        words, links = self.words.all, self._placed(attention or self.main_map).most_attended
        return [(words[place], words[asked], weight) for place, asked, weight in links]

    @property
    def main_map(self) -> AttentionMap:
        """The map whose attention from passage to question has the most weight × gradient."""

        def size(attention: AttentionMap) -> float:
            known = attention.gradient is not None  # the lab saves time without it
            values = attention.weight_times_gradient if known else attention.weights
            block = self._passage_to_question(attention, values)
            return float(np.abs(block).sum()) if block.size else -1

        if not self.maps:
            raise InputError("this reader has no map to show; name its weights in `attention_maps`")
        return max(self.maps, key=size)

    def _passage_to_question(self, attention: AttentionMap, values: Array) -> Array:
        layer = self.layers[attention.layer]
        if layer.rows == layer.columns == "both":
            return values[self.words.passage][:, self.words.question]
        if layer.rows in ("passage", "passage+sentinel") and layer.columns.startswith("question"):
            return values[: len(self.words.passage)]
        return values[:0]

    def _placed(self, attention: AttentionMap) -> Map:
        words, layer = self.words, self.layers[attention.layer]
        rows, columns = (
            "" if side in (None, "both") else f": the {side}".removesuffix(WITH_SENTINEL)
            for side in (layer.rows, layer.columns)
        )
        to_question = self._passage_to_question(attention, attention.weights)
        return Map(
            attention,
            layer.title,
            layer.about,
            rows=words.places(layer.rows) if layer.rows else None,
            columns=words.places(layer.columns),
            axes=(f"From{rows}", f"Attention to{columns}"),
            most_attended=[
                (place, words.question.start + int(row.argmax()), float(row.max()))
                for place, row in zip(words.passage, to_question, strict=False)
                if row.size
            ],
            in_edited_layer=layer.edited,
        )

    def as_view(self) -> View:
        """This explanation in the form that a page draws."""
        words = self.words
        heading = results.answer(self.question, self.context, **asdict(self.answer))
        rivals = [(rival.text, rival.probability) for rival in self.next_best]
        first, last = (token + words.passage.start - self.window.start for token in self.span)
        return View(
            model=self.model,
            title=self.question,
            result=heading + results.odds(self.tokens.words, self.p_start, self.p_end, rivals),
            outcome=f"the answer “{self.answer.text}”",
            words=words.all,
            texts=[
                Text("question", self.question, range(words.passage.start)),
                Text("passage", self.context, range(words.passage.start, len(words.all))),
            ],
            marked=range(first, min(last + 1, words.passage.stop)),
            maps=[self._placed(attention) for attention in self.maps],
            main=self.maps.index(self.main_map),
            unknown=words.unknown,
            key=words.key(first),
            notice=self.notice,
            warning=words.warning(),
        )

    def __repr__(self) -> str:
        return f"<Explanation of {self.answer.text!r} with {len(self.maps)} attention maps>"

    def _repr_html_(self) -> str:
        """The answer, which shows even where scripts may not run, and under it the maps."""
        maps = inline(saved_page(replace(self.as_view(), result=""))) if self.maps else ""
        return self.answer._repr_html_() + maps
