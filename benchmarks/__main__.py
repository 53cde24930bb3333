"""Time minirc and PyTorch in turn, on the same models, weights and SQuAD batches."""

import argparse
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

import minirc
from benchmarks import growth
from benchmarks.language_workloads import GPTS
from benchmarks.measuring import compare, machine, matmul_rate
from benchmarks.workloads import (
    DistilBertPrediction,
    Prediction,
    SmallOperations,
    TrainingSteps,
    TransformerBlock,
    Workload,
)
from minirc.autograd.support.memory import reuse_freed_memory
from minirc.models.huggingface.loading import EXAMPLE_BERT as EXAMPLE
from minirc.reader import ReaderConfig
from minirc.reader.word_reader import WordReader
from minirc.squad import read_questions, read_vectors
from minirc.squad.batches import shuffled_groups
from minirc.squad.examples import training_examples

PRESETS = ["bidaf", "bidaf-deep", "baseline", "self-attention", "self-pointer"]
CASES = [*PRESETS, "bidaf-200", "predict", "block", "small", "memory", "length", "leak"]
CASES += ["distilbert"]


class Data:
    def __init__(self, questions: str, glove: str | None) -> None:
        self.questions = read_questions(questions)
        self.examples = training_examples(self.questions)
        self.vectors = read_vectors(glove) if glove else None

    def reader(self, preset: str, **changes: Any) -> WordReader:
        minirc.seed(0)
        config = ReaderConfig.preset(preset, **changes)
        return WordReader.untrained(config, self.examples, self.vectors)

    def steps(self, preset: str, size: int = 32, count: int = 8, **changes: Any) -> Workload:
        """`count` of an epoch's batches, spread evenly from its shortest to its longest."""
        reader = self.reader(preset, **changes)
        lengths = np.array([len(example.passage) for example in self.examples])
        order = shuffled_groups(lengths, size, np.random.default_rng(0))
        groups = [[self.examples[i] for i in group] for group in order]
        groups.sort(key=lambda group: len(group[-1].passage))
        chosen = [groups[int((i + 0.5) / count * len(groups))] for i in range(count)]
        return TrainingSteps(reader, [reader.batcher(group) for group in chosen])

    def distilbert(self, count: int = 50) -> Workload:
        """`count` questions, spread evenly over the file."""
        step = max(1, len(self.questions) // count)
        return DistilBertPrediction(EXAMPLE, self.questions[::step][:count])

    def longest_step(self) -> Workload:
        reader = self.reader("self-attention")
        longest = sorted(self.examples, key=lambda example: -len(example.passage))[:32]
        full = [replace(e, passage=tuple(islice(cycle(e.passage), 400))) for e in longest]
        return TrainingSteps(reader, [reader.batcher(full)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("questions", metavar="FILE", help="SQuAD's dev set")
    parser.add_argument("--glove", metavar="FILE")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--only", nargs="+", choices=[*CASES, *GPTS])
    args = parser.parse_args()
    args.only = args.only or [*CASES, *(GPTS if args.device == "cuda" else ())]
    logging.disable(logging.WARNING)
    reuse_freed_memory()
    rate, data = matmul_rate(args.device), Data(args.questions, args.glove)

    cases: dict[str, tuple[Callable[[], Workload], dict[str, Any]]] = {
        **{preset: (partial(data.steps, preset), {}) for preset in PRESETS},
        "bidaf-200": (partial(data.steps, "bidaf", size=100, count=2, hidden=200), {}),
        "predict": (lambda: Prediction(data.reader("bidaf"), data.questions), {"warm_up": False}),
        "block": (TransformerBlock, {}),
        "small": (SmallOperations, {}),
        "memory": (data.longest_step, {"rounds": 1, "reuse_memory": False}),
        "distilbert": (data.distilbert, {"warm_up": False}),
        **{name: (partial(GPTS.__getitem__, name), {}) for name in GPTS},
    }
    print(
        f"{machine()}\nOn {args.device}, a large product runs at {rate / 1e9:.0f} GFLOP/s\n\n"
        "| Case | minirc, ms | PyTorch, ms | Speed | GFLOP/s (share) | minirc, MB | PyTorch, MB |\n"
        "| --- | ---: | ---: | ---: | ---: | ---: | ---: |"
    )
    for name in (name for name in cases if name in args.only):
        workload, options = cases[name][0](), {"rounds": args.rounds} | cases[name][1]
        ours, theirs = compare(workload, args.device, **options)
        achieved = workload.flops() / ours.seconds
        share = f"{achieved / 1e9:.0f} ({achieved / rate:.0%})" if achieved else ""
        print(
            f"| `{name}` | {1e3 * ours.seconds:,.1f} | {1e3 * theirs.seconds:,.1f} "
            f"| {theirs.seconds / ours.seconds:.2f}x | {share} "
            f"| {ours.megabytes:,.0f} | {theirs.megabytes:,.0f} |",
            flush=True,
        )
    print()
    if "leak" in args.only or "length" in args.only:
        reader = data.reader("bidaf")
        reader.model.to(args.device)
        if "leak" in args.only:
            growth.memory_over_steps(reader, data.examples)
        if "length" in args.only:
            growth.time_over_length(reader, data.examples, args.device)


if __name__ == "__main__":
    try:
        main()
    except minirc.InputError as error:
        raise SystemExit(f"benchmarks: {error}") from None
