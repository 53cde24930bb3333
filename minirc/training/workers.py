"""Sharing each batch among processes, since NumPy does most of its work on one core.

The loss of a batch is the mean over its rows, and so is its gradient. Each process takes some rows,
and the results are added up, weighted by their numbers of rows. This process is one of them. The
weights and gradients pass through shared memory, and all else through each worker's pipes.
"""

import logging
import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.autograd.graph import gradients
from minirc.autograd.support import random
from minirc.autograd.support.memory import release_freed_memory, reuse_freed_memory
from minirc.autograd.support.modes import Verdicts, fast, fusing, switched
from minirc.changed_code import changed_code
from minirc.errors import InputError
from minirc.files import plugins
from minirc.nn import Module
from minirc.optim.groups import for_each, one_by_one
from minirc.training.shared_memory import attached, new_block, views

Loss = Callable[[Any, range], Tensor]  # the mean loss of some rows of a batch
THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
LARGE = 25_000  # entries in the mean parameter. With fewer, threads mostly wait for each other
PROGRAM = (  # not multiprocessing, which would run the user's script again in each worker
    "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from minirc.training.workers import serve; serve()"
)


class Share(NamedTuple):
    """What some rows add to a batch's loss, and to the gradient of each parameter by number."""

    loss: float
    grads: dict[int, Array]


class Workers(ExitStack):
    """`count` processes in all. Closing this, or the end of this process, ends the others.

    Every process starts a step with this one's buffers of `model`, such as running statistics.
    """

    def __init__(
        self, loss: Loss, parameters: Sequence[Tensor], count: int, model: Module | None = None
    ) -> None:
        import cloudpickle  # it can carry a class that was defined in a notebook
        from threadpoolctl import ThreadpoolController

        super().__init__()
        self.loss, self.parameters, self.blas = loss, parameters, ThreadpoolController()
        self.model = Module() if model is None else model
        for module in plugins.modules():
            cloudpickle.register_pickle_by_value(module)
        job = cloudpickle.dumps((loss, parameters, self.model))
        with ExitStack() as started:  # if one fails to start, the others are stopped
            memory, address, passed_on = started.enter_context(new_block(parameters, count))
            self.weights, *self.found = views(memory, parameters, count)
            self.others = [self._start(started, passed_on) for _ in range(count - 1)]
            for number, worker in enumerate(self.others, start=1):
                self._send(worker, sys.path)
                self._send(worker, (job, address, number, count))
            self.push(started.pop_all())
        self.threads = self.enter_context(ThreadPoolExecutor(count))

    def backward(self, batch: Any, size: int) -> float:
        """Set each parameter's `.grad` for a batch of `size` rows. Returns the batch's loss."""
        own, *shares = _parts(range(size), min(size, 1 + len(self.others)))
        self._request(batch, shares, size)
        with one_thread_beside(self):
            parts = [share_of(self.loss, self.parameters, batch, own, size)]
        parts += [self._receive(number)[0] for number in range(len(shares))]
        grads = [[p.grads[i] for p in parts if i in p.grads] for i in range(len(self.parameters))]
        self.for_each(_add_up, list(zip(self.parameters, grads, strict=True)))
        return sum(part.loss for part in parts)

    def for_each(self, work: Callable[..., object], jobs: list[tuple[Any, ...]]) -> None:
        """Between batches the workers wait, so threads can use their cores.

        Each job is the arguments of one call of `work`, and the first is a parameter or its array.
        """
        jobs, count = sorted(jobs, key=lambda job: job[0].size), 1 + len(self.others)
        if sum(job[0].size for job in jobs) <= LARGE * len(jobs):
            return one_by_one(work, jobs)
        shares = [(copy_context(), jobs[first::count]) for first in range(count)]
        list(self.threads.map(lambda share: share[0].run(one_by_one, work, share[1]), shares))

    def difference(self, batch: Any, size: int) -> str:
        """Give every process the same rows. If another computes something else, say what."""
        rows = range(math.ceil(size / (1 + len(self.others))))
        self._request(batch, [rows] * len(self.others), size, watching=True)
        with one_thread_beside(self), random.preserved():
            work = partial(share_of, self.loss, self.parameters, batch, rows, size)
            own, changes = changed_code(work)
        for other, theirs in list(map(self._receive, range(len(self.others)))):
            if not math.isclose(other.loss, own.loss, rel_tol=1e-5):
                return "computes a different loss"
            if other.grads.keys() != own.grads.keys() or not _agree(other.grads, own.grads):
                return "computes different gradients"
            names = {change.split()[0] for change in theirs}  # a pickled function has lost its file
            if unseen := [change for change in changes if change.split()[0] not in names]:
                return f"runs different code ({'; '.join(unseen)})"
        return ""

    def _request(
        self, batch: Any, shares: Sequence[range], size: int, watching: bool = False
    ) -> None:
        copies = zip(self.weights, self.parameters, strict=True)
        self.for_each(np.copyto, [(shared, p.data) for shared, p in copies])
        modes = random.generator.bit_generator.state, fusing.get() is not None, watching
        for worker, rows in zip(self.others, shares, strict=False):
            self._send(worker, (batch, rows, size, dict(self.model.named_buffers()), *modes))

    @staticmethod
    def _start(stack: ExitStack, passed_on: Sequence[int]) -> "subprocess.Popen[bytes]":
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", PROGRAM],  # -P: a signal.py in this folder is not Python's
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(THREAD_LIMITS, "1"),
            pass_fds=passed_on,
            start_new_session=True,  # a signal to the whole group is for the run to handle
        )
        stack.callback(_stop, worker)
        return worker

    def _send(self, worker: Any, message: object) -> None:
        with suppress(OSError):  # if it has died, `_receive` says so
            pickle.dump(message, worker.stdin)
            worker.stdin.flush()

    def _receive(self, number: int) -> tuple[Share, list[str]]:
        """Its share and, if it was watching, the changed code that it ran."""
        worker: Any = self.others[number]
        try:
            reply = pickle.load(worker.stdout)
        except (EOFError, pickle.UnpicklingError):
            killed = worker.wait() == -9  # as Linux does when it runs out
            cause = "perhaps for lack of memory" if killed else "and any message from it is above"
            raise InputError(
                f"a worker process died (exit status {worker.wait()}), {cause}. Earlier "
                "checkpoints are kept; continue with --resume and fewer --workers"
            ) from None
        if isinstance(reply, Exception):
            raise reply
        loss, reached, changes = reply
        return Share(loss, {i: self.found[number][i] for i in reached}), changes


