"""Memory that several processes see. It has no file, so even a killed run leaves nothing behind."""

import mmap
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from minirc.autograd import Array, Tensor

Address = tuple[int | str, int]  # an inherited file descriptor or, on Windows, a name; the size
ALIGNMENT = 64  # bytes


@contextmanager
def new_block(
    tensors: Sequence[Tensor], copies: int
) -> Iterator[tuple[mmap.mmap, Address, list[int]]]:
    """Room for so many copies of the Tensors, its address, and what a child has to inherit."""
    size = copies * sum(map(_room, tensors))
    if sys.platform == "win32":
        address = f"minirc-{uuid.uuid4()}", size
        yield attached(address), address, []
        return
    in_memory = hasattr(os, "memfd_create")
    with open(os.memfd_create("minirc"), "r+b") if in_memory else tempfile.TemporaryFile() as file:
        file.truncate(size)
        yield attached((file.fileno(), size)), (file.fileno(), size), [file.fileno()]


def attached(address: Address) -> mmap.mmap:
    where, size = address
    if sys.platform == "win32":
        return mmap.mmap(-1, size, tagname=str(where))
    return mmap.mmap(int(where), size)


def views(memory: mmap.mmap, tensors: Sequence[Tensor], copies: int) -> list[list[Array]]:
    """For each copy, an array like that of each Tensor."""
    blocks: list[list[Array]] = [[] for _ in range(copies)]
    offset = 0
    for block in blocks:
        for x in tensors:
            block.append(np.ndarray(x.shape, x.dtype, memory, offset))
            offset += _room(x)
    return blocks


def _room(x: Tensor) -> int:
    return (x.data.nbytes // ALIGNMENT + 1) * ALIGNMENT
