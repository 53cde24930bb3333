"""The site's lab: what `minirc lab` answers, and also for a model whose source has been edited."""

import io
import json
from contextlib import nullcontext, redirect_stdout
from functools import cache
from typing import Any

from minirc.autograd import plain
from minirc.errors import InputError
from minirc.lab.bench import Bench, Guides, Model, Request
from minirc.lab.experiment import Scene
from minirc.lm import LanguageModel
from minirc.reader import Reader
from website.in_browser import source_guides
from website.in_browser.edited_source import EditedScene, fault, files_of, rebuilt

MOST_PRINTED = 4000  # characters


class SiteBench(Bench):
    """A request may also have a "source": the text of each file that the student has edited."""

    def reply(self, action: str, request: Request) -> dict[str, Any]:
        is_edited = bool(request.get("source"))
        with plain() if is_edited else nullcontext(), redirect_stdout(io.StringIO()) as printed:
            try:
                found = super().reply(action, request)
            except (Exception, SystemExit) as error:
                found = fault(error, files_of(self._model(request))) if is_edited else {}
                if isinstance(error, InputError) and "place" not in found:
                    found = {"error": str(error)}
                if not found:
                    raise
        return found | {"printed": printed.getvalue()[:MOST_PRINTED]}

    def menu(self) -> list[dict[str, Any]]:
        return [entry | {"files": files_of(self.models[entry["name"]])} for entry in super().menu()]

    def program(self, request: Request) -> dict[str, Any]:
        if request.get("source"):
            raise InputError(
                "a saved program would run minirc's own source, and not yours. Restore the file "
                "first, or make the same change in a checkout of minirc"
            )
        return super().program(request)

    def _guides(self, model: Model) -> Guides:
        return {**super()._guides(model), "source": source_guides.guide_for(model)}

    def _scene(self, request: Request) -> Scene:
        if not (texts := request.get("source")):
            return super()._scene(request)
        original = super()._scene(request | {"edits": []}).experiment
        model = rebuilt(self._model(request), *texts.items())
        experiment = self._experiment(model, *original.texts.values())
        return EditedScene(experiment, request.get("edits", []), original, texts)


@cache
def packaged_bench() -> SiteBench:
    return SiteBench([(None, Reader.load()), (None, LanguageModel.load())])


def reply(action: str, request: str) -> str:
    """For worker.js: JSON in and JSON out."""
    return json.dumps(packaged_bench().reply(action, json.loads(request)))
