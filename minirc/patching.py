"""Making `nn.gelu = mine` do what a student means by it, and telling later that it was done.

Each file holds its own reference to the functions that it imports. So by Python's rules, assigning
to a package's name would change nothing that the layers call, and would not say so.
"""

import inspect
import sys
from types import ModuleType
from typing import Any

WATCHED = ("minirc.autograd.", "minirc.nn.", "minirc.reader.model", "minirc.reader.layers.")
_shipped: dict[str, Any] = {}


class Forwarding(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        super().__setattr__(name, value)
        if callable(old):
            for module in _modules():
                if vars(module).get(name) is old:
                    vars(module)[name] = value


def forward_assignments(package: str) -> None:
    """From now on, replacing a function or class of `package` replaces it all over minirc."""
    sys.modules[package].__class__ = Forwarding


def note_definitions() -> None:
    """Remember the functions that compute a model's answers, as minirc has them."""
    _shipped.update(_definitions())


def patched() -> list[str]:
    """The names of those that have been replaced since."""
    now = _definitions()
    return sorted({name.split(":")[1] for name, x in _shipped.items() if now.get(name, x) is not x})


def _definitions() -> dict[str, Any]:
    """Every function and method that the watched files hold now, as "module:name"."""
    found: dict[str, Any] = {}
    for module in _modules():
        if module.__name__.startswith(WATCHED):
            for name, value in vars(module).items():
                if inspect.isclass(value) and value.__module__ == module.__name__:
                    found |= {
                        f"{module.__name__}:{name}.{key}": x
                        for key, x in inspect.getmembers_static(value, callable)
                    }
                elif callable(value) and not inspect.isclass(value):
                    found[f"{module.__name__}:{name}"] = value
    return found


def _modules() -> list[ModuleType]:
    return [module for name, module in list(sys.modules.items()) if name.split(".")[0] == "minirc"]
