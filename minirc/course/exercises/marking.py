"""The checks that mark an exercise. Each raises an AssertionError whose message is the hint."""

from types import ModuleType
from typing import Any

import numpy as np

from minirc.autograd import Array, Primitive, Tensor
from minirc.checker import gradcheck
from minirc.checker.subject import argument_names
from minirc.checker.trace import tensors_in
from minirc.course.attention_check import check_attention


class Marker:
    """Holds a student's work beside the solution."""

    def __init__(self, work: ModuleType, solution: ModuleType) -> None:
        self.work, self.solution, self.rng = work, solution, np.random.default_rng(0)

    def normal(self, *shape: int) -> Array:
        return self.rng.normal(size=shape).round(2)  # short enough to print

    def call(self, name: str, *inputs: Any, **options: Any) -> None:
        """The forward has to give the solution's values, and the backward to pass gradcheck."""
        theirs, ours = required(self.work, name), getattr(self.solution, name)
        if isinstance(ours, Primitive) and not isinstance(theirs, Primitive):
            raise AssertionError(f"Keep `@primitive` on `{name}`: the backward is yours to write.")

        def forward(fn: Any) -> list[Array]:
            tensors = [Tensor(x.copy()) if _is_floats(x) else x for x in inputs]
            return [y.numpy() for y in tensors_in(fn(*tensors, **options))]

        if problem := _mismatch(forward(theirs), forward(ours)):
            given = dict(zip(argument_names(ours, len(inputs)), inputs, strict=True)) | options
            lines = [f"The forward of `{name}` is wrong: {problem}."]
            raise AssertionError("\n  ".join(lines + [_described(*item) for item in given.items()]))
        gradcheck(theirs, *inputs, **options)

    def attention(self, causal: bool = False, cross: bool = False) -> None:
        """The rules of attention come first, since they say more than a wrong number does."""
        check_attention(required(self.work, "attention"), features=2, causal=causal, cross=cross)
        queries = [self.normal(2, 5, 3)] if cross else []
        mask = np.array([[True, True, True, False], [True, False, True, True]])
        self.call("attention", *queries, self.normal(2, 4, 3), mask)


def required(work: ModuleType, name: str) -> Any:
    if not hasattr(work, name):
        raise AssertionError(f"The file has to define `{name}`, as the starter did.")
    return getattr(work, name)


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _mismatch(actual: list[Array], expected: list[Array]) -> str | None:
    if len(actual) != len(expected):
        return f"it returns {len(actual)} Tensors, expected {len(expected)}"
    for i, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        what = f"result {i}" if len(expected) > 1 else "the result"
        if got.shape != wanted.shape:
            return f"{what} has shape {got.shape}, expected {wanted.shape}"
        wrong = ~np.isclose(got, wanted, rtol=1e-6, atol=1e-7)
        for index in map(tuple, np.argwhere(wrong).tolist()):
            return (
                f"{what} at {index} is {got[index]:.7g}, expected {wanted[index]:.7g} "
                f"({wrong.sum()} of {wrong.size} entries differ)"
            )
    return None


def _described(name: str, value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{name} = {value}"
    return f"{name} = {value.tolist()}" if value.size <= 16 else f"{name} has shape {value.shape}"


def check_engine(work: ModuleType) -> None:
    """Run formulas through the student's engine for single numbers, and through minirc's."""
    for formula in FORMULAS:
        values = [required(work, "Value")(data) for data in (2.0, 3.0)]
        tensors = [Tensor(data, requires_grad=True) for data in (2.0, 3.0)]
        theirs, ours = _evaluate(formula, *values), _evaluate(formula, *tensors)
        required(work, "backward")(theirs)
        ours.backward()
        pairs: dict[str, Any] = {"L": (theirs.data, ours.data)} | {
            f"dL/d{name}": (value.grad, tensor.grad)
            for name, value, tensor in zip("xy", values, tensors, strict=True)
        }
        for what, (got, wanted) in pairs.items():
            if not np.isclose(got, wanted):
                steps = "; ".join(["x = 2", "y = 3", *formula])
                raise AssertionError(f"For {steps}: {what} is {got:g}, expected {wanted:g}.")


FORMULAS = [
    ("L = x * y",),
    ("h = x * y", "L = h * h"),
    ("h = x * y", "g = h * h", "L = g + h"),
    ("h = x * y", "g = h * h", "L = h + g"),
    ("h = x + y", "g = h * x", "f = g * y", "e = f + g", "d = h * e", "L = d + f"),
]


def _evaluate(formula: tuple[str, ...], x: Any, y: Any) -> Any:
    values = {"x": x, "y": y}
    for step in formula:
        result, _, a, sign, b = step.split()
        values[result] = values[a] + values[b] if sign == "+" else values[a] * values[b]
    return values["L"]
