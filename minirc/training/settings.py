"""How a model is trained."""

import math
from dataclasses import dataclass

from minirc.errors import InputError
from minirc.training.fields import real, validate, whole

LENGTHS = ("epochs", "steps", "minutes")
DEFAULT_EPOCHS = 5


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """Give at most one of `epochs`, `steps` and `minutes`. Each counts from the run's start."""

    epochs: int | None = whole(None, f"passes over the training file (default: {DEFAULT_EPOCHS})")
    steps: int | None = whole(None, "batches to train on")
    minutes: float | None = real(None, "time to train for")
    batch_size: int = whole(32, "questions in a batch")
    lr: float = real(0.001, "Adam's learning rate")
    muon_lr: float = real(0.0, "above 0, Muon trains the weight matrices at this rate", least=0)
    weight_decay: float = real(0.0, "each step shrinks a weight by this times its rate", least=0)
    warmup: int = whole(0, "first steps, in which the rates climb from 0", least=0)
    cooldown: float = real(0.0, "last share of the run, in which lr falls to 0", least=0, most=1)
    clip: float = real(5.0, "the largest length of the whole gradient")
    crop: float = real(0.0, "first share of the run, in which passages are cropped", 0, 1)
    crop_length: int = whole(56, "tokens in a cropped passage")
    workers: int | None = whole(
        None, "processes that share each batch (default: as many as pay)", most=64
    )
    eval_every: int = whole(1000, "steps between two scorings of the held-out questions")
    seed: int = whole(0, "seed of the weights, the order and the dropout", least=0)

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
