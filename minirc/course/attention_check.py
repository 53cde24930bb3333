"""What every attention layer should do, tried on the smallest inputs first.

B: batch, N: queries, M: keys, D: features.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from minirc.course import crashes
from minirc.course.attention_causes import cause_in_weights
from minirc.course.attention_probe import Probe, Sample, evaluating
from minirc.course.crashes import Cause
from minirc.nn import Module

TOLERANCE = 1e-6
SIZES = [(1, 2), (1, 3), (2, 2), (2, 3), (3, 5)]  # (B, M)
RUNS, FINITE = "the layer runs", "a fully masked row stays finite"
OTHER_WEIGHTS = " If that is by design, give the layer `weights_sum_to_one = False`."
NOTHING_TO_SEE = Cause(
    "0/0 in a row with no key", "minirc.softmax(scores, mask=...) gives such a row weights of 0."
)


@dataclass(frozen=True)
class Failure:
    rule: str
    problem: str
    sample: Sample  # has .x, .memory and .mask

    def __str__(self) -> str:
        heading = "The layer does not run." if self.rule == RUNS else f"Broken: {self.rule}."
        return f"{heading}\n{self.problem}\n{self.sample}".replace("\n", "\n  ")


class AttentionError(AssertionError):
    """The layer breaks the rules in `failures`, each of which has an input that shows it."""

    def __init__(self, failures: list[Failure], cause: Cause | None = None) -> None:
        super().__init__(failures, cause)
        self.failures, self.cause = failures, cause

    def __str__(self) -> str:
        told = self.cause is None or self.failures[0].rule == RUNS  # a crash has it by its line
        return "\n".join(map(str, self.failures if told else [*self.failures, self.cause]))


def check_attention(
    layer: Callable[..., Any], features: int, *, causal: bool = False, cross: bool = False
) -> list[str]:
    """Check that `layer(x, mask)`, or with `cross` `layer(x, memory, mask)`, is valid attention.

    `x` and `memory` are (batch, length, features). The mask is (batch, keys), False at padding.
    The layer returns its output, or (output, weights). Returns the rules that were checked.
    """
    rules: dict[str, Callable[[Probe, Sample], str | None]] = {
        "rows of weights sum to 1": _rows_sum_to_one,
        "padding changes no output": _padding_changes_nothing,
        "padding gets no gradient": _padding_gets_no_gradient,
        "batch items are independent": _items_are_independent,
        FINITE: _masked_row_is_finite,
    }
    if causal:
        rules["no word sees ahead"] = _does_not_see_ahead
    samples, failures = _samples(features, cross), []
    with evaluating(layer) as probe:
        for sample in samples:
            _try_out(probe, sample)
        if probe(samples[0]).weights is None or not getattr(layer, "weights_sum_to_one", True):
            del rules["rows of weights sum to 1"]
        for rule, test in rules.items():
            for sample in samples:
                if problem := test(probe, sample):
                    failures.append(Failure(rule, problem, sample))
                    break
        if failures:
            cause = _cause(probe, samples, causal)
            if cause is None and FINITE in (failure.rule for failure in failures):
                cause = NOTHING_TO_SEE
            raise AttentionError(failures, cause)
    return list(rules)


def _try_out(probe: Probe, sample: Sample) -> None:
    try:
        probe(sample)
    except NotImplementedError:
        raise
    except Exception as error:
        lines, cause = crashes.explained(error)
        problem = "\n".join([crashes.described(error), *lines])
        raise AttentionError([Failure(RUNS, problem, sample)], cause) from None


def _cause(probe: Probe, samples: list[Sample], causal: bool) -> Cause | None:
    """What the weights give away, on the largest input that has some padding."""
    sample = samples[-2]
    if (weights := probe(sample).weights) is None:
        return None
    weights = weights.reshape(len(weights), -1, *weights.shape[-2:])[:, 0]  # the first head
    visible = np.broadcast_to(sample.mask[:, None, :], weights.shape)
    if causal:
        visible = visible & np.tril(np.ones(weights.shape[-2:], bool))
    cause = cause_in_weights(weights, visible)
    return None if cause and cause.name == "too much is masked" else cause  # a window may do so


def _samples(features: int, cross: bool) -> list[Sample]:
    """For each size: no padding, then some, then a last item that is all padding."""
    rng, samples = np.random.default_rng(0), []
    for (batch, length), kept in product(SIZES, (1, 0.5, 0)):
        keys = rng.integers(-9, 10, (batch, length, features)) / 10
        queries = rng.integers(-9, 10, (batch, length + 1, features)) / 10
        mask = np.ones((batch, length), bool)
        mask[-1, round(kept * length) :] = False
        samples.append(Sample(queries, keys, mask) if cross else Sample(keys, None, mask))
    return samples


def _rows_sum_to_one(probe: Probe, sample: Sample) -> str | None:
    weights = probe(sample).weights  # (B, ..., N, M)
    assert weights is not None
    for index in np.ndindex(weights.shape[:-1]):
        item, row = index[0], weights[index]
        total = row[sample.mask[item]].sum()
        if sample.real[item, index[-1]] and not (abs(total - 1) < TOLERANCE and row.min() >= 0):
            return (
                f"weights{list(index)} is {row.round(4).tolist()}. Over the keys that the mask "
                f"keeps it sums to {total:.4g}; it should sum to 1, with no weight below 0."
                + (OTHER_WEIGHTS if isinstance(probe.layer, Module) else "")
            )
    return None


def _padding_changes_nothing(probe: Probe, sample: Sample) -> str | None:
    if sample.mask.all() or not sample.mask[-1].any():
        return None
    for garbage in (1.0, 30.0, -30.0):
        other = sample.with_keys(np.where(sample.mask[:, :, None], sample.keys, garbage))
        if change := _change(probe, sample, other, sample.real):
            return f"With the padding set to {garbage:g}, {change}."
    if len(sample.mask) == 1:
        length = sample.mask.sum()
        bare = replace(sample.with_keys(sample.keys[:, :length]), mask=sample.mask[:, :length])
        if change := _change(probe, sample, bare, bare.real):
            return f"With the padding cut off, {change}."
    return None


def _padding_gets_no_gradient(probe: Probe, sample: Sample) -> str | None:
    if not sample.mask[-1].any():
        return None
    grad = probe(sample).grad  # (B, M, D)
    for index in np.argwhere(~sample.mask[:, :, None] & ~(abs(grad) < TOLERANCE**2)).tolist():
        return (
            f"A loss on the real words' outputs gives {sample.keys_name}{index}, which is padding, "
            f"a gradient of {grad[tuple(index)]:.4g}."
        )
    return None


def _items_are_independent(probe: Probe, sample: Sample) -> str | None:
    for item in np.flatnonzero(sample.mask.any(axis=1)).tolist():
        together = probe(sample).output[item]
        alone = probe(sample.item(item)).output[0]
        for i in np.flatnonzero(sample.real[item]):
            if _differ(together[i], alone[i]):
                return (
                    f"output[{item}, {i}] is {_show(together[i])} in this batch, "
                    f"but {_show(alone[i])} when item {item} is alone."
                )
    return None


def _masked_row_is_finite(probe: Probe, sample: Sample) -> str | None:
    if sample.mask[-1].any():
        return None
    result = probe(sample, everywhere=True)
    parts = {"output": result.output, "weights": result.weights, "gradient": result.grad}
    for name, array in parts.items():
        if array is not None and not np.isfinite(array).all():
            return f"Item {len(sample.mask) - 1} is all padding, and NaN or inf is in the {name}."
    return None


def _does_not_see_ahead(probe: Probe, sample: Sample) -> str | None:
    for word in range(1, sample.keys.shape[1]) if sample.mask.all() else ():
        keys = sample.keys.copy()
        keys[:, word, 0] += 1
        earlier = sample.real & (np.arange(sample.x.shape[1]) < word)
        if change := _change(probe, sample, sample.with_keys(keys), earlier):
            return f"With 1 added to {sample.keys_name}[:, {word}, 0], {change}."
    return None


def _change(probe: Probe, sample: Sample, other: Sample, places: Any) -> str | None:
    """The first of the (B, N) `places` at which the two inputs give different outputs."""
    before, after = probe(sample).output, probe(other).output
    for item, i in np.argwhere(places):
        if _differ(old := before[item, i], new := after[item, i]):
            return f"output[{item}, {i}] goes from {_show(old)} to {_show(new)}"
    return None


def _differ(a: Any, b: Any) -> bool:
    return not np.allclose(a, b, TOLERANCE, TOLERANCE)


def _show(vector: Any) -> str:
    return np.array2string(vector, precision=6, separator=", ", threshold=4, edgeitems=2)
