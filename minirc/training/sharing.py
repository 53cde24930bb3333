"""Whether to share batches among workers, and among how many."""

import logging
import math
import os
import sys
from collections.abc import Sequence
from typing import Any

from minirc.autograd import Tensor, random
from minirc.nn.module import watcher
from minirc.patching import patched
from minirc.training.workers import THREAD_LIMITS, Loss, Workers, share_of

logger = logging.getLogger(__name__)

FEWEST_ROWS = 8  # with fewer each, the workers mostly wait for Python
MOST_WORKERS = 8


def usual_count(batch_size: int) -> int:
    """One worker for each core that BLAS would have used, as far as the batch goes round."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limits = [os.environ.get(name, "") for name in (*THREAD_LIMITS, "OMP_NUM_THREADS")]
    allowed = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
    return max(1, min(cores, *allowed, batch_size // FEWEST_ROWS, MOST_WORKERS))


def start(
    loss: Loss, parameters: Sequence[Tensor], count: int, batch: Any, size: int
) -> Workers | None:
    """Workers that have been seen to give this batch the loss that this process gives it.

    They import minirc afresh, and so know nothing of what was changed here while it ran. If that
    could matter, or there are no processes to be had, the result is None, with a notice.
    """
    if changed := patched():
        return _alone(f"{changed[0]} was replaced")
    if watcher.get():
        return _alone("attention is being edited or recorded")
    with random.preserved():
        expected, _ = share_of(loss, parameters, batch, range(size), size)
    workers = None
    try:
        workers = Workers(loss, parameters, count)
        with random.preserved():
            found = workers.backward(batch, size)
        if math.isclose(found, expected, rel_tol=1e-4):
            return workers
        reason = "the model gives another loss when a batch is shared"
    except Exception as error:  # what pickling a user's part can raise is anyone's guess
        reason = f"workers cannot be started ({error})"
    if workers is not None:
        workers.close()
    return _alone(reason)


def _alone(reason: str) -> None:
    logger.warning("training in one process, as %s", reason)
