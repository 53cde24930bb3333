"""NumPy or CuPy: the one place that knows there are two kinds of array.

`np.exp`, `np.where` and the like hand a CuPy array over to CuPy, so most code just says `np`.
Only making a new array needs `array_module`, and only masks and constants need `constant`.

The host sends a GPU its work without waiting for it. It has to wait only to read a value, as `if`
does. So ids and masks stay on the host, where checking them is free, until an operation needs them.
"""

import importlib
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minirc.errors import InputError

Array = NDArray[Any]  # or a CuPy array, which has the same interface
Mask = NDArray[np.bool_]  # True keeps


def device_of(array: object) -> str:
    kind: Any = type(array)  # asked of the array itself, CuPy would build a dict each time
    return "cpu" if kind is np.ndarray else _device_of_kind(kind)


@lru_cache
def _device_of_kind(kind: Any) -> str:
    return "cuda" if hasattr(kind, "__cuda_array_interface__") and hasattr(kind, "get") else "cpu"


def array_module(array: object) -> Any:
    """The module of `array`, `numpy` or `cupy`. Use it to make new arrays on the same device."""
    return np if type(array) is np.ndarray or device_of(array) == "cpu" else _cupy()


def to_device(array: Any, device: str) -> Array:
    """`array`, or a list or a number, as an array on "cpu" or "cuda". Copies only if it must."""
    if device == "cpu":
        return np.asarray(array) if device_of(array) == "cpu" else array.get()
    if device == "cuda":
        return _cupy().asarray(array)
    raise InputError(f"unknown device {device!r}: use 'cpu' or 'cuda'")


def beside(array: Any, other: Array) -> Array:
    """`array` on the device where `other` is."""
    if type(array) is type(other) is np.ndarray:
        return array
    return to_device(array, device_of(other))


def constant(array: Any, other: Array) -> Array:
    """`beside`, for an array that nobody will write to.

    A GPU keeps the latest small ones. So a mask, or a table of angles, is uploaded once and not by
    every layer in every step.
    """
    if type(other) is np.ndarray or device_of(array) == "cuda" or device_of(other) == "cpu":
        return beside(array, other)
    array = np.asarray(array)
    if array.nbytes > 2**20 or array.dtype.kind not in "biuf":
        return beside(array, other)
    return _uploaded(_cupy(), array.tobytes(), array.shape, array.dtype)


@lru_cache(maxsize=128)
def _uploaded(cupy: Any, data: bytes, shape: tuple[int, ...], dtype: Any) -> Array:
    return cupy.asarray(np.frombuffer(data, dtype).reshape(shape))


@cache
def _cupy() -> Any:
    """CuPy, once it has shown that it can compute here."""
    fix = (
        "It needs an NVIDIA GPU, its driver, and CuPy: in the minirc checkout, run `pip install "
        '".[cuda12]"`, or see docs/gpu.md'
    )
    try:
        cupy = importlib.import_module("cupy")
        fix = "CuPy is installed, so check that `nvidia-smi` lists a GPU, with a recent driver"
        if cupy.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("CuPy finds no device")
        fix = (
            "CuPy sees the GPU but cannot compute on it. If CUDA's libraries are missing, add them "
            'with `pip install ".[cuda12]"` if `pip list` shows cupy-cuda12x, or ".[cuda13]" for '
            "cupy-cuda13x. Never install both"
        )
        x = cupy.asarray(np.ones((2, 2), np.float32))
        (cupy.exp(x) @ x).get()  # CuPy loads its compiler and cuBLAS only when they are first used
    except Exception as error:  # its errors have no other base in common
        raise InputError(
            f"device 'cuda' is not available ({error}). {fix}. Or use device 'cpu'."
        ) from error
    return cupy


def agree(a: Array, b: Array, tolerance: float, least: float = 0.01) -> bool:
    """Whether they differ by no more than this share of b's largest entry, or of `least`."""
    a, b = to_device(a, "cpu"), to_device(b, "cpu")
    allowed = tolerance * float(abs(b[np.isfinite(b)]).max(initial=least))
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=allowed, equal_nan=True)
