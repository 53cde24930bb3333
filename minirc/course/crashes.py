"""Somebody's code has raised an exception: in which of their lines, and why."""

import ast
import inspect
import linecache
import re
import sys
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple

from minirc.errors import InputError


class Cause(NamedTuple):
    name: str  # a few fixed words, by which a class's mistakes are counted
    advice: str

    def __str__(self) -> str:
        return f"Likely cause: {self.name}. {self.advice}"


MASK_AXIS = Cause(
    "mask on the wrong axis",
    "Padding is among the keys, the last axis of the scores. A (batch, keys) mask needs "
    "mask[:, None, :]; mask[:, :, None] hides queries.",
)
NO_RETURN = Cause("missing return", "A function that ends without `return` gives None.")
# Each pattern is sought in the exception's message, followed by the line that raised it.
CAUSES = {
    r"softmax mask has shape \(\d+, \d+, 1\)|broadcast.*mask\[(:, ?:|\.\.\.), ?None\]": MASK_AXIS,
    r"softmax mask has shape": Cause(
        "mask without an axis for the queries", "Give it an axis of size 1 where the queries are."
    ),
    r"a mask is a boolean array|ufunc '(bitwise_and|invert)'": Cause(
        "mask that is not boolean", "Join masks with &. np.tri gives floats unless dtype=bool."
    ),
    r"does not support ufuncs|NumPy would cut this Tensor": Cause(
        "NumPy on a Tensor", "NumPy records no graph. Use minirc's: x.exp(), minirc.concatenate."
    ),
    r"NoneType": NO_RETURN,
    r"must return an array for each": Cause(
        "wrong number of gradients", "Return one for each positional argument, in their order."
    ),
    r"gave a gradient of shape": Cause(
        "gradient of the wrong shape", "Each gradient has the shape of its argument."
    ),
    r"core dimension|not aligned|(Value|Shape)Error: matmul": Cause(
        "sizes of a product do not fit",
        "In a @ b, the last axis of a meets the second-last axis of b. Is a transpose missing, or "
        "are the two in the wrong order?",
    ),
    r"broadcast": Cause(
        "shapes do not broadcast",
        "Axes are lined up from the right. Keep a summed axis with keepdims=True, or put one in "
        "with [:, None].",
    ),
    r"same number of dimensions": Cause(
        "missing axis",
        "Arrays that are joined must have the same number of axes. Add one with [:, None].",
    ),
    r"cannot reshape": Cause("reshape to the wrong size", "Take each size from the input's shape."),
    r"(Name|UnboundLocal)Error": Cause("unknown name", "Is it misspelt, or not imported?"),
    r"MemoryError": Cause("out of memory", "Is an array far larger than the inputs?"),
}


def explained(error: BaseException) -> tuple[list[str], Cause | None]:
    """What to say after the error's own message: their line and the cause, as far as known."""
    frames = [place for link in _chain(error) for place in _their_frames(link)]
    message, lines, text = described(error), [], ""
    cause = None
    if frames:
        frame, number = frames[-1]
        text = linecache.getline(frame.f_code.co_filename, number).strip()
        lines = [f"In line {number}: {text}".removesuffix(": ")]
        if any(isinstance(link, ValueError) for link in _chain(error)):
            cause = _reversed_batch(frame, number)
    found = (c for sign, c in CAUSES.items() if re.search(sign, f"{message} {text}", re.DOTALL))
    cause = cause or next(found, None)
    return [*lines, str(cause)] if cause else lines, cause


@contextmanager
def reported(opening: str) -> Iterator[None]:
    """A crash inside becomes a message for the code's author, with their line."""
    try:
        yield
    except Exception as error:
        raise InputError("\n  ".join([opening + described(error), *explained(error)[0]])) from error


def described(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).rstrip().removeprefix("minirc.errors.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _their_frames(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    for frame, number in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("minirc", "numpy", *sys.stdlib_module_names):
            yield frame, number


def _reversed_batch(frame: FrameType, last: int) -> Cause | None:
    """`.T` on something with three axes or more, in this function and up to the failing line."""
    try:
        source, first = inspect.getsourcelines(frame.f_code)
        tree = ast.parse(textwrap.dedent("".join(source)))
    except (OSError, SyntaxError):
        return None
    variables = frame.f_locals
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr == "T":
            number = max(first, 1) + node.lineno - 1
            parts = list(ast.walk(node.value))
            axes = [getattr(variables.get(getattr(part, "id", "")), "ndim", 0) for part in parts]
            indexed = any(isinstance(part, ast.Subscript) for part in parts)
            if number <= last and max(axes) >= 3 and not indexed:
                return Cause(
                    ".T on a batch",
                    f"`{ast.unparse(node)}` in line {number} reverses all the axes, the batch's "
                    "too. `.mT` transposes each matrix in a batch.",
                )
    return None
