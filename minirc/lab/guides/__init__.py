"""Guided experiments. Each step asks you to predict and to do, and says what you see and why.

Every number in them is measured on the chosen model. A model on which an experiment would not come
out as its text says gets a message instead. guide.js shows the steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from minirc.errors import InputError
from minirc.lab.experiment import Goal


@dataclass(frozen=True)
class Step:
    predict: str
    do: str
    see: str
    why: str
    goal: Goal
    maps: Sequence[str] = ()  # if any, it is done only with one of these on show


@dataclass(frozen=True)
class Guide:
    start: Goal
    steps: list[Step]


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(f"this experiment does not work on this model: {otherwise}")
