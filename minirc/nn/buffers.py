"""Finding and replacing what a layer's attributes hold, or a cache's, also in lists and dicts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minirc.autograd import Tensor
from minirc.autograd.support.device import device_of


def replace_items(value: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """Put `change(path, x)` for each item x, however deep. Lists and dicts change in place."""
    if isinstance(value, tuple):
        items = replace_items(list(value), change, path)
        same = all(new is old for new, old in zip(items, value, strict=True))
        return value if same else getattr(value, "_make", tuple)(items)
    if not isinstance(value, list | dict):
        return change(path, value)
    for key, old in list(value.items() if isinstance(value, dict) else enumerate(value)):
        if (new := replace_items(old, change, f"{path}.{key}".lstrip("."))) is not old:
            value[key] = new
    return value


def arrays_in(value: Any) -> dict[str, Any]:
    """Each Tensor and array of numbers in `value`, by its dotted path."""
    found: dict[str, Any] = {}
    replace_items(value, lambda path, x: found.setdefault(path, x) if is_array(x) else x)
    return found


def is_array(x: Any) -> bool:
    known = isinstance(x, Tensor | np.ndarray | np.generic) or device_of(x) == "cuda"
    return known and x.dtype.kind in "biuf"
