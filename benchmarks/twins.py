"""What each fused twin saves: the time of a step without it, over the time with it."""

import argparse
import inspect
import logging
import statistics
from functools import partial
from unittest import mock

from benchmarks.__main__ import Data
from benchmarks.measuring import timed
from benchmarks.workloads import TransformerBlock
from minirc import nn
from minirc.autograd.memory import reuse_freed_memory
from minirc.nn.takes import stand_ins

CASES: dict[type[nn.Module], str] = {
    nn.GRU: "bidaf",
    nn.AdditiveScores: "self-attention",
    nn.CharCNN: "bidaf",
    nn.Dropout: "bidaf",
    nn.Conv1d: "transformer",
    nn.Linear: "block",
    nn.LayerNorm: "block",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.twins", description=__doc__)
    parser.add_argument("questions", metavar="FILE", help="SQuAD's dev set")
    parser.add_argument("--rounds", type=int, default=7, metavar="N")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    reuse_freed_memory()
    steps = partial(Data(args.questions, None).steps, count=1)

    print("| Twin | Case | Time without it |\n| --- | --- | ---: |")
    for kind, case in CASES.items():
        _, work = (TransformerBlock() if case == "block" else steps(case)).setup("minirc", "cpu")
        plain, ratios = inspect.unwrap(kind.forward), []
        for _ in range(1 + args.rounds):  # the first round warms up
            with mock.patch.dict(stand_ins, {plain: plain}):
                without = timed(work)
            ratios.append(without / timed(work))
        print(
            f"| `{kind.__name__}` | `{case}` | {statistics.median(ratios[1:]):.2f}x |", flush=True
        )


if __name__ == "__main__":
    main()
