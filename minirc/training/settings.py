"""How a model is trained."""

import math
from dataclasses import dataclass

from minirc.errors import InputError
from minirc.models.fields import real, validate, whole

LENGTHS = ("epochs", "steps", "minutes")
DEFAULT_EPOCHS, MAX_WARMUP = 5, 0.1


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Give at most one of `epochs`, `steps` and `minutes`. Each counts from the run's start."""

    epochs: int | None = whole(None, "passes over the training data")
    steps: int | None = whole(None, "batches to train on")
    minutes: float | None = real(None, "time to train for")
    batch_size: int = whole(32, "examples in a batch")
    lr: float = real(0.001, "Adam's learning rate")
    muon_lr: float = real(
        0.0, "Muon's learning rate for the weight matrices; with 0, Adam trains them", least=0
    )
    weight_decay: float = real(
        0.0, "weight decay: each step shrinks a weight by this times its learning rate", least=0
    )
    warmup: int = whole(0, "steps over which the learning rates rise from 0", least=0)
    max_warmup: float | None = real(
        None,
        "the warm-up is made steeper if it would take more than this fraction of the run "
        f"(default: {MAX_WARMUP}, or 1 if --warmup is given)",
        most=1,
    )
    cooldown: float = real(
        0.0, "the final fraction of the run, over which the learning rates fall to 0", 0, 1
    )
    clip: float = real(5.0, "gradient clipping: the maximum norm of the whole gradient")
    workers: int | None = whole(
        None,
        "processes that share each batch (default: one for each core, or fewer if the batch "
        "is too small to gain from more)",
        most=64,
    )
    eval_every: int = whole(1000, "steps between evaluations on the validation set")
    seed: int = whole(
        0, "the seed of the initial weights, the batch order and the dropout", least=0
    )

    def __post_init__(self) -> None:
        validate(self)
        if sum(getattr(self, name) is not None for name in LENGTHS) > 1:
            raise InputError("give only one of --epochs, --steps and --minutes")

    def share_done(self, step: int, seconds: float, examples: int) -> float:
        """How far a run on this many examples has come; 1 or more means finished."""
        if self.minutes is not None:
            return seconds / (60 * self.minutes) if step else 0.0
        per_epoch = math.ceil(examples / self.batch_size)
        return step / (self.steps or (self.epochs or DEFAULT_EPOCHS) * per_epoch)