@contextmanager
def one_thread_beside(workers: Workers | None) -> Iterator[None]:
    """Hold BLAS to one thread, if there are workers. A whole step needs this, optimizer included.

    After a product, BLAS's other threads spin for many milliseconds, on the workers' cores. The
    optimizer shares out its parameters instead.
    """
    with ExitStack() as stack:
        if workers is not None:
            stack.enter_context(workers.blas.limit(limits=1, user_api="blas"))
            stack.enter_context(switched(for_each, workers.for_each))
        yield


def losses_of(loss: Loss, batch: Any, rows: range, size: int) -> Iterator[Tensor]:
    """What these rows add to the loss of a batch of `size`: one Tensor, or one for each piece.

    A batch may say how many `rows_at_once` fit in memory. Each piece's backward pass then frees its
    graph before the next is made. Pieces change neither the gradient nor the dropout masks.
    """
    count = math.ceil(len(rows) / getattr(batch, "rows_at_once", size))
    state = random.generator.bit_generator.state
    for piece in _parts(rows, count):
        random.generator.bit_generator.state = state
        with switched(random.batch_share, (piece, size)):
            mean = loss(batch, piece)
            yield mean if len(piece) == size else mean * (len(piece) / size)


def share_of(loss: Loss, parameters: Sequence[Tensor], batch: Any, rows: range, size: int) -> Share:
    total, grads = 0.0, dict[int, Array]()
    with np.errstate(all="ignore"):
        for part in losses_of(loss, batch, rows, size):
            found = gradients(part, parameters, np.ones_like(part.data), free=True)
            for i, p in enumerate(parameters):
                if p in found:
                    grads[i] = grads[i] + found.pop(p) if i in grads else found.pop(p)
            total += part.item()
    return Share(total, grads)


def _parts(rows: range, count: int) -> list[range]:
    return [rows[len(rows) * i // count : len(rows) * (i + 1) // count] for i in range(count)]


def _agree(grads: dict[int, Array], others: dict[int, Array]) -> bool:
    """A gradient that should be 0 is all rounding, so the largest gradient has a say too."""
    norms = {i: np.linalg.norm(grad) for i, grad in grads.items()}
    floor = 1e-6 * max(norms.values(), default=0)
    return all(np.linalg.norm(grads[i] - others[i]) <= 1e-4 * norms[i] + floor for i in grads)


def _add_up(parameter: Tensor, parts: list[Array]) -> None:
    """The sum is a new array: a part may lie in shared memory, or serve two parameters."""
    if len(parts) > 1:
        parameter.grad = np.asarray(sum(parts[1:], start=parts[0]))
    else:
        parameter.grad = np.array(parts[0]) if parts else None


def serve() -> None:
    """A worker's life. It ends when its pipe closes, as it does however the run's process ends."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a layer prints must not land among the replies
    logging.disable()  # the run's own process gives the notices
    reuse_freed_memory()
    verdicts: Verdicts = {}
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        job, address, number, count = pickle.load(requests)
        reply: object
        try:
            loss, parameters, model = pickle.loads(job)
            blocks = views(attached(address), parameters, count)
            for parameter, shared in zip(parameters, blocks[0], strict=True):
                parameter.data = shared
            del job
            release_freed_memory()  # that of its own copy of the weights
            while True:
                batch, rows, size, buffers, state, is_fast, watching = pickle.load(requests)
                model.set_buffers(buffers)
                random.generator.bit_generator.state = state
                with fast(verdicts) if is_fast else nullcontext():
                    work = partial(share_of, loss, parameters, batch, rows, size)
                    share, changes = changed_code(work) if watching else (work(), [])
                for i, grad in share.grads.items():
                    blocks[number][i][...] = grad
                pickle.dump((share.loss, list(share.grads), changes), replies)
                replies.flush()
        except Exception as error:
            failed = InputError(f"a worker failed with {error!r}; for more, run with --workers 1")
            reply = error if type(error) is MemoryError else failed
        replies.write(pickle.dumps(reply))
        replies.flush()
    os._exit(0)


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    worker.kill()
    with suppress(OSError), worker:  # waits, and closes its pipes
        pass
