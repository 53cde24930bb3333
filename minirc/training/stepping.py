"""One step of training, for any model: the gradients, a cap on them, and the optimizer's move."""

import math
from collections.abc import Callable

import numpy as np

from minirc import nn, optim
from minirc.errors import InputError
from minirc.training.settings import TrainSettings


def new_optimizer(model: nn.Module, settings: TrainSettings) -> optim.Optimizer:
    if settings.muon_lr:
        return optim.Muon(model, settings.lr, settings.muon_lr, settings.weight_decay)
    return optim.AdamW(model.parameters(), settings.lr, weight_decay=settings.weight_decay)


def descend(
    optimizer: optim.Optimizer,
    backward: Callable[[], float],
    settings: TrainSettings,
    step: int,
    share_done: float,
) -> float:
    """Take step number `step`, from 1. `backward` fills in every `.grad`, and gives the loss."""
    optimizer.zero_grad()
    with np.errstate(all="ignore"):  # the check below says it better than NumPy's warnings
        loss = backward()
        norm = optim.clip_grad_norm(optimizer.parameters, settings.clip)
    if not math.isfinite(loss + norm):
        raise InputError(
            f"training stopped at step {step}: the loss is {loss:g} and the "
            f"gradient's length {norm:g}. Earlier checkpoints are kept; try a lower --lr"
        )
    warmup = min(1, step / (settings.warmup + 1))
    optimizer.lr = warmup * optim.cooldown_schedule(share_done, settings.cooldown) * settings.lr
    optimizer.step()
    return loss
