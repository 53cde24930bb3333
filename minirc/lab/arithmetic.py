"""Why one weight is what it is. No layer is asked: the graph that autograd keeps has it all.

From the weight, we step back through its softmax to the score, and from there through sums,
scalings and reshapes to the products of vectors that made it. So it works for your own layer too.

To tell a query from a key, we follow three entries back together: the chosen one, another in its
column, and another in its row. A query changes with the row, and a key with the column.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, plain
from minirc.errors import InputError
from minirc.lab.edits import editing, in_turn, step_for
from minirc.lab.experiment import Scene
from minirc.nn.probes.gradients import inspecting
from minirc.nn.probes.taps import wrapping

MOVES = {"reshape", "transpose", "index", "concatenate"}  # these only rearrange their inputs


@dataclass(frozen=True)
class Entries:
    """Some entries of a Tensor, by their flat indices: (3,) for numbers, and (3, D) for vectors."""

    of: Tensor
    at: Array

    @property
    def values(self) -> Array:
        """Those of the chosen weight."""
        return self.of.numpy().reshape(-1)[self.at[0]].astype(np.float64)

    @property
    def made_by(self) -> str:
        return self.of.node.primitive.name if self.of.node else ""

    def inputs(self) -> list["Entries"]:
        """The entries behind these, in each input of an elementwise operation."""
        assert self.of.node
        return [
            Entries(x, np.broadcast_to(_numbered(x), self.of.shape).flat[self.at])
            for x in self.of.node.inputs
        ]

    def unmoved(self) -> "Entries":
        """The same numbers, where they were computed."""
        if not (self.of.node and self.made_by in MOVES):
            return self
        node = self.of.node
        starts = np.cumsum([0, *(x.size for x in node.inputs)])  # number all inputs in one row
        numbered = (_numbered(x) + start for x, start in zip(node.inputs, starts, strict=False))
        at = node.primitive.forward(*numbered, **node.options)[0].flat[self.at]
        k, *more = np.unique(np.searchsorted(starts, at, "right") - 1)
        return self if more else Entries(node.inputs[k], at - starts[k]).unmoved()

    def unscaled(self) -> tuple["Entries", float]:
        """The entries before they were multiplied or divided by a single number, and the factor."""
        entries = self.unmoved()
        if entries.made_by in ("multiply", "divide"):
            (x, by), power = entries.inputs(), 1 if entries.made_by == "multiply" else -1
            if power == 1 and x.of.size < by.of.size:
                x, by = by, x
            if not np.ptp(by.at):  # it may still be another number in each head
                x, factor = x.unscaled()
                return x, factor * float(by.values.flat[0]) ** power
        return entries, 1.0


class _Reached(Exception):
    """Ends the pass at the chosen map, since nothing after it matters."""


def explain_weight(scene: Scene, link: object) -> dict[str, Any]:
    """What pages/arithmetic.js shows of a link: {map, row, column}, between two places."""
    match link:
        case {"map": name, "row": int() | None as start, "column": int(end)} if (
            chosen := scene.map(name)
        ).links(start, end):
            row, column = chosen.cell(start, end)
        case _:
            raise InputError("this map has no such link; choose a cell of it")
    layer = step_for(scene.after.view, chosen, "").layer
    weights = _with_graph(scene, chosen.attention.layer, layer)
    edited = in_turn(scene.experiment.model, scene.steps, layer, weights)
    grid = _numbered(weights).reshape(-1, *chosen.attention.weights.shape)[chosen.head or 0]
    at = np.array([grid[row, column], grid[row - 1, column], grid[row, column - 1]])
    found = {
        "column": column,
        "weight": float(Entries(weights, at).values),
        "edited": float(Entries(edited, at).values),
    }
    return found | _before_the_softmax(Entries(weights, at), Entries(weights, grid[None, row]))


def _with_graph(scene: Scene, name: str, layer: str) -> Tensor:
    """The map `name` as its layer returns it, with every edit but its own."""

    def until_recorded(forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if name in maps:
            raise _Reached
        return forward(*args, **kwargs)

    model, others = scene.experiment.model, [step for step in scene.steps if step.layer != layer]
    with plain(), ExitStack() as blocks, suppress(_Reached):
        maps = blocks.enter_context(inspecting(model, graph=True))
        blocks.enter_context(editing(model, others))
        for path, module in model.named_modules():
            if module.attention_maps or "." not in path:
                blocks.enter_context(wrapping(module, until_recorded))
        scene.experiment.logits()
    return maps[name]


def _before_the_softmax(weight: Entries, row: Entries) -> dict[str, Any]:
    """Each step is given only if its numbers come to those of the next."""
    weight, row = weight.unmoved(), row.unmoved()
    if not (row.of.node and row.made_by == "softmax"):
        return {"scores": None}
    line = _numbered(row.of).reshape(-1, row.of.shape[-1])[weight.at[0] // row.of.shape[-1]]
    sinks = np.setdiff1d(line, row.at)  # scores that take part in the softmax, and are no word's
    whole, mask = Entries(row.of, np.append(row.at, sinks)[None]), row.of.node.options.get("mask")
    seen = np.broadcast_to(True if mask is None else mask, row.of.shape).flat[whole.at[0]]
    scores = np.where(seen, whole.inputs()[0].values, -np.inf)
    powers = np.exp(scores - scores.max(initial=-1e30))
    if len(scores) != len(line) or not np.allclose(powers, whole.values * powers.sum(), atol=1e-4):
        return {"scores": None}  # as when it ran along another axis

    score, notes = weight.inputs()[0], list[str]()
    terms = _terms(score, 1.0, notes) if np.isfinite(score.values) else []
    values = [term["value"] for term in terms]
    if not abs(sum(values) - score.values) <= 1e-3 * (1 + np.abs(values).sum()):
        terms, notes = [], []  # as when a layer has changed some `.data`
    listed = [score if np.isfinite(score) else None for score in scores.tolist()]
    return {"scores": listed, "terms": terms, "notes": notes}


def _terms(entries: Entries, scale: float, notes: list[str]) -> list[dict[str, Any]]:
    """The terms whose sum is `scale` times the chosen entry."""
    entries, factor = entries.unscaled()
    scale, node = scale * factor, entries.of.node
    if entries.made_by in ("add", "subtract"):
        (a, b), sign = entries.inputs(), 1 if entries.made_by == "add" else -1
        return [*_terms(a, scale, notes), *_terms(b, sign * scale, notes)]
    if node and entries.made_by == "where":
        kept = np.broadcast_to(node.options["condition"], entries.of.shape).flat[entries.at[0]]
        return _terms(entries.inputs()[0 if kept else 1], scale, notes)
    if node and entries.made_by == "max" and isinstance(node.options["axis"], int):
        [x] = node.inputs
        lines = np.moveaxis(_numbered(x), node.options["axis"], -1).reshape(entries.of.size, -1)
        best = int(Entries(x, lines[entries.at]).values.argmax())
        notes.append(f"The score is the largest of {lines.shape[1]}, which is number {best + 1}.")
        return _terms(Entries(x, lines[entries.at, [best, best - 1, best]]), scale, notes)
    if entries.made_by == "matmul":
        return [_product(entries, scale)]
    return [{"vectors": [], "scale": 1, "value": scale * float(entries.values)}]


def _product(entries: Entries, scale: float) -> dict[str, Any]:
    """A dot product of two vectors, or an additive score: tanh(query + key)·v."""
    assert entries.of.node
    a, b = entries.of.node.inputs
    rows, columns = np.atleast_2d(_numbered(a)), _numbered(b).reshape(*b.shape, *[1][b.ndim - 1 :])
    both = np.broadcast_arrays(rows[..., :, None, :], columns.swapaxes(-1, -2)[..., None, :, :])
    place = np.unravel_index(entries.at, both[0].shape[:-1])
    (left, p), (right, q) = (
        Entries(x, at[place]).unscaled() for x, at in zip((a, b), both, strict=True)
    )

    products = left.values * right.values
    inner = left.inputs()[0].unmoved() if left.made_by == "tanh" else None
    named = [(_role(left, "query"), left), (_role(right, "key"), right)]
    if inner and inner.made_by == "add" and named[1][0] == "learned":
        query, key = (each.unmoved() for each in inner.inputs())
        if _role(query, "query") != _role(key, "key") != "learned":
            named = [(_role(query, "query"), query), (_role(key, "key"), key), named[1]]
    vectors = [{"name": name + _weighted(x), "values": x.values.tolist()} for name, x in named]
    vectors.append({"name": "product", "values": products.tolist()})
    scale *= p * q
    return {"vectors": vectors, "scale": scale, "value": scale * float(products.sum())}


def _role(vector: Entries, otherwise: str) -> str:
    if isinstance(vector.of, nn.Parameter):
        return "learned"
    by_row, by_column = ((vector.at[0] != other).any() for other in vector.at[1:])
    roles = {(True, False): "query", (False, True): "key", (True, True): "pair"}
    return roles.get((bool(by_row), bool(by_column)), otherwise)


def _weighted(vector: Entries) -> str:
    """Says so if learned numbers have scaled the features one by one, as in BiDAF's similarity."""
    factors = vector.inputs() if vector.made_by == "multiply" else []
    return " ∘ learned" * any(isinstance(x.unmoved().of, nn.Parameter) for x in factors)


def _numbered(x: Tensor) -> Array:
    return np.arange(x.size).reshape(x.shape)
