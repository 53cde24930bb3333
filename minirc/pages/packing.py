"""Matrices as short text. values.js reads them."""

import base64
import zlib

import numpy as np

from minirc.autograd import Array

FINE = 8192  # a matrix of up to this many values gets two bytes for each, and a larger one gets one
THUMBNAIL = 32  # pixels along each side, at most


def pack(values: Array) -> str:
    """A float32 step for each row, then each value as a whole number of its row's steps.

    With one byte, a step is 1/127 of the row's largest size. Most values then round to 0, and
    compress well.
    """
    kind = np.dtype("<i2" if values.size <= FINE else "i1")
    most = np.iinfo(kind).max
    steps = np.abs(values).max(axis=1, keepdims=True).astype("<f4") / most
    counts = np.rint(values / np.where(steps > 0, steps, 1)).clip(-most, most).astype(kind)
    return base64.b64encode(zlib.compress(steps.tobytes() + counts.tobytes(), 4)).decode()


def thumbnail(weights: Array) -> tuple[int, str]:
    """A small picture's width, and a byte for each pixel: the root of its block's largest weight.

    A mean would wash out a thin line, such as that of a head which looks one word back.
    """
    for axis, size in enumerate(weights.shape):
        starts = np.arange(min(size, THUMBNAIL)) * size // min(size, THUMBNAIL)
        weights = np.maximum.reduceat(weights, starts, axis=axis)
    pixels = np.rint(255 * np.sqrt(weights.clip(0, 1))).astype(np.uint8)
    return pixels.shape[1], base64.b64encode(pixels.tobytes()).decode()
