"""A checkpoint holds weights but no code. Is the code that opens it the code that it came from?

It stores an example: a text, its tokens, and the model's output. Loading computes these again, and
that decides. Both times the layers run plainly and in float64, so that another CPU's or a GPU's
rounding does not matter. It also stores which code was not minirc's own, to explain a refusal.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import signature
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, no_grad, plain
from minirc.autograd.support import random
from minirc.autograd.support.device import agree
from minirc.autograd.support.modes import switched
from minirc.changed_code import changed_code
from minirc.errors import InputError
from minirc.files import plugins
from minirc.nn.module import evaluating, watcher
from minirc.nn.probes.taps import unwatched

logger = logging.getLogger(__name__)

Description = Mapping[str, Any]

KEPT = 64  # entries of the output, at most
TOLERANCE = 1e-4  # of the largest entry; rounding the weights to float32 moves it by about 1e-7
allowing = ContextVar("allowing", default=False)


class Subject(ABC):
    """A model that can compute an example."""

    model: nn.Module
    length: int  # the tokens in a training sequence

    @abstractmethod
    def example_text(self) -> Any:
        """A text of `length` tokens or more, made up from the model's vocabulary."""

    @abstractmethod
    def example_input(self, text: Any) -> Any:
        """What the tokenizer makes of that text, as JSON."""

    @abstractmethod
    def example_output(self, tokens: Any) -> Tensor:
        """What the model makes of that input."""


@contextmanager
def allow_changed_code() -> Iterator[None]:
    """Inside this block, a checkpoint opens even if its output has changed since it was saved."""
    with switched(allowing, True):
        yield


def evidence(subject: Subject) -> dict[str, Any]:
    """What a checkpoint stores about its code. It has no example if the output never repeats."""
    text, layers = subject.example_text(), [layer for _, layer in subject.model.named_modules()]
    example, changes = changed_code(lambda: _attempt(_example, subject, text))
    found = {"changed_code": changes, "plugins": plugins.names(layers)}
    if isinstance(example, Exception) or (changes and _attempt(_difference, example, subject)):
        return found | {"example": None}
    return found | {"example": example}


def check_example(saved: Description, subject: Subject) -> None:
    """Refuse a model that was just loaded, unless it computes what it did when it was saved."""
    if patches := saved.get("patched"):  # format 1 has their names in place of an example
        logger.warning(
            "this model was saved while %s had been replaced. Its results are wrong unless the "
            "same patch is applied first, for instance with --plugin",
            ", ".join(patches),
        )
    example = saved.get("example")
    if example is not None:
        problem, changes = _attempt(_difference, example, subject), []
        if problem:
            changes = changed_code(lambda: _attempt(_difference, example, subject))[1]
    elif "changed_code" in saved:  # the lists are all that there is to go by
        changes = evidence(subject)["changed_code"]
        problem = "the model's code has changed" * (changes != saved["changed_code"])
    else:
        return
    if problem:
        cause = problem if isinstance(problem, Exception) else None
        problem = (
            f"the model now fails with {cause!r}" if cause else f"{problem} since it was saved"
        )
        _refuse_unless_allowed(_explained(problem, saved, changes), cause)


def check_resuming(saved: Description, subject: Subject) -> None:
    """The example shows no change that is only in training, such as one to a gradient."""
    if missing := _missing_plugins(saved):
        _refuse_unless_allowed(missing)
    elif "changed_code" in saved:
        now = evidence(subject)["changed_code"]
        if now != saved["changed_code"]:
            logger.warning("%s", _explained("the run goes on with other code", saved, now))


def _refuse_unless_allowed(problem: str, cause: Exception | None = None) -> None:
    if not allowing.get():
        raise InputError(
            f"{problem}. Or, to open it anyway, add --allow-changed-code; in Python, load it "
            "inside `with minirc.allow_changed_code():`"
        ) from cause
    logger.warning("%s. It is opened anyway, so its results may be poor", problem)


@contextmanager
def explaining_misfit(saved: Description, build: Callable[[], object]) -> Iterator[None]:
    """A model that cannot be built, or does not fit its weights, is a sign of changed code."""
    try:
        yield
    except (TypeError, ValueError) as error:
        changes = changed_code(lambda: _attempt(build))[1]
        if isinstance(error, InputError) and not (changes or _missing_plugins(saved)):
            raise
        raise InputError(_explained(str(error), saved, changes)) from error


