"""The walkthrough's numbers: one sentence through three kinds of attention, and back.

steps.py puts them into words. N: words, D: features, H: heads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import minirc
from minirc import Array, InputError, Tensor, nn
from minirc.nn.multi_head import merge_heads, split_heads

SENTENCE = "Let's explore and discover the world"
MAX_WORDS, MAX_DIM, MAX_HEADS = 64, 512, 32
NUDGE = 1e-4

Attention = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Stage:
    """What one pass computes, or the gradients there. Scores and weights are (H, N, N)."""

    x: Array
    queries: Array
    keys: Array
    values: Array
    scores: Array
    weights: Array
    output: Array

    def named(self, prefix: str = "") -> dict[str, Array]:
        """The first head's matrices, by their letters in the equations."""
        arrays = self.queries, self.keys, self.values, self.scores[0], self.weights[0], self.output
        return {prefix + letter: array for letter, array in zip("QKVSAO", arrays, strict=True)}


@dataclass(frozen=True)
class Walkthrough:
    """All three stages share W_Q, W_K and W_V. The backward pass goes through the second."""

    words: list[str]
    seed: int
    w_q: Array
    w_k: Array
    w_v: Array
    basic: Stage
    scaled: Stage
    multi_head: Stage
    focus: int  # the word whose output the loss looks at
    loss: float
    gradients: Stage
    nudged_losses: tuple[float, float]  # with queries[focus, 0] up by NUDGE, and down

    def as_json(self) -> dict[str, Any]:
        def lists(**arrays: Array) -> dict[str, Any]:
            return {name: array.tolist() for name, array in arrays.items()}

        named = {"basic": self.basic, "scaled": self.scaled, "multi-head": self.multi_head}
        stages = [
            {"name": name, **lists(w_q=self.w_q, w_k=self.w_k, w_v=self.w_v, **vars(stage))}
            for name, stage in named.items()
        ]
        stages[1].update(loss_word=self.focus, loss=self.loss)
        stages[1].update(gradients=lists(**vars(self.gradients)))
        return {"words": self.words, "stages": stages}


def walk(sentence: str = SENTENCE, dim: int = 16, heads: int = 4, seed: int = 0) -> Walkthrough:
    """Run the sentence through new, random layers, in float64."""
    words = sentence.split()
    _check(words, dim, heads)
    minirc.seed(seed)
    layers = [nn.Linear(dim, dim, bias=False).astype(np.float64) for _ in "QKV"]
    vocabulary = list(dict.fromkeys(words))  # a word that comes twice has one vector
    embedding = nn.Embedding(len(vocabulary), dim).astype(np.float64)

    def run(x: Tensor, attention: Attention, heads: int, nudge: Array | float = 0) -> list[Tensor]:
        """The Tensors of one pass, in the order of Stage's fields, with a batch axis of 1."""
        queries, keys, values = (layer(x) for layer in layers)  # (1, N, D) each
        split = [split_heads(part, heads) for part in (queries + nudge, keys, values)]
        attended, weights = attention(*split)
        assert weights.node is not None
        [scores] = weights.node.inputs  # the graph remembers what went into the softmax
        return [x, queries, keys, values, scores, weights, merge_heads(attended)]

    embedded = embedding([[vocabulary.index(word) for word in words]])  # (1, N, D)
    placed = nn.SinusoidalPositions(dim)(embedded)  # (1, N, D)
    basic = run(embedded, nn.dot_product_attention, 1)
    scaled = run(placed, nn.scaled_dot_product_attention, 1)
    multi_head = run(placed, nn.scaled_dot_product_attention, heads)

    focus = min(1, len(words) - 1)

    def loss_of(tensors: list[Tensor]) -> Tensor:
        return (tensors[-1][0, focus] ** 2).sum() / 2

    loss = loss_of([tensor.retain_grad() for tensor in scaled])
    loss.backward()
    nudge = np.zeros(placed.shape)
    nudge[0, focus, 0] = NUDGE
    up, down = (run(placed, nn.scaled_dot_product_attention, 1, by) for by in (nudge, -nudge))

    w_q, w_k, w_v = (layer.weight.data for layer in layers)
    first, second, third = (Stage(*(t.data[0] for t in s)) for s in (basic, scaled, multi_head))
    gradients = Stage(*(np.asarray(tensor.grad)[0] for tensor in scaled))
    nudged = loss_of(up).item(), loss_of(down).item()
    return Walkthrough(
        words, seed, w_q, w_k, w_v, first, second, third, focus, loss.item(), gradients, nudged
    )


def _check(words: list[str], dim: int, heads: int) -> None:
    if not words:
        raise InputError("--sentence is blank; give it at least one word")
    if len(words) > MAX_WORDS:
        raise InputError(
            f"--sentence has {len(words):,} words and the limit is {MAX_WORDS}, since every pair "
            "of words is printed; shorten it"
        )
    for flag, value, limit in (("--dim", dim, MAX_DIM), ("--heads", heads, MAX_HEADS)):
        if not 1 <= value <= limit:
            raise InputError(f"{flag} is {value:,}; choose a number from 1 to {limit}")
    if dim % heads:
        choices = ", ".join(str(h) for h in range(1, MAX_HEADS + 1) if dim % h == 0)
        raise InputError(
            f"--heads {heads} does not divide --dim {dim}, and each head needs an equal share of "
            f"the features; with --dim {dim}, --heads can be {choices}"
        )
