"""Guided experiments. Each step asks you to predict and to do, and says what you see and why.

Every number in them is measured on the chosen model. A model on which an experiment would not come
out as its text says gets a message instead. guide.js shows the steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.lab.edits import in_sentence
from minirc.lab.experiment import Outcome, Scene

Goal = dict[str, Any]  # a "state" as state.js has it, and the "sentences" of its edits


class Told(Scene):
    """A scene, with the words in which a guide tells of it."""

    @property
    def best(self) -> Outcome:
        return self.after.likeliest[0]

    def edited(self, kind: str, *maps: str) -> "Told":
        """The same text, with these edits alone."""
        return Told(self.experiment, [{"kind": kind, "map": name} for name in maps])

    def weights(self, name: str) -> Array:
        return self.map(name).attention.weights

    def title(self, name: str) -> str:
        return in_sentence(self.map(name))

    def quoted(self, outcome: Outcome) -> str:
        return f"“{self.experiment.name(outcome)}”"

    def verdict(self) -> str:
        return f"{self.quoted(self.best)}, with probability {self.after.p(self.best):.3f}"

    def change(self, outcome: Outcome) -> str:
        """What the edits do to an outcome."""
        was, now = self.before.p(outcome), self.after.p(outcome)
        text = f"The probability of {self.quoted(outcome)} goes from {was:.3f} to {now:.3f}."
        return text + f" The likeliest is now {self.quoted(self.best)}." * (self.best != outcome)

    def showing(self, name: str, word: int | None = None, target: int | None = None) -> Goal:
        """This scene with the map `name` on show, and perhaps a link of it held."""
        choice = {"map": name, "word": word, "target": target, "gradient": False}
        state = {**self.experiment.texts, "edits": self.listed, **choice}
        return {"state": state, "sentences": [*self.view().edits]}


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
