"""NumPy or CuPy: the one place that knows there are two kinds of array.

`np.exp`, `np.where` and the like hand a CuPy array over to CuPy, so most code just says `np`.
Only making a new array needs `array_module`, and only masks and constants need `beside`.
"""

import importlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minirc.errors import InputError

Array = NDArray[Any]  # or a CuPy array, which has the same interface
Mask = NDArray[np.bool_]  # True keeps


def device_of(array: object) -> str:
    return "cuda" if hasattr(array, "__cuda_array_interface__") else "cpu"


def array_module(array: object) -> Any:
    """`numpy` or `cupy`, whichever `array` belongs to."""
    return np if device_of(array) == "cpu" else _cupy()


def to_device(array: Any, device: str) -> Array:
    """`array`, or a list or a number, as an array on "cpu" or "cuda". Copies only if it must."""
    if device == "cpu":
        return np.asarray(array) if device_of(array) == "cpu" else array.get()
    if device == "cuda":
        return _cupy().asarray(array)
    raise InputError(f"unknown device {device!r}: use 'cpu' or 'cuda'")


def beside(array: Any, other: Array) -> Array:
    """`array` on the device where `other` is."""
    return to_device(array, device_of(other))


@cache
def _cupy() -> Any:
    advice = (
        "It takes an NVIDIA GPU, its driver, and CuPy: in the minirc checkout, run "
        '`pip install ".[cuda12]"` or `pip install ".[cuda13]"`, for the CUDA version '
        "that `nvidia-smi` shows. Or use device 'cpu'."
    )
    try:
        cupy = importlib.import_module("cupy")
        if cupy.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("CuPy finds no device")
    except (ImportError, RuntimeError) as error:
        raise InputError(f"device 'cuda' is not available ({error}). {advice}") from error
    return cupy
