"""Bench: the lab's models, and its answer to each kind of request. It knows nothing of HTTP.

Every request is a dict with "model", the texts ("passage" and "question", or "prompt") and "edits".
A model's name only picks one of those that the command loaded.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from minirc.autograd.support.modes import Verdicts, fast
from minirc.errors import InputError
from minirc.files import plugins
from minirc.lab import before_after
from minirc.lab.anchors import anchors_of
from minirc.lab.arithmetic import explain_weight
from minirc.lab.examples import examples_for
from minirc.lab.experiment import Experiment, Scene
from minirc.lab.guides import Guide, language_models, readers
from minirc.lab.known_heads import notes_on
from minirc.lab.program import as_program
from minirc.lab.prompting import PromptExperiment
from minirc.lab.reading import ReadingExperiment
from minirc.lm import LanguageModel
from minirc.pages.document import POLICY, document, saved_page, source
from minirc.pages.markup import warning
from minirc.reader import Reader

Model = Reader | LanguageModel
Request = dict[str, Any]
Guides = Mapping[str, tuple[str, Callable[[Any], Guide]]]
ACTIONS = ("view", "effect", "arithmetic", "notes", "guide", "page", "program")  # Bench's methods
MOST_CHARACTERS = 20_000  # in a field; the limits in tokens are far lower


class Bench:
    def __init__(self, models: Sequence[tuple[str | None, Model]], base: str | None = None) -> None:
        """Each model comes with the source from which a program would load it. `base` is --base."""
        self.models = {model.name: model for _, model in models}
        moved = f", base={_from_anywhere(base)}" if base else ""
        self._sources = {m.name: _from_anywhere(at) + moved * bool(m.base) for at, m in models}
        self._experiment = lru_cache(maxsize=4)(new_experiment)
        self._verdicts: Verdicts = {}  # all requests count as one `fast()` block

    def reply(self, action: str, request: Request) -> dict[str, Any]:
        """Run one of ACTIONS, with the fused twins."""
        with plugins.naming_plugin_lines(), fast(self._verdicts):
            return getattr(self, action)(request)

    def menu(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "examples": examples_for(model),
                "guides": {guide: title for guide, (title, _) in self._guides(model).items()},
            }
            for name, model in self.models.items()
        ]

    def html(self, worker: dict[str, object] | None = None) -> str:
        """The lab's page. It asks the server that it came from or, on the site, the `worker`."""
        body = source("lab/lab.html").replace("$explorer", source("pages/explorer.html"))
        body = body.replace("$home", '<a href="../index.html">minirc</a>' if worker else "minirc")
        data = {"models": self.menu(), "mostCharacters": MOST_CHARACTERS, "worker": worker}
        styles = ["pages/page.css", "lab/lab.css"]
        policy = f"{POLICY}; connect-src 'self'".replace("script-src", "script-src 'self'")
        return document("minirc attention lab", body, styles, "lab/lab.js", data, policy)

    def notes(self, request: Request) -> dict[str, Any]:
        """What is known of the model's heads. It needs no text."""
        return notes_on(self._model(request))

    def guide(self, request: Request) -> dict[str, Any]:
        """The steps of the experiment "guide", as measured on this model. It needs no text."""
        model = self._model(request)
        for name, (_, write) in self._guides(model).items():
            if name == request.get("guide"):
                return asdict(write(model))
        raise InputError("this model has no such experiment; choose one from the list")

    def view(self, request: Request) -> dict[str, Any]:
        """The result before and after the edits, and the maps; with "gradient", their gradients."""
        scene = self._scene(request)
        view = scene.view(request.get("gradient") is True)
        return {
            "result": warning(view.warning) + before_after.as_html(scene),
            "probability": scene.after.p(scene.best),
            "edits": [{"sentence": e.sentence, "fits": bool(e.steps)} for e in scene.edits],
            "anchors": anchors_of(view),
            "view": view.as_json(),
        }

    def effect(self, request: Request) -> dict[str, Any]:
        """What knocking out "map" does, on top of the edits."""
        return {"effect": self._scene(request).effect_of(request.get("map"))}

    def arithmetic(self, request: Request) -> dict[str, Any]:
        """How the weight of "link" comes about."""
        return explain_weight(self._scene(request), request.get("link"))

    def page(self, request: Request) -> dict[str, Any]:
        """The view as a saved page, which opens on the tab's "choice", "link" and "effects"."""
        scene = self._scene(request)
        view = scene.view(gradient=True)
        comparison = f'<section class="comparison">{before_after.as_html(scene)}</section>'
        opening = {name: request.get(name) for name in ("choice", "link", "effects")}
        opening["arithmetic"] = self.arithmetic(request) if opening["link"] else None
        opening["notes"] = self.notes(request)
        return {"text": saved_page(view, comparison if view.edits else "", opening)}

    def program(self, request: Request) -> dict[str, Any]:
        return {"text": as_program(self._scene(request), self._sources[request["model"]])}

    def _guides(self, model: Model) -> Guides:
        return readers.GUIDES if isinstance(model, Reader) else language_models.GUIDES

    def _model(self, request: Request) -> Model:
        name = request.get("model")
        if not isinstance(name, str) or name not in self.models:
            raise InputError("this lab has not loaded that model; choose one from the list")
        return self.models[name]

    def _scene(self, request: Request) -> Scene:
        model = self._model(request)
        fields = ("passage", "question") if isinstance(model, Reader) else ("prompt",)
        for field in fields:
            if not isinstance(request.get(field), str):
                raise InputError(f"the {field} is missing")
            if len(request[field]) > MOST_CHARACTERS:
                raise InputError(f"the {field} is too long for the lab; shorten it")
        experiment = self._experiment(model, *(request[field] for field in fields))
        return Scene(experiment, request.get("edits", []))


def new_experiment(model: Model, *texts: str) -> Experiment:
    if isinstance(model, Reader):
        return ReadingExperiment(model, *texts)
    return PromptExperiment(model, *texts)


def _from_anywhere(source: str | None) -> str:
    """As Python. A saved program may run in another folder, so it needs a file's whole path."""
    path = Path(source or "").expanduser()
    return repr(str(path.resolve()) if path.exists() else source) if source else ""
