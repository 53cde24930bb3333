"""Prediction on all cores. BLAS shares out only the matrix products, and the rest runs on one."""

import contextvars
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from minirc.training.sharing import usual_count

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # they take turns in the interpreter, and each holds a batch in memory
NO_THREADS = sys.platform == "emscripten"  # Python in a browser

if NO_THREADS:
    warnings.filterwarnings("ignore", "tqdm:disabling monitor")  # its bars work without one


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """map(work, items), with one item on each core that BLAS would have used.

    BLAS is held to one thread until the last result has been taken.
    """
    if len(items) < 2 or NO_THREADS:
        yield from map(work, items)
        return
    from threadpoolctl import ThreadpoolController  # a single question has no need of it

    blas = ThreadpoolController().select(user_api="blas")
    # threadpoolctl cannot see the BLAS of macOS
    counts = [library["num_threads"] for library in blas.info()] or [usual_count(MAX_THREADS)]
    threads = min(MAX_THREADS, *counts)
    caller = contextvars.copy_context()  # a new thread would not know of no_grad() or fast()
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda item: caller.copy().run(work, item), items)
