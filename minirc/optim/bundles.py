"""Updating many parameters at once, for a GPU inside `minirc.fast()`.

There each call takes about as long whatever the array's size. So parameters that are updated alike
are joined into one *bundle*, and the optimizer's own rule runs once on that. This is right only for
a rule that treats each entry alone, or each of Muon's matrices alone. The first step in a block
tries both ways, and if they differ, the parameters are updated one by one.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from minirc.autograd import Array, Tensor, array_module
from minirc.autograd.support import random
from minirc.autograd.support.device import agree, constant, device_of

Update = tuple[Tensor, Array, dict[str, Any], dict[str, Any]]  # parameter, gradient, state, group
Shape = tuple[int, ...]

ALIGNED = 128  # entries, 256 bytes or more. cuBLAS may round differently at other addresses
MOST_PADDED = 2**22  # entries in a stack of Muon's matrices that are padded to one shape


def together(optimizer: Any, updates: list[Update], verdicts: dict[Any, Any]) -> Iterator[Update]:
    """One group's updates as a few bundles. When the caller has moved one, its members follow."""
    for members in _alike(updates, optimizer.parts):
        key = tuple(id(theta) for theta, *_ in members)
        if key not in verdicts:
            verdicts[key] = members[0][0].device == "cuda" and _gives_the_same(optimizer, members)
        if not verdicts[key]:
            yield from members
            continue
        with Bundle(members, optimizer.parts).as_update() as update:
            yield update


class Bundle:
    """Parameters end to end in one row or, if they are Muon's, their matrices side by side."""

    def __init__(self, members: Sequence[Update], parts: dict[Tensor, int]) -> None:
        self.members, self.parts = members, parts
        thetas, grads, states, groups = zip(*members, strict=True)
        self.shapes = [theta.shape for theta in thetas]
        self.places: Array | None = None
        self.count = sum(parts.get(theta, 0) for theta in thetas)
        if self.count:
            layout = tuple((theta.shape, parts[theta]) for theta in thetas)
            self.places, self.back = _side_by_side(array_module(grads[0]), layout)
        state = {
            name: self.joined([each[name] for each in states]) if device_of(x) == "cuda" else x
            for name, x in states[0].items()
        }
        theta = Tensor(self.joined([theta.data for theta in thetas]))
        self.update: Update = theta, self.joined(grads), state, groups[0]

    def joined(self, arrays: Sequence[Array]) -> Array:
        if self.places is None:
            return joined(arrays)
        return joined([*arrays, np.zeros_like(arrays[0].ravel()[:1])]).take(self.places)

    def parted(self, joined: Array) -> list[Array]:
        return parted(joined if self.places is None else joined.take(self.back), self.shapes)

    @contextmanager
    def as_matrices(self) -> Iterator[None]:
        if self.count:
            self.parts[self.update[0]] = self.count
        try:
            yield
        finally:
            self.parts.pop(self.update[0], None)

    @contextmanager
    def as_update(self) -> Iterator[Update]:
        with self.as_matrices():
            yield self.update
        theta, _, state, _ = self.update
        for (parameter, *_), values in zip(self.members, self.parted(theta.data), strict=True):
            parameter.data = values
        for name, x in state.items():
            shares = self.parted(x) if device_of(x) == "cuda" else [x] * len(self.members)
            for (_, _, own, _), share in zip(self.members, shares, strict=True):
                own[name] = share


def joined(arrays: Sequence[Array]) -> Array:
    """The arrays in one row. Zeros in between make each start as aligned as a new array would."""
    rows: list[Array] = []
    zeros = constant(np.zeros(ALIGNED, arrays[0].dtype), arrays[0])
    for x in arrays:
        rows += [x.ravel(), zeros[: -x.size % ALIGNED]] if x.size % ALIGNED else [x.ravel()]
    return np.concatenate(rows)


def parted(row: Array, shapes: Sequence[Shape]) -> list[Array]:
    """The inverse of `joined`: views of `row` with these shapes."""
    starts = zip(_starts(shapes), shapes, strict=False)
    return [row[start : start + math.prod(shape)].reshape(shape) for start, shape in starts]


def _starts(shapes: Sequence[Shape]) -> list[int]:
    return [0, *accumulate(size + -size % ALIGNED for size in map(math.prod, shapes))]


def _alike(updates: list[Update], parts: dict[Tensor, int]) -> list[list[Update]]:
    """Members of a bundle share their dtype, and any count of steps in their state."""
    sides = {w: sorted([len(w), w.shape[1] // count]) for w, count in parts.items()}
    padded = sum(parts.values()) * math.prod(map(max, zip(*sides.values(), strict=True)))
    found = defaultdict(list)
    for update in updates:
        theta, _, state, _ = update
        counts = [
            (name, device_of(x) == "cuda" or np.ravel(x).tobytes()) for name, x in state.items()
        ]
        shape = theta in parts and (padded <= MOST_PADDED or tuple(sides[theta]))
        found[theta.dtype, theta.device, shape, *sorted(counts)].append(update)
    return list(found.values())


def _gives_the_same(optimizer: Any, members: list[Update]) -> bool:
    """Two steps on a copy of the state, since a rule may show its nature only in the second."""

    def two_steps(theta: Tensor, grad: Array, state: dict[str, Any], group: Any) -> Array:
        state = copy.deepcopy(state)
        with random.preserved():
            first, second = (optimizer.uphill(theta, grad, state, group) for _ in range(2))
        return first + second

    expected = [two_steps(*update) for update in members]
    try:
        bundle = Bundle(members, optimizer.parts)
        with bundle.as_matrices():
            found = bundle.parted(two_steps(*bundle.update))
        return all(agree(a, b, 1e-2, 0) for a, b in zip(found, expected, strict=True))
    except Exception:  # a rule of your own may need its parameter's shape, or its identity
        return False


@lru_cache(maxsize=16)
def _side_by_side(xp: Any, layout: tuple[tuple[Shape, int], ...]) -> tuple[Array, Array]:
    """Where each entry of the bundle comes from, in the parameters' row, and where it goes back to.

    Each matrix lies on its long side, and is padded with the 0 at the row's end. Neither changes
    what `orthogonalised` makes of it.
    """
    shapes = [shape for shape, _ in layout]
    size = _starts(shapes)[-1]
    numbered = zip(parted(np.arange(size, dtype=np.int32), shapes), layout, strict=True)
    matrices = [m for whole, (_, count) in numbered for m in np.split(whole, count, axis=1)]
    matrices = [m.T if m.shape[0] > m.shape[1] else m for m in matrices]
    rows, columns = np.max([m.shape for m in matrices], axis=0)
    places = np.full((rows, len(matrices), columns), size, np.int32)
    for i, m in enumerate(matrices):
        places[: m.shape[0], i, : m.shape[1]] = m
    back = np.zeros(size + 1, np.int32)
    back[places.ravel()] = np.arange(places.size, dtype=np.int32)
    return xp.asarray(places.reshape(rows, -1)), xp.asarray(back[:size])
