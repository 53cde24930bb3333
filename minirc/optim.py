"""Turning gradients into better parameters."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.autograd.device import beside, to_device

__all__ = ["SGD", "Adam", "Optimizer", "clip_grad_norm", "cooldown_schedule", "warmup_schedule"]


class Optimizer:
    """What SGD and Adam share. To follow a schedule, set `lr` before each step."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        self.parameters = [p for p in dict.fromkeys(parameters) if p.requires_grad]  # each once
        if not self.parameters:
            raise ValueError("the optimizer got no parameter with requires_grad=True")
        if not lr >= 0:
            raise ValueError(f"lr must be 0 or more, got {lr}")
        self.lr = lr
        self.state: list[dict[str, Array]] = [{} for _ in self.parameters]

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def step(self) -> None:
        """Update every parameter that has a gradient."""
        for parameter, state in zip(self.parameters, self.state, strict=True):
            if parameter.grad is not None:
                step = float(self.lr) * self.direction(parameter.grad, state)
                parameter.data = parameter.data - step

    def direction(self, grad: Array, state: dict[str, Array]) -> Array:
        """Which way is uphill for one parameter. `state` is that parameter's memory."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Array]:
        """NumPy copies of all that is remembered, keyed like "0.mean" by parameter number."""
        return {
            f"{number}.{name}": to_device(array, "cpu").copy()
            for number, state in enumerate(self.state)
            for name, array in state.items()
        }

    def load_state_dict(self, arrays: Mapping[str, Array]) -> None:
        states: list[dict[str, Array]] = [{} for _ in self.parameters]
        for key, array in arrays.items():
            number, name = int(key.partition(".")[0]), key.partition(".")[2]
            if name == "steps":  # a count: it stays on the host
                states[number][name] = array.copy()
            elif number < len(states) and array.shape == self.parameters[number].shape:
                states[number][name] = beside(array.copy(), self.parameters[number].data)
            else:
                raise ValueError(f"{key} of shape {array.shape} fits no parameter")
        self.state = states


class SGD(Optimizer):
    """v ← momentum·v + g;  θ ← θ - lr·v."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, momentum: float = 0.0) -> None:
        super().__init__(parameters, lr)
        self.momentum = float(momentum)

    def direction(self, grad: Array, state: dict[str, Array]) -> Array:
        if not self.momentum:
            return grad
        state["velocity"] = self.momentum * state.get("velocity", 0) + grad
        return state["velocity"]


class Adam(Optimizer):
    """m ← β₁m + (1-β₁)g;  v ← β₂v + (1-β₂)g²;  θ ← θ - lr·m̂/(√v̂ + ε).  (Kingma and Ba, 2015)"""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(parameters, lr)
        self.betas, self.eps = (float(betas[0]), float(betas[1])), float(eps)

    def direction(self, grad: Array, state: dict[str, Array]) -> Array:
        beta1, beta2 = self.betas
        steps = int(state.get("steps", 0)) + 1
        mean = beta1 * state.get("mean", 0) + (1 - beta1) * grad
        square = beta2 * state.get("square", 0) + (1 - beta2) * grad * grad
        state.update(steps=np.array(steps), mean=mean, square=square)
        # Both averages start at 0, so early on they are too small by these factors.
        return mean / (1 - beta1**steps) / (np.sqrt(square / (1 - beta2**steps)) + self.eps)


def clip_grad_norm(parameters: Iterable[Tensor], max_norm: float) -> float:
    """Scale all gradients alike, so that their joint length is at most `max_norm`.

    Returns the length before. Where that is not finite, the gradients are left as they are.
    """
    if not max_norm > 0:
        raise ValueError(f"max_norm must be above 0, got {max_norm}")
    grads = [p.grad for p in dict.fromkeys(parameters) if p.grad is not None]
    norm = math.sqrt(float(sum(np.square(grad, dtype=np.float64).sum() for grad in grads)))
    if max_norm < norm < math.inf:
        for grad in grads:
            grad *= max_norm / norm
    return norm


def warmup_schedule(step: int, warmup_steps: int) -> float:
    """The transformer's factor on the learning rate, for steps counted from 1.

    It climbs in a straight line to 1 at `warmup_steps`, then falls as 1/√step.
    """
    if step < 1 or warmup_steps < 1:
        raise ValueError(f"steps count from 1, got step {step} and warmup_steps {warmup_steps}")
    return min(step / warmup_steps, math.sqrt(warmup_steps / step))


def cooldown_schedule(progress: float, share: float) -> float:
    """A factor on the learning rate, for `progress` from 0 to 1.

    It stays at 1, then falls in a straight line to 0 over the last `share` of the run.
    """
    return min(1.0, max(0.0, 1 - progress) / share) if share else 1.0
