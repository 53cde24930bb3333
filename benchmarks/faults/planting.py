"""The layers of tuned.txt and held_out.txt, and the faults to plant in them.

A layer starts with `=== name: its call`, and then comes its right code. A comment below a line is a
fault: the text that takes that line's place, or nothing if the line is left out. `#1` is one slip,
such as a sign, an axis or a variable. `#2` is a wrong formula or a missing term. Comments with the
same letter, as in `#2a`, are one fault on several lines.
"""

import linecache
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minirc.autograd import Array

SETS = ("tuned", "held_out")
FAULT = re.compile(r"( *)#([12])([a-z]?) ?(.*)")
Call = tuple[list[Array], dict[str, Any]]


@dataclass(frozen=True)
class Program:
    """A layer's code, with one fault or with none."""

    layer: str
    call: str
    right: tuple[str, ...]
    changes: tuple[tuple[int, str], ...] = ()  # line numbers, and the texts that are planted there
    is_slip: bool = True

    @property
    def name(self) -> str:
        return " | ".join([self.layer, *(f"{n}: {text.strip()}" for n, text in self.changes)])

    @property
    def lines(self) -> list[str]:
        return [dict(self.changes).get(n, line) for n, line in enumerate(self.right, 1)]

    @property
    def planted(self) -> set[int]:
        """The right lines to name. For one that is left out, those on both sides of the gap."""
        return {m for n, text in self.changes for m in ([n] if text.strip() else [n - 1, n + 1])}

    def inputs(self, seed: int, sizes: tuple[int, ...] = ()) -> Call:
        """The seed also draws the sizes, so that some are equal, as in a student's own test."""
        rng = np.random.default_rng(seed)
        drawn = (
            rng.integers(2, 5),
            rng.integers(3, 7),
            rng.choice([4, 6, 8, 16]),
            rng.integers(3, 7),
        )
        names: dict[str, Any] = dict(zip("btdh", map(int, sizes or drawn), strict=True))
        names["x"] = lambda *shape: rng.normal(size=shape)
        names["ids"] = lambda below, *shape: rng.integers(below, size=shape)
        names["call"] = lambda *arrays, **options: (list(arrays), options)
        call: Call = eval(self.call, names | {"np": np})
        return call


def loaded(lines: list[str], file: str = "layer.py", **names: Any) -> Any:
    """The function `layer`, as if from a notebook's cell."""
    text = "\n".join(lines) + "\n"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    exec(compile(text, file, "exec"), scope := {"np": np, **names})
    return scope["layer"]


def programs(which: str) -> Iterator[Program]:
    """Each layer as it should be, and then with each of its faults."""
    text = (Path(__file__).parent / f"{which}.txt").read_text(encoding="utf-8")
    for section in text.split("\n=== ")[1:]:
        heading, *lines = section.rstrip().split("\n")
        right: list[str] = []
        faults: dict[tuple[str, object], list[tuple[int, str]]] = {}
        for i, line in enumerate(lines):
            if match := FAULT.fullmatch(line):
                indent, kind, letter, code = match.groups()
                faults.setdefault((kind, letter or i), []).append((len(right), indent + code))
            else:
                right.append(line)
        layer, call = heading.split(": ")
        yield Program(layer, call, tuple(right))
        for (kind, _), changes in faults.items():
            yield Program(layer, call, tuple(right), tuple(changes), is_slip=kind == "1")
