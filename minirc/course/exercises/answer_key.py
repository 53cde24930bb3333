"""Running the solution, and each known mistake, on every case. Marking needs only the numbers."""

import operator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from types import ModuleType

import numpy as np

from minirc.autograd import Primitive
from minirc.autograd.support import random
from minirc.checker.subject import argument_names
from minirc.course import crashes
from minirc.course.exercises.cases import Answer, Behaviour, Case, Exercise, Mistake
from minirc.course.exercises.running import Run
from minirc.course.exercises.sources import loaded


@lru_cache(maxsize=100)
def with_answers(exercise: Exercise) -> Exercise:
    """The exercise with an answer in each case, and without its solution."""
    if not exercise.solution:
        return exercise
    title = f"solution of {exercise.name}"
    explaining = crashes.reported(f"the {title} does not run:\n  ")
    with random.preserved(), np.errstate(all="ignore"), explaining:
        solution = loaded(exercise.solution, title)
        wrong = [(mistake, loaded(text, title)) for mistake, text in exercise.wrong_answers()]
        parts = [
            replace(part, cases=tuple(_answered(case, solution, wrong) for case in part.cases))
            for part in exercise.parts
        ]
    return replace(exercise, parts=tuple(parts), solution="", mistakes=())


def _answered(case: Case, solution: ModuleType, wrong: list[tuple[Mistake, ModuleType]]) -> Case:
    run = Run(case, solution, operator.call)
    right, known = _behaviour(run), []
    names = argument_names(run.function, len(case.inputs))
    if case.wrt and case.wrt not in names:
        raise ValueError(f"wrt={case.wrt!r} is no argument of `{case.name}`")
    if not right.outputs or any(y.dtype.kind not in "biufU" for y in right.outputs):
        expected = "numbers, arrays or text" if case.kind == "values" else "Tensors; use values()"
        raise TypeError(f"`{case.name}` does not return {expected}")
    for mistake, module in wrong:
        with suppress(Exception):  # a crash tells its own story
            found = _behaviour(Run(case, module, operator.call))
            if not (
                agree(found.outputs, right.outputs) and agree(found.gradients, right.gradients)
            ):
                known.append((mistake.cause, mistake.advice, found))
    return replace(case, answer=Answer(names, isinstance(run.function, Primitive), right, known))


def _behaviour(run: Run) -> Behaviour:
    outputs = run.forward()
    try:
        return Behaviour(outputs, run.backward() if run.case.kind == "call" else [])
    except NotImplementedError:  # a personal exercise has a forward alone
        return Behaviour(outputs)


def close(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    kinds = {got.dtype.kind, wanted.dtype.kind}
    if "f" in kinds and kinds <= set("biuf"):  # whole numbers have no rounding to excuse
        return np.isclose(got, wanted, rtol=1e-6, atol=1e-7, equal_nan=True)
    return np.asarray(got == wanted)


def agree(got: list[np.ndarray], wanted: list[np.ndarray]) -> bool:
    return len(got) == len(wanted) and all(
        a.shape == b.shape and close(a, b).all() for a, b in zip(got, wanted, strict=True)
    )
