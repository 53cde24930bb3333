"""Settings that make a process spend less time on freeing memory. The commands call these."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def reuse_freed_memory() -> None:
    """Have Linux's allocator keep freed arrays for the next step. Does nothing on other systems.

    By default it hands large blocks back to the kernel, and every step then pays a page fault for
    each 4 kB that it gets again. The price is that the process never shrinks from its peak.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_ARENA_MAX, 1)  # or each thread would keep freed arrays of its own
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    """Hand what has been freed back to the kernel now, for other processes to use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def collect_garbage_seldom() -> None:
    """A graph has no cycles, so Python's search for them finds nothing in it.

    By default it searches after every 700 new objects, which takes a third of a plain GRU's time.
    """
    gc.set_threshold(100_000)
