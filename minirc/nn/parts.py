"""Parts: the layers that can fill a model's slots, by name. Yours are registered as ours are."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from minirc.errors import InputError

Maker = TypeVar("Maker", bound=Callable[..., Any])


class Parts(dict[str, dict[str, Callable[..., Any]]]):
    """For each slot of one kind of model, the parts that can fill it: `parts[slot][name]`."""

    def __init__(self, model: str, *slots: str) -> None:
        super().__init__({slot: {} for slot in slots})
        self.model = model

    def register(self, slot: str, name: str) -> Callable[[Maker], Maker]:
        """Decorator that registers a Module class, or a function that makes one, as `--SLOT NAME`.

        It is called with the number of input features. Further arguments are filled in by name,
        from the model's options; one named `config` gets all of them.
        """
        if slot not in self:
            raise InputError(f"{self.model} has no slot {slot!r}; choose from {', '.join(self)}")
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)):
            raise InputError(f"{name!r} cannot name a part; use letters, digits, - and _")

        def register(maker: Maker) -> Maker:
            if is_ours(self[slot].get(name)) and not is_ours(maker):
                raise InputError(
                    f"minirc has its own {slot} part {name!r}; give yours another name"
                )
            self[slot][name] = maker
            return maker

        return register

    def find(self, slot: str, name: object) -> Callable[..., Any]:
        if not (isinstance(name, str) and name in self[slot]):
            raise InputError(
                f"--{slot.replace('_', '-')} must be one of {', '.join(self[slot])}, not {name!r}. "
                f"If {name!r} is a part of your own, name the file that registers it with --plugin "
                "FILE.py or, in Python, import that file first"
            )
        return self[slot][name]

    def make(self, slot: str, name: str, features: int, offered: Mapping[str, Any]) -> Any:
        """A new layer, which is given those of the `offered` options that it asks for."""
        maker = self.find(slot, name)
        options = {key: offered[key] for key in asked_for(maker) if key in offered}
        try:
            inspect.signature(maker).bind(features, **options)
        except TypeError as error:
            raise InputError(
                f"the {slot} part {name!r} cannot be made ({error}). Write `__init__(self, "
                "features)`; further arguments need a default, or one of these names: "
                + ", ".join(offered)
            ) from error
        return maker(features, **options)


def asked_for(maker: Callable[..., Any]) -> list[str]:
    """The names of its arguments after the first. `**options` asks for what its base class does."""
    parameters = list(inspect.signature(maker).parameters.values())
    names = [parameter.name for parameter in parameters[1:]]
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
        names += [name for base in getattr(maker, "__bases__", ()) for name in asked_for(base)]
    return names


def is_ours(definition: object) -> bool:
    return getattr(definition, "__module__", "").split(".")[0] == "minirc"
