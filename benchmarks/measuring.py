"""Timing the two libraries in turn, each in its own process, to tell their memory apart."""

import math
import multiprocessing
import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks.workloads import Workload
from minirc import fast
from minirc.autograd.support.device import array_module, to_device
from minirc.autograd.support.memory import reuse_freed_memory

LIBRARIES = ("minirc", "torch")


@dataclass(frozen=True)
class Result:
    seconds: float  # a step; the median over the rounds
    megabytes: float  # the peak, above what the process held before its first step
    peak: float = math.nan  # the same with all that it held, in MB


def compare(
    workload: Workload, device: str, rounds: int, warm_up: bool = True, reuse_memory: bool = True
) -> list[Result]:
    """The Result of minirc, then of PyTorch. Stops if they disagree on the loss."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in LIBRARIES]
        losses = [
            worker.submit(_start, workload, library, device, reuse_memory).result()
            for worker, library in zip(workers, LIBRARIES, strict=True)
        ]
        if not math.isclose(*losses, rel_tol=1e-5 if device == "cpu" else 1e-3):  # cuDNN uses TF32
            raise SystemExit(f"minirc and PyTorch disagree: their losses are {losses}")
        turns = [[w.submit(_round).result() for w in workers] for _ in range(warm_up + rounds)]
    return [
        Result(
            statistics.median(r.seconds for r in own[warm_up:]) / workload.repeats,
            own[-1].megabytes,
            own[-1].peak,
        )
        for own in zip(*turns, strict=True)
    ]


# What a worker process keeps between calls
_work: Callable[[], object]
_device: str
_resting: float
_block = ExitStack()


def _start(workload: Workload, library: str, device: str, reuse_memory: bool) -> float:
    global _work, _device, _resting
    if reuse_memory:
        reuse_freed_memory()
    _device = device
    _resting = 0.0
    _block.enter_context(fast())  # for the process's life, so each twin is checked once
    loss, _work = workload.setup(library, device)
    if device == "cpu":
        _resting = resident("VmRSS")
    return loss


def _round() -> Result:
    time.sleep(0.2)  # the other library's threads spin for a while before they sleep
    seconds = timed(_work, _device)
    if _device == "cpu":
        return Result(seconds, resident("VmHWM") - _resting, resident("VmHWM"))
    if torch := sys.modules.get("torch"):
        return Result(seconds, torch.cuda.max_memory_reserved() / 1e6)
    return Result(seconds, sys.modules["cupy"].get_default_memory_pool().total_bytes() / 1e6)


def timed(work: Callable[[], object], device: str = "cpu") -> float:
    """Seconds until `work` is done. A GPU works on after the call returns, so we wait for it."""

    def synchronise() -> None:
        if device == "cuda":
            torch = sys.modules.get("torch")
            (torch.cuda if torch else sys.modules["cupy"].cuda.Device()).synchronize()

    synchronise()
    start = time.perf_counter()
    work()
    synchronise()
    return time.perf_counter() - start


def resident(field: str) -> float:
    """This process's memory in MB: VmRSS is now, and VmHWM its peak. NaN outside Linux."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(rf"{field}:\s*(\d+)", status.read_text(encoding="utf-8"))
    return int(found[1]) * 1024 / 1e6 if found else math.nan


def machine() -> str:
    """What a time depends on most: the CPU, and the kernel that NumPy's BLAS chose for it."""
    about = Path("/proc/cpuinfo")
    text = about.read_text(encoding="utf-8") if about.exists() else ""
    found = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", text, re.M))
    cpu = ", ".join([found.pop("model name", platform.processor()), *map(" ".join, found.items())])
    kernels = [
        f"{blas['internal_api']} with the kernel {blas.get('architecture', 'that it chose')}"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    ]
    wanted = ("numpy", "torch", "transformers")
    libraries = sorted({f"{d.name} {d.version}" for d in distributions() if d.name in wanted})
    return "; ".join([f"{cpu}, {os.cpu_count()} cores", *kernels, ", ".join(libraries)])


def matmul_rate(device: str) -> float:
    """FLOP/s of one large float32 product: the most that any model could reach."""
    size = 2048 if device == "cpu" else 8192
    a = to_device(np.ones((size, size), np.float32), device)
    b = array_module(a).ones_like(a)
    return 2 * size**3 / min(timed(lambda: a @ b, device) for _ in range(40))
