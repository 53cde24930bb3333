"""An Experiment is one model and one text, and a Scene is that with some edits.

A model makes K choices among N: a reader a start and an end, a language model one next token. So
its result is a table (K, N) of log-probabilities, and an *outcome* is one choice from each row.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, log_softmax, no_grad
from minirc.errors import InputError
from minirc.lab.edits import Step, editing, in_sentence, read_edits, step_for
from minirc.nn.module import evaluating
from minirc.pages.view import Map, View

Outcome = tuple[int, ...]
Goal = dict[str, Any]  # a "state" as state.js has it, and the "sentences" of its edits
LISTED = 3  # of the likeliest outcomes before the edits, and as many of the likeliest after


@dataclass(frozen=True)
class Run:
    view: View
    table: Array
    likeliest: list[Outcome]

    def log_p(self, outcome: Outcome) -> float:
        return float(sum(row[choice] for row, choice in zip(self.table, outcome, strict=True)))

    def p(self, outcome: Outcome) -> float:
        return math.exp(self.log_p(outcome))


class Experiment(ABC):
    model: nn.Module
    texts: dict[str, str]  # by their fields
    noun: str  # what an outcome is
    program: str  # Python that loads `model` and defines `show()`; program.py fills it in

    _latest: tuple[tuple[Sequence[Step], bool], Run] | None = None

    @cached_property
    def before(self) -> Run:
        """The run without edits."""
        return self._look(gradient=False)

    def run(self, steps: Sequence[Step], gradient: bool = False) -> Run:
        """The latest run is kept, since every knock-out of "Which heads matter?" refers to it."""
        if not steps and not gradient:
            return self.before
        if self._latest is None or self._latest[0] not in [(steps, gradient), (steps, True)]:
            with editing(self.model, steps):
                self._latest = (steps, gradient), self._look(gradient)
        return self._latest[1]

    @abstractmethod
    def logits(self) -> Tensor:
        """One pass of the model: (K, N)."""

    @abstractmethod
    def _look(self, gradient: bool) -> Run:
        """One pass with its maps, and perhaps with the gradient of the likeliest outcome."""

    @abstractmethod
    def name(self, outcome: Outcome) -> str:
        """An outcome as text."""


class Scene:
    """`listed` are the edits as a page sends them. The model runs only when it has to."""

    def __init__(self, experiment: Experiment, listed: object = ()) -> None:
        self.experiment, self.listed, self.before = experiment, listed, experiment.before
        self.edits = read_edits(listed, self.before.view)
        self.steps = [step for edit in self.edits for step in edit.steps]

    @cached_property
    def after(self) -> Run:
        """Without edits, it is `before`."""
        return self.experiment.run(self.steps)

    @property
    def best(self) -> Outcome:
        return self.after.likeliest[0]

    @property
    def outcomes(self) -> list[Outcome]:
        """Those that are worth comparing."""
        both = [*self.before.likeliest[:LISTED], *self.after.likeliest[:LISTED]]
        return self.before.likeliest[:5] if self.after is self.before else [*dict.fromkeys(both)]

    def view(self, gradient: bool = False) -> View:
        """It says how it was edited. Its key also covers the result before the edits."""
        view = self.experiment.run(self.steps, gradient).view
        key = {entry[-1]: entry for entry in [*self.before.view.key, *view.key]}
        sentences = [edit.sentence for edit in self.edits if edit.steps]
        view = view.edited_by(sentences, [name for edit in self.edits for name in edit.maps])
        return replace(view, key=list(key.values()))

    def map(self, name: object) -> Map:
        """As it is after the edits."""
        for each in self.after.view.maps:
            if each.id == name:
                return each
        raise InputError("this model has no such map; choose one in the grid")

    def effect_of(self, name: object) -> float:
        """The change in the likeliest outcome's ln p, if this map is knocked out as well."""
        run, model, chosen = self.after, self.experiment.model, self.map(name)
        without = [*self.steps, step_for(run.view, chosen, "knock_out", head=chosen.head)]
        with no_grad(), evaluating(model), editing(model, without):
            ablated = replace(run, table=as_table(self.experiment.logits()))
        return ablated.log_p(self.best) - run.log_p(self.best)

    # For the guided experiments

    def edited(self, kind: str, *maps: str) -> "Scene":
        """The same text, with these edits alone."""
        return Scene(self.experiment, [{"kind": kind, "map": name} for name in maps])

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
        state = {**self.experiment.texts, "edits": self.listed or [], **choice}
        return {"state": state, "sentences": [*self.view().edits]}


def as_table(logits: Tensor) -> Array:
    if not np.isfinite(logits.numpy().max(axis=1)).all():
        raise InputError("the model's logits are not finite; check its weights, or undo an edit")
    return log_softmax(logits.astype(np.float64)).numpy()
