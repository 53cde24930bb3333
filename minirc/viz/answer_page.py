"""An Explanation as one HTML page that loads nothing. This module does not need matplotlib.

The answer is written out here. The attention maps travel as data, which answer_page.js draws.
"""

import base64
import json
import zlib
from collections.abc import Iterable
from html import escape
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from minirc.autograd import Array
from minirc.files.writing import PathLike, write_text
from minirc.nn.attention_map import AttentionMap
from minirc.reader.explain.explanation import Explanation
from minirc.reader.spans import as_html

__all__ = ["save_page"]

LISTED = 5  # likeliest starts, and likeliest ends
FAINTEST = 0.002  # a lower probability gets no bar, so that no chart has more than 500


def save_page(explanation: Explanation, path: PathLike) -> None:
    """Write the page to `path`."""
    context, answer = explanation.context, explanation.answer
    page = Template(_source("html")).substitute(
        style=_source("css"),
        script=_source("js"),
        title=escape(explanation.question),
        question=as_html(explanation.question),
        before=as_html(context[: answer.start].lstrip()),
        answer=as_html(answer.text),
        after=as_html(context[answer.end :].rstrip()),
        probability=f"{answer.probability:.3f}",
        starts=_distribution(explanation, explanation.p_start),
        ends=_distribution(explanation, explanation.p_end),
        next_best=_ranking((rival.text, rival.probability) for rival in explanation.next_best),
        notice=explanation.notice,
        index=json.dumps(_index(explanation)).replace("<", r"\u003c"),  # no text can end a <script>
        maps="\n".join(map(_packed_map, explanation.maps)),
    )
    write_text(path, page)


def _source(suffix: str) -> str:
    return (resources.files("minirc.viz") / f"answer_page.{suffix}").read_text(encoding="utf-8")


def _distribution(explanation: Explanation, p: Array) -> str:
    """A bar for each token from the passage's first to its last, and the likeliest by name."""
    words, width = explanation.tokens.words, max(1, len(p) / 150)
    bars = "".join(
        f'<rect x="{i}" y="{1 - p[i]:.3f}" width="{width:.2f}" height="{p[i]:.3f}">'
        f"<title>{escape(words[i])}: {p[i]:.3f}</title></rect>"
        for i in np.flatnonzero(p >= FAINTEST)
    )
    return (
        f'<svg viewBox="0 0 {len(p) - 1 + width:.2f} 1" preserveAspectRatio="none" role="img" '
        f'aria-label="The probability of each token, from 0 to 1">{bars}</svg>'
        f'<p class="axis"><span>token 1</span><span>{len(p):,}</span></p>'
        + _ranking((words[i], p[i]) for i in np.argsort(-p, kind="stable")[:LISTED])
    )


def _ranking(rows: Iterable[tuple[str, float]]) -> str:
    items = "".join(
        f'<li style="--p:{p:.1%}"><bdi>{as_html(text)}</bdi><span>{p:.3f}</span></li>'
        for text, p in rows
    )
    return f'<ol class="ranking">{items}</ol>'


def _index(explanation: Explanation) -> dict[str, Any]:
    """All that the script needs but the maps' values. A range of words is [first, stop]."""
    words, layers = explanation.words, explanation.layers

    def ends(places: range) -> list[int]:
        return [places.start, places.stop]

    def entry(attention: AttentionMap) -> dict[str, Any]:
        layer = layers[attention.layer]
        return {
            "title": layer.title,
            "about": layer.about,
            "head": attention.head,
            "rows": layer.rows and ends(words.places(layer.rows)),
            "columns": ends(words.places(layer.columns)),
            "effect": float(np.abs(attention.weight_times_gradient).sum()),
            "mostAttended": [(w, round(p, 3)) for _, w, p in explanation.most_attended(attention)],
        }

    shift = words.passage.start - explanation.window.start
    first, last = (token + shift for token in explanation.span)
    return {
        "words": words.all,
        "passageStart": words.passage.start,
        "answer": [first, min(last + 1, words.passage.stop)],
        "mainMap": explanation.maps.index(explanation.main_map),
        "maps": [entry(attention) for attention in explanation.maps],
    }


def _packed_map(attention: AttentionMap) -> str:
    """Each map is an element of its own, so that the page unpacks only the one on show."""
    packed = " ".join(map(pack, (attention.weights, attention.weight_times_gradient)))
    return f'<script type="text/plain" class="packed">{packed}</script>'


def pack(values: Array) -> str:
    """A matrix as text: a float32 step for each row, then each value in steps, as one signed byte.

    A step is 1/127 of the row's largest size. Most values then round to 0, and compress well.
    """
    steps = np.abs(values).max(axis=1, keepdims=True).astype("<f4") / 127
    counts = np.rint(values / np.where(steps > 0, steps, 1)).clip(-127, 127).astype(np.int8)
    return base64.b64encode(zlib.compress(steps.tobytes() + counts.tobytes())).decode()
