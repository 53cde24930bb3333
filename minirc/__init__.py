"""Attention from scratch: a small autograd engine on NumPy, up to readers for SQuAD."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from minirc import autograd, fused, nn  # noqa: F401 (twins must attach before a layer is patched)
from minirc.autograd import *  # noqa: F403
from minirc.autograd.further.numeric import abs as abs
from minirc.autograd.further.numeric import max as max
from minirc.autograd.further.numeric import min as min
from minirc.autograd.further.numeric import sum as sum
from minirc.errors import InputError, ShapeError
from minirc.patching import forward_assignments

__version__ = "0.3.0"

# The engine and the layers are loaded now, and the rest on first use.
_LATER = {
    "checker": ["GradcheckError", "GradcheckReport", "gradcheck"],
    "models.same_code": ["allow_changed_code"],
    "models.weights": ["load", "save"],
    "reader": ["Answer", "Reader"],
}

# abs, max, min and sum are left out, so that `from minirc import *` keeps Python's own.
__all__ = ["InputError", "ShapeError", "nn", "optim"]
__all__ += autograd.__all__ + [name for names in _LATER.values() for name in names]

if TYPE_CHECKING:
    from minirc import optim
    from minirc.checker import GradcheckError as GradcheckError
    from minirc.checker import GradcheckReport as GradcheckReport
    from minirc.checker import gradcheck as gradcheck
    from minirc.models.same_code import allow_changed_code as allow_changed_code
    from minirc.models.weights import load as load
    from minirc.models.weights import save as save
    from minirc.reader import Answer as Answer
    from minirc.reader import Reader as Reader
else:

    def __getattr__(name):
        for module, names in _LATER.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"minirc.{module}"), name)
                return globals()[name]
        if name.isidentifier() and name[0] != "_" and importlib.util.find_spec(f"minirc.{name}"):
            return importlib.import_module(f"minirc.{name}")
        raise AttributeError(f"module 'minirc' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


forward_assignments(__name__)  # `minirc.softmax = mine` reaches the layers that call softmax
