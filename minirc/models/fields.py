"""Dataclass fields that carry their own help and limits. The command line makes flags of them."""

import math
from collections.abc import Container, Iterable
from dataclasses import field, fields
from typing import Any

from minirc.errors import InputError


def choice(default: str, *others: str, help: str) -> Any:
    return field(
        default=default, metadata={"type": str, "choices": (default, *others), "help": help}
    )


def word(default: str | None, help: str) -> Any:
    """A name whose choices are not known until the program runs."""
    return field(default=default, metadata={"type": str, "help": help})


def switch(help: str) -> Any:
    return field(default=False, metadata={"type": bool, "help": help})


def whole(default: int | None, help: str, least: int = 1, most: float = math.inf) -> Any:
    return field(default=default, metadata={"type": int, "range": (least, most), "help": help})


def real(default: float | None, help: str, least: float = 1e-9, most: float = math.inf) -> Any:
    return field(default=default, metadata={"type": float, "range": (least, most), "help": help})


def changed(options: Any, name: str, default: Any) -> Any:
    """The field `name` of the dataclass `options`, with another default."""
    return field(default=default, metadata=options.__dataclass_fields__[name].metadata)


def names_of(*kinds: Any) -> list[str]:
    return [option.name for kind in kinds for option in fields(kind)]


def take(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Remove from `options` those that are fields of the dataclass `kind`, and return them."""
    return {name: options.pop(name) for name in names_of(kind) if name in options}


def refuse(options: Container[str], names: Iterable[str], why: str) -> None:
    """No flag may be given that would do nothing. `why` has a {} for those that were."""
    if given := [flag(name) for name in names if name in options]:
        raise InputError(why.format(", ".join(given)))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def validate(options: Any) -> None:
    """Refuse the first field of the dataclass `options` that breaks its limits."""
    for option in fields(options):
        value, rules = getattr(options, option.name), option.metadata
        if not rules or (value is None and option.default is None):
            continue
        if rules["type"] is bool:
            fits, wanted = isinstance(value, bool), "True or False"
        elif "choices" in rules:
            fits, wanted = value in rules["choices"], "one of " + ", ".join(rules["choices"])
        elif rules["type"] is str:
            fits, wanted = isinstance(value, str | int), "a name"
        else:
            least, most = rules["range"]
            fits = isinstance(value, int | rules["type"]) and least <= value <= min(most, 1e18)
            wanted = "a whole number" if rules["type"] is int else "a number"
            wanted += (
                f" of {least:g} or more" if most == math.inf else f" from {least:g} to {most:,}"
            )
        if not fits:
            raise InputError(f"{flag(option.name)} must be {wanted}, not {value!r}")
