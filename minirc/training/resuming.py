"""What a resumed run checks and restores, whatever its model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minirc.autograd import random
from minirc.errors import InputError
from minirc.optim import Optimizer
from minirc.training.checkpoints import Checkpoint
from minirc.training.fields import flag
from minirc.training.settings import LENGTHS


def check_unchanged(folder: Path, own: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """A run keeps its own options, apart from its length and its workers."""
    for name, value in given.items():
        if name not in (*LENGTHS, "workers") and value != own[name]:
            raise InputError(
                f"the run in {folder} has {flag(name)} {own[name]}, not {value}; "
                "leave the flag out to resume it, or choose another --out"
            )


def restore(optimizer: Optimizer, checkpoint: Checkpoint) -> None:
    """Put the optimizer and the random numbers back where the run stopped."""
    optimizer.load_state_dict(checkpoint.optimizer)
    random.generator.bit_generator.state = checkpoint.training["random"]
