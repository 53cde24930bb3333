"""Small models for the lab, and the numbers that its replies hold."""

import base64
import re
import zlib

import numpy as np

from minirc import nn
from minirc.lab.bench import Bench
from minirc.lm import LanguageModel
from minirc.pages.view import FINE
from tests.support.readers import tiny_reader

PASSAGE, QUESTION = (
    "Owls hunt at night, and sleep by day in old trees at night.",
    "When do owls hunt?",
)
PROMPT = "a cab bac"


def tiny_lm(**options):
    return LanguageModel(nn.GPT(5, 8, 2, 2, context=16, tied=False, **options), "\nabc ")


def reader_with_every_kind_of_map():
    """With heads and without, with one row, and with a layer that runs twice."""
    return tiny_reader(
        "bidaf", encoding="transformer", modeling="none", attention="bidaf+self", output="pointer"
    )


def on_bench(model, source=None):
    """A bench with this model alone, and a request for it that has no edit."""
    texts = {"passage": PASSAGE, "question": QUESTION, "prompt": PROMPT}
    return Bench([(source, model)]), {"model": model.name, **texts}


def unpacked(text, height, width):
    raw, kind = zlib.decompress(base64.b64decode(text)), "<i2" if height * width <= FINE else "i1"
    steps, counts = np.frombuffer(raw[: 4 * height], "<f4"), np.frombuffer(raw[4 * height :], kind)
    return counts.reshape(height, width) * steps[:, None]


def weights_of(reply):
    """By the map's id."""
    maps = reply["view"]["maps"]
    sizes = [[len(range(*m[axis] or [1])) for axis in ("rows", "columns")] for m in maps]
    return {m["id"]: unpacked(m["weights"], *size) for m, size in zip(maps, sizes, strict=True)}


def table_of(reply):
    """The probability before, that after and the change, for each outcome."""
    return np.array(re.findall(r"<td[^>]*>(.*?)</td>", reply["result"]), float).reshape(-1, 3)


def cut(view, name, row, column):
    words = ["" if place is None else view["words"][place] for place in (row, column)]
    return {"kind": "cut", "map": name, "row": row, "column": column, "words": words}
