"""Finding and replacing the Tensors and arrays in a layer's attributes, or in a cache's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minirc.autograd import Tensor
from minirc.autograd.support.device import device_of


def replace_arrays(value: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """Put `change(path, x)` for each Tensor or array x. Lists and dicts change in place."""
    if isinstance(value, Tensor | np.ndarray | np.generic) or device_of(value) == "cuda":
        return change(path, value) if value.dtype.kind in "biuf" else value
    if isinstance(value, tuple):
        items = replace_arrays(list(value), change, path)
        same = all(new is old for new, old in zip(items, value, strict=True))
        return value if same else getattr(value, "_make", tuple)(items)
    if isinstance(value, list | dict):
        for key, old in list(value.items() if isinstance(value, dict) else enumerate(value)):
            if (new := replace_arrays(old, change, f"{path}.{key}".lstrip("."))) is not old:
                value[key] = new
    return value


def arrays_in(value: Any) -> dict[str, Any]:
    """Each Tensor and array in `value`, by its dotted path."""
    found: dict[str, Any] = {}
    replace_arrays(value, found.setdefault)
    return found
