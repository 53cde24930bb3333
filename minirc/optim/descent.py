"""Gradient descent: updating the parameters from their gradients."""

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.optim.groups import Group, Groups, Parameters


class Optimizer(Groups):
    """The base class of the optimizers. To follow a schedule, set `lr` before each step."""

    def zero_grad(self) -> None:
        """Set every parameter's `.grad` to None. Call it before each backward pass."""
        for parameter in self.parameters:
            parameter.grad = None

    def step(self) -> None:
        """Update every parameter that has a gradient."""
        self.for_each_gradient(self._move)

    def _move(self, theta: Tensor, grad: Array, state: dict[str, Array], group: Group) -> None:
        step = float(group["lr"]) * self.uphill(theta, grad, state, group)
        theta.data = (theta.data - step).astype(theta.dtype, copy=False)

    def uphill(self, theta: Tensor, grad: Array, state: dict[str, Array], group: Group) -> Array:
        """Weight decay λ adds ½λθ² to the loss, and so λθ to the gradient."""
        decay = float(group["weight_decay"])
        return self.direction(grad + decay * theta.data if decay else grad, state)

    def direction(self, grad: Array, state: dict[str, Array]) -> Array:
        """One parameter's update, before it is scaled by -lr. `state` is kept between steps."""
        raise NotImplementedError


class SGD(Optimizer):
    """Stochastic gradient descent, like `torch.optim.SGD`: v ← momentum·v + g;  θ ← θ - lr·v."""

    def __init__(
        self, parameters: Parameters, lr: float, momentum: float = 0.0, *, weight_decay: float = 0.0
    ) -> None:
        super().__init__(parameters, lr, weight_decay, momentum=momentum)

    def direction(self, grad: Array, state: dict[str, Array]) -> Array:
        if not self.momentum:
            return grad
        state["velocity"] = self.momentum * state.get("velocity", 0) + grad
        return state["velocity"]


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015), like `torch.optim.Adam`.

    m ← β₁m + (1-β₁)g;  v ← β₂v + (1-β₂)g²;  θ ← θ - lr·m̂/(√v̂ + ε).
    """

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr, weight_decay, betas=betas, eps=eps)

    def direction(self, grad: Array, state: dict[str, Array]) -> Array:
        beta1, beta2 = self.betas
        steps = int(state.get("steps", 0)) + 1
        mean = beta1 * state.get("mean", 0) + (1 - beta1) * grad
        square = beta2 * state.get("square", 0) + (1 - beta2) * grad * grad
        state.update(steps=np.array(steps), mean=mean, square=square)
        # Both averages start at 0, so early on they are too small by these factors.
        return mean / (1 - beta1**steps) / (np.sqrt(square / (1 - beta2**steps)) + self.eps)
