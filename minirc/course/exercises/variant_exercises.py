"""Three personal exercises on a student's variant of attention: write it, derive it, predict it."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from minirc.autograd import Array
from minirc.course.exercises.cases import (
    Answer,
    Behaviour,
    Case,
    Exercise,
    Mistake,
    Part,
    call,
    lengths,
    mistake,
    part,
)
from minirc.course.exercises.permissions import stating
from minirc.course.exercises.personal import Dice, plain, quotable
from minirc.course.exercises.steps import FollowingCase
from minirc.course.exercises.variants import GROUPINGS, Variant, drawn, second

NAMES = ("predict_variant", "write_variant", "derive_variant")

PREDICT = '''"""Predict the map: {which} variant of attention.

Work out the missing rows of one head's weights with paper and a calculator, to two decimals.

{v}

Made for student: {student}
"""

# Here H = 4, G = 2 and D = 2. The map is that of head h = {h}, whose slope is m = {m}.
#
#   position     query    key in head 0    key in head 1
{table}

WEIGHTS = [  # a row for each query i, with a number for each key j
    {rows[0]},
    {rows[1]},
    None,  # your numbers here
    None,
    None,
]
'''
WRITE = '''"""Write the layer: your own variant of attention.

Each function earns its own points. Work on whole Tensors, with no loop over the positions, and let
the gradients flow. Rules about positions and heads need only NumPy. B: batch, N and M: positions.

{v}

Made for student: {student}
"""

import numpy as np

import minirc


def shared(keys, heads):
    """From keys or values (B, G, M, D), those that each of H = `heads` reads: (B, H, M, D)."""
    raise NotImplementedError  # your code here


def scores(queries, keys):
    """From queries (B, H, N, D) and keys (B, H, M, D) to (B, H, N, M), without the bias."""
    raise NotImplementedError  # your code here


def bias(slopes, length):
    """From the Tensor of slopes (H,) to (H, N, N), for N = `length`."""
    raise NotImplementedError  # your code here


def weights(logits, mask):
    """The softmax of logits (B, H, N, N) over the keys that i may see and the mask (B, N) keeps."""
    raise NotImplementedError  # your code here


def attention(queries, keys, values, slopes, mask):
    """The whole layer, for you to try out."""
    _, heads, length, _ = queries.shape
    logits = scores(queries, shared(keys, heads)) + bias(slopes, length)
    return weights(logits, mask) @ shared(values, heads)
'''
# The right values, entry by entry. With no gradients here, those are left to gradcheck.
WRITE_VALUES = """
import numpy as np
from minirc import primitive

def each(shape, entry):
    return np.reshape([entry(*index) for index in np.ndindex(shape)], shape)

def result(y, x):
    def backward(grad): raise NotImplementedError
    return primitive(lambda x: (y, backward))(x)

def shared(keys, heads):
    H, G = heads, keys.shape[1]
    return result(np.stack([keys.data[:, ({v.grouping.code})] for h in range(H)], 1), keys)

def scores(queries, keys):
    def entry(b, h, i, j):
        q, k, D = queries.data[b, h, i], keys.data[b, h, j], keys.shape[-1]
        return {v.score.code}
    return result(each((*queries.shape[:3], keys.shape[2]), entry), queries)

def bias(slopes, length):
    def entry(h, i, j):
        m = slopes.data[h]
        return ({v.bias.code})
    return result(each((len(slopes), length, length), entry), slopes)

def weights(logits, mask):
    e = np.exp(logits.data) * each(logits.shape, lambda b, h, i, j: ({v.mask.code}) and mask[b, j])
    return result(e / np.maximum(e.sum(-1, keepdims=True), 1e-300), logits)
"""
DERIVE = '''"""Derive the backward: your own variant of attention.

The layer is mix(weights(scores(queries, keys), slopes), values). Each gradient has the shape of its
argument and earns its own points; return None for one that you have not got yet. Loops are fine.

{v}

