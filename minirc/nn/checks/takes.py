"""`@takes`: a layer declares the shapes of its arguments, and others are refused.

    @takes(context="B N features", question="B M features", question_mask="B M")

A capital is an axis of any size, the same wherever it appears, and T is one of at least 1. A word
is an attribute of the layer that gives the size, and "..." is any number of axes. In place of a
shape may stand a function that checks the argument. `forward` gets its arguments unchanged.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from minirc.errors import ShapeError
from minirc.nn.checks.arguments import check_shape
from minirc.nn.checks.masks import check_padding_mask

Forward = TypeVar("Forward", bound=Callable[..., Any])
Check = Callable[[Any, Any, dict[str, int]], None]  # of (layer, argument, sizes so far)

SPOKEN = {"x": "input", "h": "state", "B": "batch", "hidden_size": "hidden"}  # in messages


def takes(**declared: str | Check) -> Callable[[Forward], Forward]:
    """Decorator for `forward`. Masks are the arguments whose names end in "mask"."""
    axes = {name: spec.split() for name, spec in declared.items() if isinstance(spec, str)}
    checks = {name: spec for name, spec in declared.items() if not isinstance(spec, str)}

    def decorate(forward: Forward) -> Forward:
        signature = inspect.signature(forward)
        names = list(signature.parameters)[1 : forward.__code__.co_argcount]
        if unknown := declared.keys() - signature.parameters.keys():
            raise TypeError(f"@takes names {sorted(unknown)}, which {forward.__name__} lacks")

        def check(layer: Any, /, *args: Any, **keywords: Any) -> dict[str, Any]:
            """Refuse the arguments, or return them by name. A fused twin calls this too."""
            given = dict(zip(names, args), **keywords)  # noqa: B905 (a keyword would slow it)
            if len(given) < len(args) + len(keywords) or names[0] not in given:
                forward(layer, *args, **keywords)  # Python says best what is wrong
            sizes = _check_shapes(layer, given, axes) if axes else {}
            for name, check_argument in checks.items():
                check_argument(layer, given.get(name), sizes)
            return given

        @wraps(forward)
        def checked(self: Any, *args: Any, **keywords: Any) -> Any:
            check(self, *args, **keywords)
            return checked.__wrapped__(self, *args, **keywords)  # which autoreload can replace

        vars(checked)["check"] = check
        return cast(Forward, checked)

    return decorate


def _check_shapes(layer: Any, given: dict[str, Any], axes: dict[str, list[str]]) -> dict[str, int]:
    """Returns the size of each capital."""
    sizes: dict[str, int] = {}
    sequences: dict[tuple[str, ...], Any] = {}  # the argument that each mask's axes belong to
    for name, letters in axes.items():
        value = given.get(name)
        if name.endswith("mask"):
            if value is not None and tuple(letters) in sequences:
                check_padding_mask(layer, name, value, sequences[tuple(letters)])
        elif value is not None or not sequences:
            _check_axes(layer, name, value, letters, sizes)
            sequences[tuple(letters[:2])] = value
        elif len(letters) == 3:  # without its memory, a layer attends to its first argument
            sequences[tuple(letters[:2])] = first = given[next(iter(axes))]
            sizes[letters[1]] = first.shape[1]
    return sizes


def _check_axes(layer: Any, name: str, x: Any, letters: list[str], sizes: dict[str, int]) -> None:
    what = f"{type(layer).__name__} {SPOKEN.get(name, name)}"
    if not hasattr(x, "shape"):
        raise TypeError(f"{what} must be a Tensor, not {type(x).__name__}")
    if letters == ["..."]:
        return
    wanted, fits = [], len(x.shape) == len(letters)
    for i, axis in enumerate(letters):
        wanted.append(sizes.get(axis) if axis.isupper() else getattr(layer, axis))
        fits = fits and wanted[i] in (None, x.shape[i])
    if not fits:
        spoken = [SPOKEN.get(a, "length" if a in ("N", "M", "T") else "features") for a in letters]
        check_shape(what, x, *zip(spoken, wanted, strict=True))
    sizes.update(zip(letters, x.shape, strict=True))
    if sizes.get("T") == 0:
        raise ShapeError(f"{what} has shape {x.shape}, expected a length of 1 or more")
