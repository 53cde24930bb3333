"""Whether to share batches among workers, and among how many."""

import logging
import math
import os
import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext

from minirc.autograd.support import random
from minirc.autograd.support.memory import release_freed_memory
from minirc.errors import InputError
from minirc.models.same_code import restored
from minirc.nn.module import watcher
from minirc.training.trainer import Trainer
from minirc.training.workers import THREAD_LIMITS, Workers, share_of

logger = logging.getLogger(__name__)

MOST_WORKERS = 8


def sharing(trainer: Trainer, device: str) -> AbstractContextManager[object]:
    """Give the trainer its workers, for as long as the result is held open."""
    if device != "cpu" and (trainer.settings.workers or 1) > 1:
        raise InputError("--workers shares a batch among CPU cores; with a GPU, give --workers 1")
    count = trainer.settings.workers or usual_count(trainer.most_workers())
    if device == "cpu" and count > 1:
        if obstacle := start(trainer, count):
            logger.warning("training in one process, as %s", obstacle)
        else:
            logger.info("sharing each batch among %d processes", count)
    return trainer.workers or nullcontext()


def usual_count(most: int) -> int:
    """One worker, or thread, for each core that BLAS would have used, and no more than `most`."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limits = [os.environ.get(name, "") for name in (*THREAD_LIMITS, "OMP_NUM_THREADS")]
    allowed = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
    return max(1, min(cores, *allowed, most, MOST_WORKERS))


def start(trainer: Trainer, count: int) -> str:
    """Set `trainer.workers`, or say why not. They must compute its first batch as it does.

    A worker imports minirc afresh, and so knows nothing of what was patched in this process.
    """
    if watcher.get():
        return "attention is being edited or recorded"
    batch = trainer.next_batch(0.0)
    trained = [p for p in trainer.model.parameters() if p.requires_grad]
    with random.preserved(), restored(trainer.model):
        alone = share_of(trainer.loss, trained, batch, range(len(batch)), len(batch)).loss
    release_freed_memory()  # from here on, this process takes only its share of a batch
    with ExitStack() as unless_used:
        try:
            workers = unless_used.enter_context(
                Workers(trainer.loss, trained, count, trainer.model)
            )
            with restored(trainer.model):
                if difference := workers.difference(batch, len(batch)):
                    return f"a worker {difference}; it does not see code that was patched here"
            with random.preserved(), restored(trainer.model):
                shared = workers.backward(batch, len(batch))
        except Exception as error:  # what pickling a user's part can raise is anyone's guess
            return f"workers cannot be started ({error})"
        if not math.isclose(shared, alone, rel_tol=1e-4):
            return "the model gives a different loss when a batch is shared"
        trainer.workers = workers
        unless_used.pop_all()
    return ""
