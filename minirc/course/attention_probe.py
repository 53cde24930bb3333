"""Running somebody's attention layer on a small input, in float64 and leaving no trace."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minirc.autograd import Array, Mask, Tensor
from minirc.autograd.support.device import to_device
from minirc.checker.subject import prepared
from minirc.checker.trace import Trace
from minirc.errors import ShapeError
from minirc.nn import Module


@dataclass(frozen=True, eq=False)
class Sample:
    """One input. Without a memory, `x` attends to itself."""

    x: Array
    memory: Array | None
    mask: Mask

    @property
    def keys_name(self) -> str:
        return "x" if self.memory is None else "memory"

    @property
    def keys(self) -> Array:
        return self.x if self.memory is None else self.memory

    @property
    def real(self) -> Mask:
        """(batch, queries): the outputs that matter. A padded word's own may be anything."""
        if self.memory is None:
            return self.mask
        return np.broadcast_to(self.mask.any(axis=1, keepdims=True), self.x.shape[:2])

    def with_keys(self, keys: Array) -> "Sample":
        return replace(self, x=keys) if self.memory is None else replace(self, memory=keys)

    def item(self, i: int) -> "Sample":
        return Sample(
            self.x[[i]], None if self.memory is None else self.memory[[i]], self.mask[[i]]
        )

    def __str__(self) -> str:
        given = {name: array for name, array in vars(self).items() if array is not None}
        return "\n".join(f"{name} = {array.tolist()}" for name, array in given.items())


@dataclass(frozen=True)
class Result:
    output: Array
    weights: Array | None
    grad: Array  # at the keys, of a random loss on the outputs


@dataclass(frozen=True)
class Probe:
    layer: Callable[..., Any]
    device: str
    results: dict[tuple[Sample, bool], Result] = field(default_factory=dict)

    def __call__(self, sample: Sample, everywhere: bool = False) -> Result:
        """The loss reads the outputs of real words, or with `everywhere` all of them."""
        if (sample, everywhere) not in self.results:  # most rules look at the same samples
            self.results[sample, everywhere] = self._run(sample, everywhere)
        return self.results[sample, everywhere]

    def _run(self, sample: Sample, everywhere: bool) -> Result:
        returned: list[Any] = []

        def run(layer: Callable[..., Any], *xs: Tensor) -> Any:
            mask = sample.mask.copy()
            parameters = inspect.signature(getattr(layer, "forward", layer)).parameters
            is_open = any(p.kind is p.VAR_POSITIONAL for p in parameters.values())
            if "mask" in parameters:
                result = layer(*xs, mask=mask)
            elif is_open or [*parameters, "cache"][len(xs) :][:1] != ["cache"]:
                result = layer(*xs, mask)
            else:  # a GPT's part needs no mask: it is causal, and the padding comes last
                result = layer(*xs)
            returned.extend(result if isinstance(result, tuple | list) else [result])
            return returned[0]

        arrays = [to_device(x, self.device) for x in (sample.x, sample.memory) if x is not None]
        with prepared(run, (self.layer, *arrays), {}) as subject:
            trace = Trace(subject, np.random.default_rng(0))
            output, weights = _fitting(sample, *returned[:2])
            upstream = trace.draw(output.shape)
            if not everywhere:
                upstream[~sample.real] = 0
            *_, grad = trace.gradients(upstream.ravel()).values()
        return Result(output, weights, grad)


def _fitting(sample: Sample, output: Any, weights: Any = None) -> tuple[Array, Array | None]:
    (batch, queries, _), keys = sample.x.shape, sample.keys.shape[1]
    if not isinstance(output, Tensor):
        raise TypeError(f"the output should be a Tensor, not {type(output).__name__}")
    if output.shape[:2] != (batch, queries):
        raise ShapeError(
            f"the output has shape {output.shape}, expected (batch={batch}, length={queries}, ...)"
        )
    if weights is not None:
        weights = to_device(weights.data if isinstance(weights, Tensor) else weights, "cpu")
        if weights.ndim < 3 or (len(weights), *weights.shape[-2:]) != (batch, queries, keys):
            raise ShapeError(
                f"the weights have shape {weights.shape}, "
                f"expected (batch={batch}, ..., queries={queries}, keys={keys})"
            )
    return output.numpy(), weights


@contextmanager
def evaluating(layer: Callable[..., Any]) -> Iterator[Probe]:
    """Switch dropout off for a while, in all the Modules that `layer` is seen to use."""
    held = [layer, getattr(layer, "__self__", None)]
    if inspect.isfunction(layer):
        variables = inspect.getclosurevars(layer)
        held += [*variables.nonlocals.values(), *variables.globals.values()]
    roots = [x for x in held if isinstance(x, Module)]
    modes = {module: module.training for root in roots for _, module in root.named_modules()}
    devices = [parameter.device for root in roots for parameter in root.parameters()]
    try:
        for root in roots:
            root.eval()
        yield Probe(layer, devices[0] if devices else "cpu")
    finally:
        for module, training in modes.items():
            module.training = training
