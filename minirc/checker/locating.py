"""Find the faulty line of a wrong backward: follow the chain rule, and then try repairs."""

import io
import linecache
import logging
import traceback
import warnings
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from time import monotonic
from typing import Any

import numpy as np

from minirc.autograd.support.modes import recording, switched
from minirc.autograd.tensor import Node, Tensor
from minirc.checker.chain import Chain, Value
from minirc.checker.repairs import repair
from minirc.checker.results import GradcheckError
from minirc.checker.source import COPY, Source
from minirc.checker.trial import OutOfTime, Trial

search_seconds = ContextVar("search_seconds", default=4.0)


def locate(error: GradcheckError, node: Node, check: Callable[..., Any]) -> None:
    """Add to `error` what can be shown in the time allowed. Without source, that is nothing."""
    forward: Any = node.primitive.forward
    with suppress(Exception, OutOfTime), switched(recording, True), ExitStack() as silence:
        silence.enter_context(redirect_stdout(io.StringIO()))
        silence.enter_context(redirect_stderr(io.StringIO()))
        silence.enter_context(warnings.catch_warnings(action="ignore"))
        silence.callback(logging.disable, logging.root.manager.disable)
        logging.disable()

        inputs = [Tensor(x.numpy().astype(np.float64), x.requires_grad) for x in node.inputs]
        trial = Trial(Source(forward), inputs, node.options, monotonic() + search_seconds.get())
        outputs = map(trial.run, [forward, trial.source.copy({})])
        ours, copys = ([trial.loss(y), trial.claimed(y)] for y in outputs)
        if not np.array_equal(ours, copys, equal_nan=True):
            return  # the file has changed since this code was loaded

        chain, broken = Chain(trial), None
        if error.__cause__:  # the backward raised that, or the engine refused what it returned
            _point(error, *chain.last_line())
            for frame in traceback.extract_tb(trial.crash.__traceback__):
                if frame.filename.startswith(COPY):
                    _point(error, frame.filename.removeprefix(COPY), frame.lineno)
        elif error.analytic is not None and not trial.close(chain.claimed, trial.slope):
            broken = _explain(error, chain)
        if mended := repair(trial, chain.suspects(broken), check):
            place, (error.repair, cause) = mended
            _point(error, *place.line)
            if cause and error.cause in (None, "missing term"):
                error.cause, error.advice = cause, "An edit of this kind makes the check pass."


def _explain(error: GradcheckError, chain: Chain) -> Value | None:
    """Say where the chain rule breaks, and return the backward's value there."""
    steps, (broken, s) = [], chain.broken() or (None, None)
    if broken and s:
        if right := chain.last_right(broken):
            steps.append(f"{right[0].place} is the gradient of {right[1].place}.")
        steps.append(f"{broken.place} is used as the gradient of {s.place}, but it is not.")
        error.step = "\n".join(steps)
    _point(error, *(broken.place.line if broken else chain.last_line()))
    if paths := " or ".join(map(str, chain.missing())):
        error.step = "\n".join([*steps, f"No gradient comes back through {paths}."])
        if not error.cause:
            error.cause, error.advice = "missing term", "Add the gradient that comes back that way."
    return broken


def _point(error: GradcheckError, file: Any = None, line: Any = None) -> None:
    error.faulty_file, error.faulty_line = file, line
    error.faulty_code = file and linecache.getline(file, line).strip()