def _missing_plugins(saved: Description) -> str:
    """Which of the checkpoint's plugins have not been imported, and what to do. Or else ""."""
    if not (missing := plugins.missing(saved.get("plugins", ()))):
        return ""
    return (
        f"it was trained with a plugin that is missing: {', '.join(missing)}. Add "
        f"{' '.join(f'--plugin {name}' for name in missing)} or, in Python, import that first"
    )


def _explained(problem: str, saved: Description, now: list[str]) -> str:
    if missing := _missing_plugins(saved):
        return f"{missing} (without it, {problem.partition('. ')[0]})"
    then = saved.get("changed_code", [])
    lists = {
        "Changed code when it was saved": [change for change in then if change not in now],
        "Changed code now": [change for change in now if change not in then],
        "Changed code both then and now, perhaps in different ways": [c for c in then if c in now],
    }
    found = ". ".join(f"{when}: {'; '.join(these)}" for when, these in lists.items() if these) or (
        "Most likely it was trained with changed code: an edit, a plugin or a patch"
    )
    advice = "Restore the code that it was trained with"
    if then and then == now:
        advice += ". A number that a layer changes as it runs is saved only if it is in an array"
    return f"{problem}. {found}. {advice}"


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or the error: changed code can raise anything."""
    try:
        return function(*arguments)
    except Exception as error:
        return error


def _example(subject: Subject, text: Any) -> dict[str, Any]:
    tokens = subject.example_input(text)
    output = output_of(subject.model, subject.example_output, tokens)
    return {"text": text, "input": tokens, "output": output.tolist()}


def _difference(example: Description, subject: Subject) -> str:
    """An example of format 2 has no text."""
    if "text" in example and subject.example_input(example["text"]) != example["input"]:
        return "the way in which a text is split into tokens has changed"
    output = output_of(subject.model, subject.example_output, example["input"])
    is_same = agree(output, np.array(example["output"], float), TOLERANCE)
    return "" if is_same else "the model's output has changed"


def output_of(model: nn.Module, forward: Callable[[Any], Tensor], tokens: Any) -> Array:
    def in_float64(layer: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        """From the embedding on, each operation widens its weights. No copy of them is kept."""
        result = layer.forward(*args, **kwargs)
        return result.astype(np.float64) if isinstance(result, Tensor) else result

    with no_grad(), plain(), evaluating(model), unwatched(), random.preserved(), restored(model):
        random.seed(0)
        with switched(watcher, in_float64), np.errstate(all="ignore"):
            output = forward(tokens).numpy().ravel()
    return output[np.linspace(0, output.size - 1, min(KEPT, output.size)).astype(int)]


@contextmanager
def restored(model: nn.Module) -> Iterator[None]:
    """A layer may count its calls, or keep running statistics. A trial must leave no trace."""
    before = [(vars(layer), dict(vars(layer))) for _, layer in model.named_modules()]
    for attributes, own in before:
        attributes |= {name: x.copy() for name, x in own.items() if type(x) in (list, dict)}
    buffers = dict(model.named_buffers())
    model.set_buffers({name: array.copy() for name, array in buffers.items()})
    try:
        yield
    finally:
        for attributes, own in before:
            attributes.clear()
            attributes |= own
        model.set_buffers(buffers)


def changed_by_hand(model: nn.Module, rebuilt: nn.Module) -> str:
    """How `model` differs from one that is built from its options, as a load would build it."""
    found, expected = _outline(model), _outline(rebuilt)
    for path in found | expected:
        if found.get(path) != expected.get(path):
            return (
                f"its `{path or 'class'}` is {found.get(path, 'missing')}, and would be loaded as "
                f"{expected.get(path, 'nothing')}"
            )
    return ""


def _outline(model: nn.Module) -> dict[str, str]:
    """Its layers, their functions, their settings but for dropout, and its weights' shapes.

    A setting is an argument of a constructor. Other attributes may change as the model runs.
    """
    outline = {}
    for path, layer in model.named_modules():
        is_ours = type(layer).__module__.split(".")[0] == "minirc"
        outline[path] = f"{'a' if is_ours else 'your'} {type(layer).__qualname__}"
        constructors = [vars(kind).get("__init__") for kind in type(layer).__mro__]
        settings = {x for make in constructors if make for x in signature(make).parameters} - {"p"}
        for name, value in vars(layer).items():
            key = f"{path}.{name}".lstrip(".")
            if callable(value) and not isinstance(value, nn.Module):
                outline[key] = (
                    f"the function {getattr(value, '__qualname__', type(value).__name__)}"
                )
            elif isinstance(value, int | float | str) and name in settings:
                outline[key] = repr(value)
    return outline | {path: f"of shape {p.shape}" for path, p in model.named_parameters()}
