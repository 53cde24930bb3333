"""Optimizers. Start reading at descent.py."""

from minirc.optim.adamw import AdamW
from minirc.optim.descent import SGD, Adam, Optimizer
from minirc.optim.muon import Muon
from minirc.optim.pacing import clip_grad_norm, cooldown_schedule, cosine_schedule, warmup_schedule

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Muon",
    "Optimizer",
    "clip_grad_norm",
    "cooldown_schedule",
    "cosine_schedule",
    "warmup_schedule",
]
