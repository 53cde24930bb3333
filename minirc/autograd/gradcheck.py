"""Compare autograd's gradients with finite differences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minirc.autograd import random
from minirc.autograd.device import beside, to_device
from minirc.autograd.modes import no_grad, recording, switched
from minirc.autograd.tensor import Operand, Tensor

STEP = 1e-6
TOLERANCE = 1e-5


class GradcheckError(AssertionError):
    """A gradient that finite differences do not confirm."""


@dataclass(frozen=True)
class GradcheckReport:
    max_error: float
    kinks: int


def gradcheck(fn: Callable[..., Tensor], *inputs: Operand) -> GradcheckReport:
    """Check d fn(*inputs) / d input for every entry of every input, on float64 copies."""
    if not inputs:
        raise GradcheckError("there is no input to check: call gradcheck(fn, x, ...)")
    arrays = [x.data if isinstance(x, Tensor) else Tensor(x).data for x in inputs]
    copies = [Tensor(x.astype(np.float64), requires_grad=True) for x in arrays]
    state = random.generator.bit_generator.state

    def run() -> Tensor:
        random.generator.bit_generator.state = state
        return fn(*copies)

    with switched(recording, True):
        output = run()
    if not output.requires_grad:
        raise GradcheckError("the graph is cut: the output does not lead back to any input")
    live = output.numpy() != -np.inf
    upstream = np.random.default_rng(0).normal(size=output.shape) * live
    output.backward(beside(upstream, output.data))

    @no_grad()
    def loss() -> float:
        return float((np.where(live, run().numpy(), 0) * upstream).sum())

    centre, worst, kinks = loss(), 0.0, 0
    for position, x in enumerate(copies):
        grad = np.zeros(x.shape) if x.grad is None else to_device(x.grad, "cpu")
        for entry in np.ndindex(x.shape):
            value = float(x.data[entry])
            x.data[entry] = value + STEP
            right = (loss() - centre) / STEP
            x.data[entry] = value - STEP
            left = (centre - loss()) / STEP
            x.data[entry] = value
            numeric = (left + right) / 2
            error = abs(grad[entry] - numeric) / max(1, abs(numeric))
            if abs(left - right) > 1e-2 * max(1, abs(numeric)) and np.isfinite(error):
                kinks += 1
            elif error <= TOLERANCE:
                worst = max(worst, float(error))
            else:
                raise GradcheckError(
                    f"input {position} at {entry}: analytic {grad[entry]}, numeric {numeric}"
                )
    return GradcheckReport(worst, kinks)
