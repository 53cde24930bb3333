"""The views of the answer's page, as matplotlib figures."""

import unicodedata
from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import FuncNorm
from matplotlib.figure import Figure

from minirc.errors import InputError
from minirc.nn.probes.attention_map import AttentionMap
from minirc.reader.explain.explanation import Explanation
from minirc.viz.figures import literal, new_figure
from minirc.viz.heat_map import heat_map

Colour = str | tuple[float, float, float, float]
ANSWER, RIVAL, START, END = "#ffdf70", "#c4ccd4", "#2a9d6f", "#8e68c8"
FAINTEST = 0.005  # a word with less weight is not named as the most attended
LINE = 90  # characters
LETTER = 0.602 * 11 / 72  # inches: the width of a character of DejaVu Sans Mono, at 11 points


def passage_figure(explanation: Explanation) -> Figure:
    """The passage with the answer marked. Of a long passage, the window that holds the answer."""
    first, last = explanation.span
    cells = [
        [(explanation.tokens.words[i], ANSWER if first <= i <= last else "none")]
        for i in explanation.window
    ]
    return _running_text(cells, f"{_heading(explanation)}\n{explanation.notice}")


def distributions_figure(explanation: Explanation) -> Figure:
    """p_start and p_end over the whole passage, with the likeliest token of each named."""
    figure = new_figure(9, 3.6)
    above, below = figure.subplots(2, sharex=True)
    edges = np.arange(len(explanation.tokens) + 1) + 0.5
    for axes, p, name, colour in (
        (above, explanation.p_start, "start", START),
        (below, explanation.p_end, "end", END),
    ):
        axes.stairs(p, edges, fill=True, facecolor=colour, edgecolor=colour, linewidth=0.8)
        best = int(p.argmax())
        word = literal(explanation.tokens.words[best][:24])
        axes.text(best + 1, p[best] + 0.03, f"{word} {p[best]:.2f}", ha="center", va="bottom")
        axes.set(ylabel=f"p({name})", ylim=(0, 1.25), yticks=[0, 0.5, 1])
    below.set_xlabel("token")
    above.set_title(_wrapped(_heading(explanation)), fontsize=11)
    return figure


def spans_figure(explanation: Explanation) -> Figure:
    """The probabilities of the answer and of the next-best spans."""
    spans = [explanation.answer, *explanation.next_best]
    figure = new_figure(9, 1.2 + 0.4 * len(spans))
    axes = figure.subplots()
    colours = [ANSWER] + [RIVAL] * len(explanation.next_best)
    bars = axes.barh(range(len(spans)), [span.probability for span in spans], color=colours)
    axes.bar_label(bars, fmt="%.3f", padding=3)
    names = [literal(fill(span.text, 45, max_lines=2, placeholder=" …")) for span in spans]
    axes.set_yticks(range(len(spans)), names)
    axes.set(xlabel="p(start) × p(end)", xlim=(0, 1.1))
    axes.invert_yaxis()
    axes.set_title(_wrapped(_heading(explanation), 60), fontsize=11)
    return figure


def attention_figure(attention: AttentionMap, *, gradient: bool = False) -> Figure:
    """A whole map as a heat map: its weights or, with `gradient`, weight × gradient."""
    values, label = _view(attention, gradient)
    return heat_map(values, attention.rows, attention.columns, _name(attention), label)


def heads_figure(maps: Explanation | Sequence[AttentionMap], *, gradient: bool = False) -> Figure:
    """Every map as a small picture, with a row for each layer and one colour scale for all."""
    layers: dict[str, list[AttentionMap]] = {}
    for attention in maps.maps if isinstance(maps, Explanation) else maps:
        layers.setdefault(attention.layer, []).append(attention)
    if not layers:
        raise InputError("heads_figure got no attention map to draw")
    described = maps.layers if isinstance(maps, Explanation) else {}
    titles = {name: each.title + " (edited)" * each.edited for name, each in described.items()}
    views = [[_view(attention, gradient) for attention in heads] for heads in layers.values()]
    limit = max(float(np.abs(values).max()) for row in views for values, _ in row) or 1
    # As on the page, the root lifts the faint values.
    root = (lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x))
    signed = gradient or any((values < 0).any() for row in views for values, _ in row)
    scale = FuncNorm(root, -limit * signed, limit)

    across = max(map(len, views))
    side = min(1.5, 10 / across)  # inches
    figure = new_figure(2.8 + side * across, 0.5 + max(2, side * len(views)))
    grid = figure.subplots(len(views), across, squeeze=False)
    for line, row, (layer, heads) in zip(grid, views, layers.items(), strict=True):
        for axes, (values, _), attention in zip(line, row, heads, strict=False):
            image = axes.imshow(values, "RdBu" if signed else "Blues", scale, aspect="auto")
            axes.set(xticks=[], yticks=[])
            number = "" if attention.head is None else attention.head
            axes.text(0.97, 0.97, number, size=8, ha="right", va="top", transform=axes.transAxes)
        title = literal(fill(titles.get(layer, layer), 16))
        line[0].set_ylabel(title, rotation=0, ha="right", va="center", size=9)
        for unused in line[len(row) :]:
            unused.remove()
    figure.colorbar(image, ax=figure.axes, label=views[0][0][1], aspect=30, pad=0.02)
    return figure


