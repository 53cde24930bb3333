"""Time the language model beside transformers and PyTorch, and weigh attention in blocks."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import minirc
from benchmarks.generating import TOKENS
from benchmarks.language_workloads import GPTSteps
from benchmarks.measuring import compare, machine, timed
from minirc import InputError, Tensor, nn
from minirc.files.hub import PublishedFiles
from minirc.lm import LanguageModel
from minirc.models.huggingface.loading import EXAMPLE_GPT as EXAMPLE

CASES = ["gpt2", "step", "blockwise"]


def row(case: str, ours: float, theirs: float, digits: int = 1) -> None:
    print(
        f"| {case} | {ours:,.{digits}f} | {theirs:,.{digits}f} | {theirs / ours:.2f}x |", flush=True
    )


def gpt2(rounds: int) -> None:
    """The files are fetched first, and a round that does not count brings them into memory."""
    compileall.compile_dir(Path(minirc.__file__).parent, quiet=1)  # as pip has done for the peer
    published = PublishedFiles(EXAMPLE)
    files = [published.find(name) for name in ("tokenizer.json", "model.safetensors")]
    turns = [
        [_generating(library, str(files[0].parent)) for library in ("minirc", "transformers")]
        for _ in range(1 + rounds)
    ]
    if len({result["text"] for turn in turns for result in turn}) > 1:
        raise SystemExit("minirc and transformers wrote different texts")
    for case, key, digits in (
        ("`gpt2`: 100 tokens, s", "seconds", 2),
        ("`gpt2`: peak memory, MB", "megabytes", 0),
        ("`gpt2`: cold start, s", "cold", 2),
    ):
        ours, theirs = (statistics.median(turn[i][key] for turn in turns[1:]) for i in (0, 1))
        row(case, ours, theirs, digits)
    print(f"| `gpt2`: the products alone, s | {_products_alone(files[0].parent):.2f} | | |")


def _products_alone(folder: Path) -> float:
    """What the tokens cost if each took no more than a vector times every matrix."""
    model = LanguageModel.load(folder).model
    matrices = [p.data for block in model.blocks for p in block.parameters() if p.ndim == 2]
    pairs = [(np.ones(len(m), m.dtype), m) for m in (*matrices, model.tokens.weight.data.T)]
    return TOKENS * statistics.median(timed(lambda: [x @ m for x, m in pairs]) for _ in range(50))


def _generating(library: str, folder: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks.generating", library, folder]
    quiet = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | quiet) as process:
        assert process.stdout is not None
        process.stdout.readline()
        cold, figures = time.perf_counter() - start, process.stdout.read()
    if process.returncode:
        raise SystemExit(f"{library} failed")
    return json.loads(figures) | {"cold": cold}


def blockwise() -> None:
    """Causal attention in one head of 64 features, forward and backward."""
    forms: list[Callable[..., Tensor]] = [
        partial(nn.blockwise_attention, causal=True),
        lambda q, k, v: nn.scaled_dot_product_attention(q, k, v, nn.causal_mask(len(q), len(k)))[0],
    ]
    print(
        "\n| Tokens | In blocks, MB | Plain, MB | In blocks, s | Plain, s |\n" + "| ---: " * 5 + "|"
    )
    for length in (1024, 2048, 4096, 8192):
        megabytes, seconds = [], []
        for form in forms:
            arrays = np.random.default_rng(0).standard_normal((3, length, 64), np.float32)
            work = partial(_both_ways, form, arrays)
            tracemalloc.start()  # NumPy reports its arrays to it
            work()
            megabytes.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:,.1f}")
            tracemalloc.stop()
            seconds.append(f"{min(timed(work) for _ in range(2)):.2f}")
        print(f"| {length:,} | {' | '.join(megabytes + seconds)} |", flush=True)


def _both_ways(form: Callable[..., Tensor], arrays: Any) -> None:
    form(*(Tensor(array, requires_grad=True) for array in arrays)).sum().backward()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.language", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    args = parser.parse_args()
    print(
        f"{machine()}\n\n| Case | minirc | Peer | Peer over minirc |\n| --- | ---: | ---: | ---: |"
    )
    if "gpt2" in args.only:
        gpt2(args.rounds)
    if "step" in args.only:
        ours, theirs = compare(GPTSteps(workers=2), "cpu", args.rounds)
        row("`step`, ms", 1e3 * ours.seconds, 1e3 * theirs.seconds)
    if "blockwise" in args.only:
        blockwise()


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"benchmarks: {error}") from None
