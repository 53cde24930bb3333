"""Named arrays in the safetensors format.

Eight bytes give the length of a JSON header. The header gives each array's type, shape and place
among the bytes that follow it. Arrays go straight between memory and the file, with no copy: a
model that only just fits can be saved, and one that does not fit raises a plain MemoryError. The
safetensors package, which the tests compare with, panics at that point.
"""

import json
import math
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from minirc.autograd import Array
from minirc.files.writing import PathLike, replacing

TYPES = {"BOOL": "|b1", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{kind}{8 * size}": np.dtype(f"<{kind.lower()}{size}").str
    for kind in "IU"
    for size in (1, 2, 4, 8)
}
NAMES = {code: name for name, code in TYPES.items()}
MAX_HEADER = 100_000_000  # the format's own limit, in bytes


def write_arrays(path: PathLike, arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> None:
    names = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # keeps all aligned
    header: dict[str, Any] = {"__metadata__": dict(metadata)}
    end = 0
    for name in names:
        array = arrays[name]
        start, end = end, end + array.nbytes
        dtype = NAMES[array.dtype.str]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(arrays[name].ravel().data)


def read_header(file: BinaryIO) -> tuple[dict[str, str], dict[str, Any]]:
    """The metadata, and the entry of each array. Leaves `file` at the first array."""
    length = int.from_bytes(file.read(8), "little")
    if not 0 < length <= min(MAX_HEADER, _bytes_left(file)):
        raise ValueError("it does not start with a complete header")
    entries = {**json.loads(file.read(length))}
    return entries.pop("__metadata__", None) or {}, entries


def read_arrays(file: BinaryIO, entries: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays that follow a header. They must fill the rest of the file exactly."""
    arrays, end, size = {}, 0, _bytes_left(file)
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, count = np.dtype(TYPES[entry["dtype"]]), math.prod(entry["shape"])
        start, end = end, end + count * dtype.itemsize
        if entry["data_offsets"] != [start, end] or not start <= end <= size:
            raise ValueError(f"the bytes of {name} are missing")
        arrays[name] = np.empty(entry["shape"], dtype)
        file.readinto(arrays[name].ravel().data)  # type: ignore[attr-defined]
    if end != size:
        raise ValueError("bytes follow its last array")
    return arrays


def _bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()
