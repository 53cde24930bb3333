"""One recorded run of the function, seen as a map from its leaves to one long vector."""

from typing import Any

import numpy as np

from minirc.autograd.graph import gradients, starting_gradient, topological_order
from minirc.autograd.support.device import Array, beside, to_device
from minirc.autograd.support.modes import recording, switched
from minirc.autograd.tensor import Tensor
from minirc.checker.results import GradcheckError
from minirc.checker.subject import Subject, holding


class Trace:
    """The function f at one point. Every array here is NumPy's, wherever f itself runs.

    We check the gradient of the single number Σ upstream·f. The upstream gradient is random: with
    all ones, the sum of a softmax would be constant, and a backward that returns zeros would pass.
    """

    def __init__(self, subject: Subject, rng: np.random.Generator) -> None:
        self.subject, self.rng = subject, rng
        self.values = {leaf: leaf.numpy().copy() for leaf in subject.leaves}
        with switched(recording, True):
            self.outputs = tensors_in(subject.call())
        self.centre = _flat(self.outputs)
        self.live = np.isfinite(self.centre)  # the -inf under a mask is a constant
        self.upstream = self.draw(self.centre.shape) * self.live
        self.epsilon = max((float(np.finfo(y.dtype).eps) for y in self.outputs), default=0.0)
        orders = (topological_order(y) for y in self.outputs if y.requires_grad)
        self.graph = list(dict.fromkeys(tensor for order in orders for tensor in order))

        self.overwritten = [x for x, value in self.values.items() if differ(x.numpy(), value)]
        for leaf in self.overwritten:
            leaf.data[...] = beside(self.values[leaf], leaf.data)

    def draw(self, shape: tuple[int, ...]) -> Array:
        """Random numbers of either sign, none of them so near 0 that it could hide an error."""
        numbers = self.rng.uniform(-1, 1, shape)
        return np.asarray(numbers + np.copysign(0.5, numbers))

    def nudge(self, leaf: Tensor) -> Array:
        """A random shift in proportion to each entry. A 0 moves too, and -inf does not."""
        x = self.values[leaf]
        return self.draw(x.shape) * np.where(x == 0, 1, np.where(np.isfinite(x), x, 0))

    def gradients(self, upstream: Array) -> dict[Tensor, Array]:
        """What autograd makes of `upstream`."""
        totals, start = {x: np.zeros(x.shape) for x in self.values}, 0
        for y in self.outputs:
            if y.requires_grad:
                part = starting_gradient(
                    y, upstream[start : start + y.size].reshape(y.shape).copy()
                )
                for x, grad in gradients(y, totals, part).items():
                    totals[x] += to_device(grad, "cpu")
            start += y.size
        return totals

    def at(self, leaf: Tensor, shift: Array) -> Array:
        """f with one leaf moved by `shift`. NaN where f has no value there."""
        try:
            with switched(recording, False), holding(leaf, self.values[leaf] + shift):
                moved = _flat(tensors_in(self.subject.call()))
        except (ArithmeticError, AssertionError, ValueError):
            return np.full_like(self.centre, np.nan)
        return moved if moved.shape == self.centre.shape else np.full_like(self.centre, np.nan)

    def check_repeatable(self) -> None:
        """Finite differences mean nothing unless the same input gives the same output."""
        if self.overwritten:
            name = self.subject.leaves[self.overwritten[0]]
            raise GradcheckError(
                f"The forward pass changes `{name}`.",
                "write in place",
                "Other operations still need that array: write `x = x * 2`, not `x *= 2`.",
                input=name,
            )
        with switched(recording, False):
            again = _flat(tensors_in(self.subject.call()))
        slack = 1e4 * self.epsilon * np.abs(self.centre[self.live]).max(initial=0)  # a GPU's sums
        if again.shape != self.centre.shape or (abs(again - self.centre) > slack).any():
            raise GradcheckError(
                "The same input gave two different outputs.",
                "randomness",
                "gradcheck resets only minirc's generator and NumPy's global one between runs. If "
                "you use another generator, create it inside the function from a fixed seed, and "
                "keep no state.",
            )


def tensors_in(result: Any) -> list[Tensor]:
    """The Tensors in whatever a function returned: one, or a tuple, list or dict of them."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [tensor for part in result for tensor in tensors_in(part)]
    return [result] if isinstance(result, Tensor) else []


def differ(a: Array, b: Array) -> bool:
    return a.shape != b.shape or a.tobytes() != b.tobytes()


def _flat(outputs: list[Tensor]) -> Array:
    return np.concatenate([np.empty(0), *(y.numpy().ravel() for y in outputs)])
