"""Each kind of attention against the standard one: a training step, the cache, and a new token."""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from minirc import fast, nn, no_grad, optim
from minirc.autograd.support.memory import reuse_freed_memory
from minirc.nn.slots import positions_for

VOCABULARY, DIM, HEADS, LAYERS, BATCH, CONTEXT = 96, 128, 4, 4, 16, 128  # `lm train`'s defaults
LENGTHS, PIECE, NEW = (128, 512, 2048, 8192), 128, 20
KINDS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("standard", "alibi", "sinks", "latent", "linear", "delta")},
    "sinks --window 128": {"window": 128},
}
Clock = Callable[[], float]


def model_of(kind: str) -> nn.GPT:
    name = kind.split()[0]
    options = {"attention": name, "positions": positions_for(name, "rotary"), **KINDS[kind]}
    return nn.GPT(VOCABULARY, DIM, HEADS, LAYERS, context=LENGTHS[-1] + NEW, tied=False, **options)


def seconds(clock: Clock, work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


def step(model: nn.GPT, optimizer: optim.Optimizer, ids: Any) -> None:
    optimizer.zero_grad()
    nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:]).backward()
    optimizer.step()


def steps(clock: Clock, rounds: int) -> None:
    """The kinds take turns, so that a slow moment of the machine hits them all."""
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(BATCH, CONTEXT + 1))
    models = {kind: model_of(kind) for kind in KINDS if not KINDS[kind]}
    work = [partial(step, model, optim.Muon(model, 0.005, 0.01), ids) for model in models.values()]
    times = np.median([[seconds(clock, w) for w in work] for _ in range(1 + rounds)][1:], axis=0)
    print(
        "| `--attention` | Parameters | A step | Against `standard` |\n| --- | ---: | ---: | ---: |"
    )
    for (kind, model), taken in zip(models.items(), times, strict=True):
        count = sum(p.size for p in model.parameters())
        print(f"| `{kind}` | {count:,} | {taken * 1000:.0f} ms | {taken / times[0]:.2f}× |")


@no_grad()
def tokens(clock: Clock) -> None:
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(1, LENGTHS[-1]))
    print("\n| `--attention` |", " | ".join(f"{length:,} tokens" for length in LENGTHS), "|")
    print("| --- |" + " ---: |" * len(LENGTHS))
    for kind in KINDS:
        model, cells = model_of(kind), []
        cache = model.new_cache()
        for length in LENGTHS:
            while (seen := len(cache[0])) < length:
                model(ids[:, seen : seen + PIECE], cache, last=True)
            token = partial(model, ids[:, :1], copy.deepcopy(cache), last=True)
            taken = median(seconds(clock, token) for _ in range(NEW))
            kept = sum(layer.nbytes for layer in cache)
            cells.append(f"{kept / 1024:,.0f} KiB, {taken * 1000:.1f} ms")
        print(f"| `{kind}` |", " | ".join(cells), "|", flush=True)


@fast()
def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.variants", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=9, metavar="N")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    reuse_freed_memory()
    steps(clock, args.rounds)
    tokens(clock)


if __name__ == "__main__":
    main()