def word_figure(attention: AttentionMap, row: int = 0, *, gradient: bool = False) -> Figure:
    """The words that `attention.rows[row]` attends to, shaded."""
    values, label = _view(attention, gradient)
    largest = float(np.abs(values[row]).max())
    cells = [
        [(word, _shade(value / (largest or 1)))]
        for word, value in zip(attention.columns, values[row], strict=True)
    ]
    title = f"What “{attention.rows[row]}” attends to: {label}, up to a magnitude of {largest:.2g}"
    return _running_text(cells, f"{title}\n{_name(attention)}")


def most_attended_figure(explanation: Explanation, attention: AttentionMap | None = None) -> Figure:
    """Under each passage word, the question word that it attends to most (Makow's Figure 2)."""
    attention = attention or explanation.main_map
    cells = [
        [(word, "none"), (asked if weight >= FAINTEST else "–", _shade(weight))]
        for word, asked, weight in explanation.most_attended(attention)
    ]
    if not cells:
        raise InputError(
            f"in {attention.layer} the passage does not attend to the question; give another map"
        )
    title = f"The most-attended question word, in {_name(attention)}"
    return _running_text(cells, f"{_heading(explanation)}\n{title}\n{explanation.notice}")


def _heading(explanation: Explanation) -> str:
    is_edited = any(layer.edited for layer in explanation.layers.values())
    return "With edited attention: " * is_edited + explanation.question


def _view(attention: AttentionMap, gradient: bool) -> tuple[np.ndarray, str]:
    if gradient:
        return attention.weight_times_gradient, "weight × gradient"
    return attention.weights, "weight"


def _name(attention: AttentionMap) -> str:
    return attention.layer + ("" if attention.head is None else f", head {attention.head}")


def _shade(share: float) -> Colour:
    """From red at -1 to blue at 1, and never too dark for black letters."""
    return colormaps["RdBu"](0.5 + 0.3 * share) if abs(share) > 0.01 else "none"


def _wrapped(text: str, width: int = LINE) -> str:
    lines = [fill(line, width, max_lines=3) for line in text.strip().splitlines()]
    return literal("\n".join(lines[:8]))


def _running_text(cells: Sequence[Sequence[tuple[str, Colour]]], title: str) -> Figure:
    """Words on coloured grounds, line after line. The words of one cell stand above each other."""
    places, x, y, depth = [], 0.0, 0.0, len(cells[0])
    for cell in cells:
        width = max(_width(word[:LINE]) for word, _ in cell)
        if x and x + width > LINE:
            x, y = 0, y + depth + 0.4 * (depth - 1)
        places.append((x + width / 2, y))
        x += width + 1

    title = _wrapped(title)
    heading, body = 0.4 + 0.2 * title.count("\n"), 0.28 * (y + depth + 0.4)  # inches
    figure = new_figure(LETTER * (LINE + 4), heading + body)
    figure.set_layout_engine("none")  # a unit of x must stay one character wide
    axes = figure.add_axes((0, 0, 1, body / (heading + body)))
    axes.set(xlim=(-2, LINE + 2), ylim=(y + depth - 0.1, -0.5))
    axes.set_axis_off()
    axes.set_title(title, fontsize=11)
    style = {"family": "DejaVu Sans Mono", "size": 11, "ha": "center", "va": "center"}
    for cell, (x, y) in zip(cells, places, strict=True):
        for line, (word, colour) in enumerate(cell):
            ground = {"facecolor": colour, "edgecolor": "none", "pad": 2}
            axes.text(x, y + line, literal(word[:LINE]), style, bbox=ground)
    return figure


def _width(word: str) -> int:
    """In characters, where those of Chinese, Japanese and Korean count double."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in word)