Made for student: {student}
"""

import numpy as np

from minirc import primitive


@primitive
def scores(queries, keys):
    """From queries (H, N, D) and keys (G, M, D) to (H, N, M)."""
    (H, N, D), (G, M, _) = queries.shape, keys.shape
    s = np.zeros((H, N, M))
    for h, i, j in np.ndindex(H, N, M):
        q, k = queries[h, i], keys[{v.grouping.code}, j]
        s[h, i, j] = {v.score.code}

    def backward(grad):
        raise NotImplementedError  # your code here

    return s, backward


@primitive
def weights(s, slopes):
    """From scores (H, N, N) and slopes (H,) to weights (H, N, N)."""
    e = np.zeros(s.shape)
    for h, i, j in np.ndindex(s.shape):
        m = slopes[h]
        if {v.mask.code}:
            bias = {v.bias.code}
            e[h, i, j] = np.exp(s[h, i, j] + bias)
    a = e / e.sum(axis=-1, keepdims=True)

    def backward(grad):
        raise NotImplementedError  # your code here

    return a, backward


@primitive
def mix(a, values):
    """From weights (H, N, M) and values (G, M, E) to (H, N, E)."""
    H, G = len(a), len(values)
    y = np.stack([a[h] @ values[{v.grouping.code}] for h in range(H)])

    def backward(grad):
        raise NotImplementedError  # your code here

    return y, backward
'''


@lru_cache(maxsize=100)
def generated(name: str, key: str, student: str, edition: int) -> Exercise:
    v, dice, shown = drawn(key, student), Dice(name, key, plain(student)), quotable(student)
    if name == "write_variant":
        return _write(v, dice, shown)
    if name == "derive_variant":
        return _derive(v, dice, shown, edition)
    if edition == 1:
        return _predict(v, dice, shown, "your own")
    earlier = None if key else generated(name, key, student, 1)
    return replace(_predict(second(key, student), dice, shown, "a second"), earlier=earlier)


def _write(v: Variant, dice: Dice, student: str) -> Exercise:
    x = dice.numbers
    parts = (
        part("shared", 2, call("shared", x(1, 2, 1, 1), 4), call("shared", x(2, 3, 4, 2), 6)),
        part(
            "scores",
            3,
            call("scores", x(1, 1, 2, 3), x(1, 1, 2, 3)),
            call("scores", x(2, 3, 2, 5), x(2, 3, 4, 5)),
        ),
        part("bias", 2, call("bias", x(2), 4), call("bias", x(3), 6)),
        part(
            "weights",
            3,
            call("weights", x(1, 1, 8, 8), lengths(8)),
            call("weights", x(2, 3, 5, 5), lengths(5, 4)),
        ),
    )
    may_use, values = ("operations",), WRITE_VALUES.format(v=v)
    starter = stating(may_use, WRITE.format(v=v, student=student))
    return Exercise("write_variant", "medium", starter, may_use, parts, values, _mistakes(v))


def _mistakes(v: Variant) -> tuple[Mistake, ...]:
    """Each as an edit of WRITE_VALUES."""
    rule, heads = f"({v.mask.code})", f"({v.grouping.code})]"
    advice = "Work out by hand which key head each of H = 4 reads, for G = 2."
    mistakes = [
        *(("another grouping", advice, heads, f"({other.equation})]") for other in GROUPINGS),
        ("no √D", "D is the last axis of the queries.", "np.sqrt(D)", "1"),
        ("D for √D", "The equation has the root.", "np.sqrt(D)", "D"),
        ("queries and keys swapped", "Rows are queries.", "entry(b, h, i, j)", "entry(b, h, j, i)"),
        ("flipped sign", "Look at the minus in the bias.", "return (", "return -("),
        ("i and j swapped", "i is the row, and j the column.", "entry(h, i, j)", "entry(h, j, i)"),
        ("one slope for all heads", "Head h has slopes[h].", "slopes.data[h]", "slopes.data[0]"),
        ("i and j swapped", "i is the row, and j the column.", "b, h, i, j:", "b, h, j, i:"),
        ("padding is visible", "Join the mask to the pattern with &.", " and mask[b, j]", ""),
        ("mask on the wrong axis", "Padding is among the keys.", "mask[b, j]", "mask[b, i]"),
        ("the pattern is left out", "A query may see only some keys.", f"{rule} and", ""),
        ("off by one", "Compare each < and <= with the rule.", rule, re.sub("< ", "<= ", rule)),
        ("off by one", "Compare each < and <= with the rule.", rule, re.sub("<= ", "< ", rule)),
    ]
    return tuple(mistake(*each) for each in mistakes)


def _derive(v: Variant, dice: Dice, student: str, edition: int) -> Exercise:
    shapes: dict[str, list[list[tuple[int, ...]]]] = {
        "scores": [[(2, 2, 3), (2, 2, 3)], [(6, 2, 2), (3, 3, 2)]],
        "weights": [[(1, 3, 3), (1,)], [(2, 6, 6), (2,)]],
        "mix": [[(2, 2, 2), (2, 2, 2)], [(6, 2, 3), (3, 3, 4)]],
    }

    def gradient(function: str, wrt: str, points: float, cause: str, advice: str) -> Part:
        inputs = ([dice.numbers(*shape) for shape in each] for each in shapes[function])
        cases = [call(function, *xs, wrt=wrt, summed=True, hint=(cause, advice)) for xs in inputs]
        if wrt == "slopes" and edition > 1:
            cases = [FollowingCase(**vars(x), factors=_bias_slopes(v, *x.inputs)) for x in cases]
        return part(f"{function}: the gradient of {wrt}", points, *cases)

    score, share = "wrong derivative of the score", "a shared head"
    parts = (
        gradient("mix", "a", 0.5, share, "Head h meets the values of the head that it reads."),
        gradient("mix", "values", 1, share, "Its values get the sum over the heads that read it."),
        gradient("weights", "s", 1, "softmax", "A score reaches every weight in its row."),
        gradient(
            "weights",
            "slopes",
            2.5,
            "wrong derivative of the bias",
            "Sum (the gradient of s)·(d bias / d m) over i and j.",
        ),
        gradient("scores", "queries", 2.5, score, "Sum grad·(d score / d q) over the keys."),
        gradient(
            "scores",
            "keys",
            2.5,
            score,
            "Sum grad·(d score / d k) over the queries, and over the heads that read this key.",
        ),
    )
    starter = stating((), DERIVE.format(v=v, student=student))
    return Exercise("derive_variant", "hard", starter, (), parts, starter)  # for its forward alone


def _bias_slopes(v: Variant, s: Array, slopes: Array) -> tuple[Array, Array]:
    """d bias / d m by the complex step, (H, N, N): for every key, and for the visible ones."""
    every, visible = np.zeros(s.shape), np.zeros(s.shape)
    bias, mask = (compile(piece.code, "", "eval") for piece in (v.bias, v.mask))
    for h, i, j in np.ndindex(s.shape):
        names = {"np": np, "m": slopes[h] + 1e-20j, "i": i, "j": j}
        every[h, i, j], visible[h, i, j] = eval(bias, names).imag / 1e-20, eval(mask, names)
    return every, every * visible


def _predict(v: Variant, dice: Dice, student: str, which: str) -> Exercise:
    def weights(keys: Array, score: str, bias: str, mask: str) -> Array:
        e, code = np.zeros((5, 5)), compile(f"np.exp({score} + {bias}) * ({mask})", "", "eval")
        for i, j in np.ndindex(5, 5):
            names = {"np": np, "q": queries[i], "k": keys[j], "D": 2, "m": m, "i": i, "j": j}
            e[i, j] = eval(code, names)
        return e / e.sum(axis=1, keepdims=True)

    while True:  # until a row cannot be right without its scores, its bias and the right keys
        h, m = dice.pick(range(4)), dice.pick(range(5, 16)) / 10
        vectors = np.array([dice.pick([-1, 0, 1, 2]) for _ in range(30)]).reshape(3, 5, 2)
        queries, heads = vectors[0], vectors[1:]
        group = eval(v.grouping.code, {"h": h, "H": 4, "G": 2})
        keys, (score, bias, mask) = heads[group], (v.score.code, v.bias.code, v.mask.code)
        right = weights(keys, score, bias, mask)
        mistakes = {
            "the bias is left out": weights(keys, score, "0", mask),
            "the scores are left out": weights(keys, "0", bias, mask),
            "the keys of the other head": weights(heads[1 - group], score, bias, mask),
        }
        if all(abs(wrong - right)[2:].max(axis=1).min() > 0.05 for wrong in mistakes.values()):
            break
    mistakes["the bias has the wrong sign"] = weights(keys, score, f"-({bias})", mask)
    mistakes["no √D"] = weights(keys, score.replace("np.sqrt(D)", "1"), bias, mask)

    def row(i: int) -> Case:
        advice = "Read the equations again, and try them on the two rows that are given."
        wrong = [(cause, advice, Behaviour([rows[i]])) for cause, rows in mistakes.items()]
        return Case("row", "WEIGHTS", (i,), answer=Answer([], False, Behaviour([right[i]]), wrong))

    table = "\n".join(
        "#   {:8}{:>10}{:>17}{:>17}".format(i, *(str(x[i].tolist()) for x in vectors))
        for i in range(5)
    )
    rows = [f"[{', '.join(f'{weight:.2f}' for weight in given)}]" for given in right[:2]]
    starter = PREDICT.format(v=v, which=which, student=student, h=h, m=m, table=table, rows=rows)
    parts = tuple(part(f"row {i}", points, row(i)) for i, points in ((2, 3), (3, 3), (4, 4)))
    return Exercise("predict_variant", "easy", starter, (), parts)
