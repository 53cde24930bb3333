"""Follow the chain rule through a backward, and find the step at which it breaks.

Take a value s of the forward, and a value b of the backward. When the inputs move along the trial's
direction, s moves along its *tangent* ṡ. Two things can be measured:

    b is the gradient of s            moving s alone along any w changes the loss at the rate b·w
    b is used as the gradient of s    adding any w to b adds w·ṡ to the slope that is claimed

The chain breaks at the first value that is used as a gradient, and is not that gradient.
"""

import ast
from collections import Counter
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.checker.differences import Line
from minirc.checker.slopes import judge
from minirc.checker.source import Place
from minirc.checker.subject import Subject
from minirc.checker.trace import Trace, differ
from minirc.checker.trial import STEP, Trial


class Value(NamedTuple):
    place: Place
    turn: int  # a place in a loop has a value for each turn


Values = dict[Value, Array]


class Chain:
    def __init__(self, trial: Trial) -> None:
        self.trial, f = trial, trial.source.functions[0]
        arguments = [*f.tree.args.args, *[f.tree.args.vararg] * len(trial.inputs)]
        self.arguments = [Place(f, x, None) for x in arguments]
        y, self.arrays, self.turns = self.run({})
        self.forward, self.in_forward = dict(self.arrays), set(self.turns)
        self.claimed = trial.claimed(y)
        self.backward = _some([b for b in self.arrays if b not in self.forward and _is_new(b)])

        above, below = self.run({}, STEP)[1], self.run({}, -STEP)[1]
        ways = {s: np.nan_to_num(above[s] - below[s]) / (2 * STEP) for s in _some([*self.forward])}
        self.tangents = {s: way for s, way in ways.items() if way.any()}
        self.flow = cache(lambda s: self._slope(s, self.tangents[s]))  # the slope's share through s
        ways = {s: trial.like(self.arrays[s]) for s in self.tangents}
        slopes = {s: self._slope(s, way) for s, way in ways.items()}
        self.live = [s for s in slopes if trial.shows(slopes[s])]  # these reach the output

        self.holds, self.used_as = dict[Value, list[Value]](), dict[Value, list[Value]]()
        self.feeds: dict[Value, set[Value]] = {}  # the values that are computed from each
        for b in self.backward:
            x = self.arrays[b]
            alike = [s for s in self.live if self.arrays[s].shape == x.shape]
            self.holds[b] = [s for s in alike if trial.close(np.vdot(x, ways[s]), slopes[s])]
            self.used_as[b], self.feeds[b] = self._uses(b, alike)

    def _uses(self, b: Value, among: list[Value]) -> tuple[list[Value], set[Value]]:
        """Add a random w to b. Gives those whose gradient b is used as, and all that change."""
        trial, w = self.trial, self.trial.like(self.arrays[b])
        y, changed, _ = self.run({b: self.arrays[b] + w})
        gain = trial.claimed(y) - self.claimed
        among = among if trial.shows(gain) else []
        uses = [s for s in among if trial.close(np.vdot(w, self.tangents[s]), gain)]
        return uses, {c for c in self.backward if differ(changed.get(c, w), self.arrays[c])}

    def run(self, changes: Values, step: float = 0) -> tuple[Tensor, Values, Counter[Place]]:
        """The output with some values changed, and all the values. A backward will add its own."""
        arrays, turns, source = Values(), Counter[Place](), self.trial.source

        def watch(place: Place, x: Any) -> Any:
            value = Value(place, turns[place])
            turns[place] += 1
            if isinstance(x, np.ndarray | np.floating) and x.dtype.kind == "f":
                if value in changes:
                    x = np.asarray(x) if place.is_write else np.array(x)
                    x[...] = changes[value]
                arrays[value] = np.array(x)
            elif isinstance(x, int | np.integer | tuple | list):
                source.counts.add(place)
            return x

        copy = source.copy({}, lambda i, x: watch(source.places[i], x))
        y = self.trial.run(lambda *xs, **kw: copy(*map(watch, self.arguments, xs), **kw), step)
        return y, arrays, turns

    def _slope(self, s: Value, way: Array) -> float:
        return self.trial.slope_of(lambda step: self.run({s: self.arrays[s] + step * way})[0])

    def broken(self) -> tuple[Value, Value] | None:
        """The value b at which the chain breaks, and the s whose gradient it should be.

        We prefer one that explains the whole error, or is in a loop, where a fault repeats. An
        array that is written into comes last, since what is written says more.
        """
        found, last_use = [], {s: b for b in self.backward for s in self.used_as[b]}
        for i, b in enumerate(self.backward):
            uses, place = self.used_as[b], b.place
            if not uses or not self.arrays[b].any() or place in self.in_forward:
                continue
            # Gradients add up, so only the last value that is used for s has to hold all of it.
            is_total = last_use[uses[0]] == b
            in_sum = _is_sum(place.parent) or (_is_sum(place.node) and not is_total)
            wanted = uses[:1] if is_total else uses
            if mending := [s for s in uses if self._would_mend(b, s)]:
                found.append((2 * (place.is_write or self._is_renamed(b)), i, b, mending[0]))
            elif not in_sum and not set(wanted) & set(self.holds[b]):
                rank = 2 if place.is_write else self.turns[place] == 1
                found.append((rank, self._first_wrong(b, wanted), b, uses[0]))
        # Among so many pairs, one may have agreed by chance, so each gets a second w.
        ranked = (
            (b, s) for *_, b, s in sorted(found, key=lambda x: x[:2]) if self._uses(b, [s])[0]
        )
        return next((pair for pair in ranked if self._verdict(*pair) == "wrong"), None)

    def _is_renamed(self, b: Value) -> bool:
        """If b is a true gradient and `c = b` follows, that line is the one that lacks a step."""
        later = (c for c in self.feeds[b] - {b} if isinstance(c.place.parent, ast.Assign))
        return any(self.holds[c] == self.holds[b] != [] for c in later)

    def _would_mend(self, b: Value, s: Value) -> bool:
        """Whether the whole backward would be right with the true gradient of s in place of b."""
        gain = self.flow(s) - np.vdot(self.arrays[b], self.tangents[s])
        return self.trial.close(self.claimed + gain, self.trial.slope)

    def _first_wrong(self, b: Value, wanted: list[Value]) -> int:
        """When b's place first holds no gradient, or a wrong one. A mere copy is wrong at once."""
        places = {s.place for s in wanted}
        in_step = self.turns[wanted[0].place] == self.turns[b.place]  # unlike a helper, used twice
        for c in (c for c in self.backward if c.place is b.place):
            held = [s for s in self.holds[c] if s.place in places or not in_step]
            if c == b or not held or isinstance(b.place.node, ast.Name):
                break
        return self.backward.index(c)

    def last_right(self, broken: Value) -> tuple[Value, Value] | None:
        """The last true gradient that `broken` is computed from, and whose gradient it is."""
        earlier = (b for b in reversed(self.backward) if b.place.line != broken.place.line)
        pairs = ((b, s) for b in earlier if broken in self.feeds[b] for s in self.holds[b])
        return next((pair for pair in pairs if self._verdict(*pair) == "confirmed"), None)

    def last_line(self) -> tuple[Any, ...]:
        """Where the backward returns, or nothing if it has no source."""
        *_, last = self.turns
        return () if last in self.in_forward else last.line

    def _verdict(self, b: Value, s: Value) -> str:
        """Whether b is the gradient of s, by gradcheck's careful test, along a new direction."""
        leaf, trial = Tensor(self.arrays[s].copy()), self.trial
        trace = Trace(Subject(lambda: self.run({s: leaf.data})[0], {leaf: ""}), trial.rng)
        line = Line(trace, leaf, trial.like(leaf.data), trial.upstream.ravel(), self.arrays[b])
        return judge(line).verdict

    def missing(self) -> tuple[Place, ...]:
        """One or two places of the forward. If they were constants, the backward would be right."""
        trial, lack = self.trial, self.trial.slope - self.claimed

        def through(*places: Place) -> float:
            held = {s: x for s, x in self.forward.items() if s.place in places}
            return trial.slope - trial.slope_of(lambda step: self.run(held, step)[0])

        each = {p: through(p) for p in dict.fromkeys(s.place for s in self.live) if p.parent}
        sets = [*combinations(each, 1), *combinations(each, 2)]
        likely = (places for places in sets if trial.close(sum(each[p] for p in places), lack))
        return next((places for places in likely if trial.close(through(*places), lack)), ())

    def suspects(self, broken: Value | None) -> list[Place]:
        """The places that are worth editing, the likeliest first."""
        right, places = {b for b in self.backward if self.holds[b]}, self.trial.source.places
        cleared = {b.place for b in self.backward if self.feeds[b] & right}
        values = [b for b in self.backward if b.place not in cleared or b.place.is_write]
        if broken:
            values = [broken, *(b for b in reversed(values) if broken in self.feeds[b])]
        lines = [b.place.line for b in (values if broken else values + self.backward)]
        # Then calls of helpers, lines that compute no array, and the forward's that only save one.
        lines += [p.line for p in places if isinstance(getattr(p.node, "func", None), ast.Name)]
        spare = {s.place.line for s in self.tangents} - {s.place.line for s in self.live}
        seen = {b.place.line for b in self.backward} | {p.line for p in self.in_forward}
        lines += [p.line for p in places[::-1] if p.line in spare or p.line not in seen]
        places = [p for p in places if p.line in spare or p not in self.in_forward]
        return [p for line in dict.fromkeys(lines) for p in places if p.line == line]


def _is_new(value: Value) -> bool:
    """Reading a variable makes no new value, unless it gets a new name or joins a sum."""
    node, parent = value.place.node, value.place.parent
    is_read = isinstance(node, ast.Name) and not value.place.is_write
    return not is_read or isinstance(parent, ast.Assign | ast.AugAssign) or _is_sum(parent)


def _is_sum(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)


def _some(values: list[Value]) -> list[Value]:
    """Of a long loop, the first three turns and the last three."""
    first, last = {v.place: v.turn for v in reversed(values)}, {v.place: v.turn for v in values}
    return [v for v in values if min(v.turn - first[v.place], last[v.place] - v.turn) < 3]
