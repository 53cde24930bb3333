"""A packaged model, built once more from a student's version of its attention's files.

Only the site's web worker imports this. `minirc lab` has nothing that runs the code of a request.
"""

import linecache
import sys
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from operator import setitem
from typing import Any

from minirc.lab.bench import Model
from minirc.lab.experiment import Experiment, Scene
from minirc.pages.document import source
from minirc.pages.view import View
from minirc.reader import Reader

Texts = Mapping[str, str]  # by each file's path within minirc/


def files_of(model: Model) -> dict[str, str]:
    """The source of its attention, as shipped. The second file builds on the first."""
    if isinstance(model, Reader):
        files = ["nn/comprehension/bidaf.py", "reader/layers/narrow_bidaf.py"]
    else:
        files = ["nn/multi_head.py", "nn/causal_attention.py"]
    return {file: source(file) for file in files}


@lru_cache(maxsize=1)
def rebuilt(model: Model, *edited: tuple[str, str]) -> Model:
    """A copy with the same weights, made of the classes that the `edited` (file, text)s define.

    These stand in for minirc's own only while it is built, so `model` stays as it is.
    """
    weights = model.model.state_dict()
    with ExitStack() as undo:
        for file, text in (files_of(model) | dict(edited)).items():
            _stand_in(file, text, undo)
        copy = model.described(model.description(), weights)
    new = copy.model.state_dict()  # a parameter that the student has added keeps its first value
    copy.model.load_state_dict({name: weights.get(name, new[name]) for name in new})
    copy.name = model.name
    return copy


def _stand_in(file: str, text: str, undo: ExitStack) -> None:
    """Run the text, and put what it defines wherever minirc has the file's own."""
    name = f"minirc.{file.removesuffix('.py').replace('/', '.')}"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    defined: dict[str, Any] = {"__name__": name}
    exec(compile(text, file, "exec"), defined)
    shipped = vars(sys.modules[name])
    own = {key: x for key, x in shipped.items() if getattr(x, "__module__", None) == name}
    if missing := [key for key in own if key not in defined]:
        raise NameError(f"{file} no longer defines {missing[0]}; other files may need it")
    for names in [vars(m) for path, m in sys.modules.items() if path.split(".")[0] == "minirc"]:
        for key in (key for key in own if names.get(key) is own[key]):
            undo.callback(setitem, names, key, own[key])
            names[key] = defined[key]


def fault(error: BaseException, files: Texts) -> dict[str, Any]:
    """The error's message and, if it passed through one of these files, its last line there."""
    if isinstance(error, SyntaxError) and error.filename in files:
        cause, places = error.msg, [(error.filename, error.lineno)]
    else:
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        cause, places = str(error), [(f.filename, f.lineno) for f in frames if f.filename in files]
    message = {"error": f"{type(error).__name__}: {cause}".removesuffix(": ")}
    return message | {"place": places[-1]} if places else message


class EditedScene(Scene):
    """Its "before" is the original model's, and each of its maps has the original's beside it."""

    def __init__(
        self, experiment: Experiment, listed: object, original: Experiment, texts: Texts
    ) -> None:
        super().__init__(experiment, listed)
        self.before, self.texts = original.before, texts

    def view(self, gradient: bool = False) -> View:
        view = super().view(gradient)
        originals = {(m.id, m.rows, m.columns): m.attention.weights for m in self.before.view.maps}
        maps = [replace(m, original=originals.get((m.id, m.rows, m.columns))) for m in view.maps]
        sentences = [f"Edit the source of {file}" for file in self.texts]
        return replace(view, maps=maps, described_edits=[*sentences, *view.described_edits])
