"""Two things that must be set up on import, for minirc to follow a student's changes.

Each file holds its own reference to the functions that it imports. So by Python's rules,
`nn.gelu = mine` would change nothing that the layers call, and would not say so. And a file may be
saved again while a program runs, which changes nothing in that program.
"""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = Path(__file__).parent
NOT_IN_MODELS = {"checker", "cli", "course", "lab", "optim", "pages", "training", "viz"}

# For changed_code.py: the files that a model, a tokenizer or a twin can run, as they are now.
sources = {
    str(path): path.read_bytes()
    for entry in PACKAGE.iterdir()
    if entry.name not in NOT_IN_MODELS
    for path in [entry, *entry.rglob("*.py")]
    if path.suffix == ".py" and path.stem.isidentifier()  # editors leave files like ".#gru.py"
}


class Forwarding(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        super().__setattr__(name, value)
        if callable(old):
            for path, module in list(sys.modules.items()):
                if path.split(".")[0] == "minirc" and vars(module).get(name) is old:
                    vars(module)[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled by name, as any module is, when a plugin that imports it goes to a worker."""
        return importlib.import_module, (self.__name__,)


def forward_assignments(package: str) -> None:
    """From now on, replacing a function or class of `package` replaces it all over minirc."""
    sys.modules[package].__class__ = Forwarding
