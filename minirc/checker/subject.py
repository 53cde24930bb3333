"""The function under test and its inputs, set up so that checking them leaves no trace."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from minirc.autograd.support import random
from minirc.autograd.support.device import beside, device_of
from minirc.autograd.support.modes import switched, updating
from minirc.autograd.tensor import Tensor
from minirc.checker.results import GradcheckError


@dataclass(frozen=True)
class Subject:
    """`call()` computes something from the float64 Tensors in `leaves`, the same every time."""

    call: Callable[[], Any]
    leaves: dict[Tensor, str]  # each with its name


@contextmanager
def prepared(
    fn: Callable[..., Any], inputs: tuple[Any, ...], options: dict[str, Any], floats: bool = True
) -> Iterator[Subject]:
    """Find what has a gradient in `fn(*inputs, **options)`. Afterwards, all is as it was."""
    leaves: dict[Tensor, str] = {}
    undo, rewind = ExitStack(), bookmark_randomness()

    def borrow(parameter: Tensor, name: str) -> None:
        """A layer holds on to its Parameter, so the copy has to go inside that."""
        if parameter not in leaves:
            undo.callback(vars(parameter).update, dict(vars(parameter)))
            parameter.data = parameter.data.astype(np.float64)
            if parameter.requires_grad:
                leaves[parameter] = name if name not in leaves.values() else f"{name}'"

    def adopt(value: Any, name: str) -> Any:
        if _is_module(value):
            for path, parameter in value.named_parameters():
                borrow(parameter, f"{name}.{path}" if name else path)
        elif isinstance(value, Tensor) and type(value) is not Tensor and value.requires_grad:
            borrow(value, name)
        elif type(value) in (list, tuple) and any(isinstance(x, Tensor) for x in value):
            return type(value)(adopt(x, f"{name}[{i}]") for i, x in enumerate(value))
        elif (floats or not isinstance(value, float)) and (array := floats_in(value)) is not None:
            value = Tensor(array.astype(np.float64), requires_grad=True)
            leaves[value] = name
        return value

    def call() -> Any:
        rewind()
        return fn(*arguments, **keywords)

    # A step may well overflow, or leave the domain.
    with undo, np.errstate(all="ignore"), switched(updating, False):
        undo.callback(rewind)
        arguments = list(map(adopt, inputs, argument_names(fn, len(inputs))))
        keywords = {k: adopt(x, k) if isinstance(x, Tensor) else x for k, x in options.items()}
        if _is_module(owner := getattr(fn, "__self__", fn)):
            adopt(owner, "")
        if not leaves:
            raise GradcheckError(
                "There is no input to check.",
                "no input",
                "Pass Tensors, float arrays or a Module, as in gradcheck(fn, x) or "
                "gradcheck(lambda model: model.loss(batch), model). Integers and booleans are "
                "treated as ids and masks.",
            )
        yield Subject(call, leaves)


def argument_names(fn: Callable[..., Any], count: int) -> list[str]:
    """What `fn` calls its first `count` arguments."""
    try:
        parameters = inspect.signature(getattr(fn, "forward", fn)).parameters.values()
    except (TypeError, ValueError):
        return [f"input {i}" for i in range(count)]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "inputs")
    return names[:count] + [f"{rest}[{i}]" for i in range(count - len(names))]


def _is_module(value: Any) -> bool:
    return hasattr(value, "named_parameters")  # the checker does not import nn


def floats_in(value: Any) -> Any:
    """`value` as an array if it holds floats. Masks, ids and all else give None."""
    if isinstance(value, Tensor):
        return value.data
    if isinstance(value, float | np.floating | list):
        try:
            value = np.asarray(value)
        except ValueError:  # a ragged list
            return None
    is_array = isinstance(value, np.ndarray) or device_of(value) == "cuda"
    return value if is_array and value.dtype.kind == "f" else None


def bookmark_randomness() -> Callable[[], None]:
    """Returns a function that takes minirc's generator, and `np.random`'s, back to this point."""
    ours, numpys = random.generator.bit_generator.state, np.random.get_state(legacy=False)
    numpys["state"]["key"] = numpys["state"]["key"].tolist()  # NumPy reads a list far faster

    def rewind() -> None:
        random.generator.bit_generator.state = ours
        np.random.set_state(numpys)

    return rewind


@contextmanager
def holding(leaf: Tensor, value: Any) -> Iterator[None]:
    """Let `leaf` hold other values for a while. A graph that was recorded earlier stays valid."""
    data, version = leaf.data, leaf.version
    leaf.data = beside(value, data)
    try:
        yield
    finally:
        leaf.data, leaf.version = data, version
