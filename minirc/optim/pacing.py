"""How large a step is: a cap on the gradient, and schedules for the learning rate."""

import math
from collections.abc import Iterable

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.autograd.support.device import device_of
from minirc.optim.bundles import joined, parted


def clip_grad_norm(parameters: Iterable[Tensor], max_norm: float) -> float:
    """Gradient clipping: scale all gradients alike, so that their norm is at most `max_norm`.

    Returns the norm before clipping. If that is not finite, the gradients are left as they are.
    PyTorch's is `torch.nn.utils.clip_grad_norm_`.
    """
    if not max_norm > 0:
        raise ValueError(f"max_norm must be above 0, got {max_norm}")
    owned = {p: p.grad for p in parameters if p.grad is not None}
    grads = list(owned.values())
    # On a GPU they are joined, so that the host waits for one number and not for each of many.
    is_joined = {(device_of(grad), grad.dtype.char) for grad in grads} == {("cuda", "f")}
    if is_joined:
        grads = [joined(grads)]
    norm = math.sqrt(sum(map(_sum_of_squares, grads)))
    if max_norm < norm < math.inf:
        for grad in grads:
            grad *= max_norm / norm
        if is_joined:
            for p, grad in zip(owned, parted(grads[0], [p.shape for p in owned]), strict=True):
                p.grad = grad
    return norm


def _sum_of_squares(grad: Array) -> float:
    """A dot product is far quicker than float64, which only the extremes need."""
    entries = grad.ravel()
    with np.errstate(over="ignore", under="ignore"):
        if grad.dtype == np.float32 and 1e-20 < (quick := float(entries @ entries)) < math.inf:
            return quick
    return float(np.square(grad, dtype=np.float64).sum())


def warmup_schedule(step: int, warmup_steps: int) -> float:
    """The transformer's factor on the learning rate, for steps counted from 1.

    It climbs in a straight line to 1 at `warmup_steps`, then falls as 1/√step.
    """
    if step < 1 or warmup_steps < 1:
        raise ValueError(f"steps count from 1, got step {step} and warmup_steps {warmup_steps}")
    return min(step / warmup_steps, math.sqrt(warmup_steps / step))


def cosine_schedule(progress: float, floor: float = 0.0) -> float:
    """A factor on the learning rate that falls along half a cosine wave, from 1 to `floor`.

    `progress` goes from 0 to 1: it is step / steps. PyTorch's is `CosineAnnealingLR`.
    """
    if not (0 <= progress <= 1 and 0 <= floor <= 1):
        raise ValueError(
            f"progress and floor are from 0 to 1, got {progress} and {floor}; "
            "for a step, pass step / steps"
        )
    return floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2


def cooldown_schedule(progress: float, share: float) -> float:
    """A factor on the learning rate, for `progress` from 0 to 1.

    It stays at 1, then falls in a straight line to 0 over the last `share` of the run.
    """
    return min(1.0, max(0.0, 1 - progress) / share) if share else 1.0
