"""Prediction on all cores. BLAS shares out only the matrix products, and the rest runs on one."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # they take turns in the interpreter, and each holds a batch in memory


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """map(work, items), with one item on each core that BLAS would have used.

    BLAS is held to one thread until the last result has been taken.
    """
    if len(items) < 2:
        yield from map(work, items)
        return
    from threadpoolctl import ThreadpoolController  # a single question has no need of it

    blas = ThreadpoolController().select(user_api="blas")
    threads = min(MAX_THREADS, *[library["num_threads"] for library in blas.info()] or [1])
    caller = contextvars.copy_context()  # a new thread would not know of no_grad() and plain()
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda item: caller.copy().run(work, item), items)
