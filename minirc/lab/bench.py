"""Bench: the lab's models, and its answer to each kind of request. It knows nothing of HTTP.

Every request is a dict with "model", the texts ("passage" and "question", or "prompt") and "edits".
A model's name only picks one of those that the command loaded.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from minirc.errors import InputError
from minirc.files import plugins
from minirc.lab import before_after
from minirc.lab.arithmetic import explain_weight
from minirc.lab.edits import Edit, read_edits, steps_of
from minirc.lab.examples import examples_for
from minirc.lab.experiment import Experiment, Run
from minirc.lab.program import as_program
from minirc.lab.prompting import PromptExperiment
from minirc.lab.reading import ReadingExperiment
from minirc.lm import LanguageModel
from minirc.pages.document import saved_page
from minirc.pages.markup import edit_list
from minirc.reader import Reader

Model = Reader | LanguageModel
Request = dict[str, Any]
MOST_CHARACTERS = 20_000  # in a field; the limits in tokens are far lower


class Bench:
    def __init__(self, models: Iterable[tuple[str | None, Model]]) -> None:
        """Each model comes with the source from which a program would load it."""
        self.models = {model.name: (source, model) for source, model in models}
        self._experiment = lru_cache(maxsize=4)(self._new_experiment)

    def menu(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "examples": examples_for(model)}
            for name, (_, model) in self.models.items()
        ]

    def view(self, request: Request) -> dict[str, Any]:
        """The result before and after the edits, and the maps; with "gradient", their gradients."""
        experiment, edits = self._read(request)
        run = experiment.run(steps_of(edits), request.get("gradient") is True)
        return {
            "result": before_after.as_html(experiment, *self._pair(experiment, edits)),
            "edits": [{"sentence": edit.sentence, "fits": bool(edit.steps)} for edit in edits],
            "view": run.view.as_json(),
        }

    def effect(self, request: Request) -> dict[str, Any]:
        """What knocking out "map" does, on top of the edits."""
        experiment, edits = self._read(request)
        return {"effect": experiment.effect_of(experiment.map(request.get("map")), steps_of(edits))}

    def arithmetic(self, request: Request) -> dict[str, Any]:
        """How the weight of "link", {map, row, column}, comes about."""
        experiment, edits = self._read(request)
        match request.get("link"):
            case {"map": name, "row": int() | None as row, "column": int(column)}:
                chosen = experiment.map(name)
                if column in chosen.columns and row in (chosen.rows or [None]):
                    i = row - chosen.rows.start if row is not None and chosen.rows else 0
                    j = column - chosen.columns.start
                    return explain_weight(experiment, steps_of(edits), chosen, i, j)
        raise InputError("this map has no such link; choose a cell of it")

    def page(self, request: Request) -> dict[str, Any]:
        """The view as a saved page, which opens on the tab's "choice", "link" and "effects"."""
        experiment, edits = self._read(request)
        view = experiment.run(steps_of(edits), gradient=True).view
        above = edit_list(edit.sentence for edit in edits if edit.steps)
        if above:
            comparison = before_after.as_html(experiment, *self._pair(experiment, edits))
            above += f'<section class="comparison">{comparison}</section>'
        opening = {name: request.get(name) for name in ("choice", "link", "effects")}
        opening["arithmetic"] = self.arithmetic(request) if opening["link"] else None
        return {"text": saved_page(view, above, opening)}

    def program(self, request: Request) -> dict[str, Any]:
        experiment, edits = self._read(request)
        source, _ = self.models[request["model"]]
        outcomes = before_after.compared(*self._pair(experiment, edits))
        files = [str(path) for path in plugins.imported]
        return {"text": as_program(experiment.program(source, outcomes), edits, files)}

    def _read(self, request: Request) -> tuple[Experiment, tuple[Edit, ...]]:
        name = request.get("model")
        if not isinstance(name, str) or name not in self.models:
            raise InputError("this lab has not loaded that model; choose one from the list")
        fields = (
            ("passage", "question") if isinstance(self.models[name][1], Reader) else ("prompt",)
        )
        for field in fields:
            if not isinstance(request.get(field), str):
                raise InputError(f"the {field} is missing")
            if len(request[field]) > MOST_CHARACTERS:
                raise InputError(f"the {field} is too long for the lab; shorten it")
        experiment = self._experiment(name, *(request[field] for field in fields))
        edits = read_edits(request.get("edits", []), experiment.before.view, experiment.sight)
        return experiment, edits

    def _new_experiment(self, name: str, *texts: str) -> Experiment:
        _, model = self.models[name]
        if isinstance(model, Reader):
            return ReadingExperiment(model, *texts)
        return PromptExperiment(model, *texts)

    @staticmethod
    def _pair(experiment: Experiment, edits: Sequence[Edit]) -> tuple[Run, Run]:
        return experiment.before, experiment.run(steps_of(edits))
