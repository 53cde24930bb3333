"""The paper's Figure 1 from minirc: train each preset, score it, and print its row.

A row whose folder is already there goes on from where it stopped.
"""

import argparse
import logging
from pathlib import Path
from typing import Any

from minirc import InputError, Reader
from minirc.autograd.support.memory import reuse_freed_memory
from minirc.models.checkpoints import LATEST
from minirc.models.fields import flag
from minirc.reader import train
from minirc.squad import evaluate, read_questions
from minirc.training.history import read_history

PAPER = {  # dev F1, dev EM, train F1, train EM
    "baseline": (43.4, 34.3, 64.5, 54.3),
    "self-attention": (62.0, 47.2, 73.7, 60.3),
    "self-pointer": (57.5, 42.1, 60.9, 45.3),
    "bidaf": (72.3, 61.4, 78.8, 65.6),
    "bidaf-deep": (74.8, 64.2, 77.9, 62.5),
}
SHARED: dict[str, Any] = {"lr": 0.001, "cooldown": 0.5, "eval_every": 2000, "seed": 0}
OPTIONS: dict[str, dict[str, Any]] = {
    "baseline": {
        "steps": 14_000,
        "lr": 0.003,
        "dropout": 0.0,
        "batch_size": 64,
        "muon_lr": 0.01,
        "weight_decay": 0.04,
        "warmup": 30,
        "cooldown": 0.7,
        "workers": 1,
    },
    "self-attention": {"minutes": 50, "dropout": 0.05},
    "self-pointer": {"minutes": 16, "dropout": 0.0},
    "bidaf": {"minutes": 60, "dropout": 0.1},
    "bidaf-deep": {"minutes": 45, "dropout": 0.1},
}


def row(preset: str, args: argparse.Namespace) -> str:
    folder, options = Path(args.out, preset), SHARED | OPTIONS[preset]
    files: dict[str, Any] = {"train": args.train, "glove": args.glove}
    resume = (folder / LATEST).exists()
    train(folder, preset=preset, resume=resume, device=args.device, **files, **options)

    reader, ours = Reader.load(folder, args.device), []
    for file in (args.dev, args.train):
        questions = read_questions(file)
        scores = evaluate(questions, reader.predict(questions, progress=True))
        ours += [f"{scores['f1']:.1f}", f"{scores['exact_match']:.1f}"]
    ours = [f"{our} ({their})" for our, their in zip(ours, PAPER[preset], strict=True)]
    steps = read_history(folder)[-1]["step"]
    flags = " ".join(f"{flag(name)} {value}" for name, value in options.items())
    return f"| `{preset}` | {' | '.join(ours)} | {steps:,} | `{flags}` |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.table", description=__doc__)
    for name in ("--train", "--dev", "--glove"):
        parser.add_argument(name, required=True, metavar="FILE")
    parser.add_argument("--out", default="runs/table", metavar="DIR")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=list(OPTIONS), default=list(OPTIONS))
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    reuse_freed_memory()
    read_questions(args.dev)  # a wrong name should not wait for the training to end

    print("| Preset | Dev F1 | Dev EM | Train F1 | Train EM | Steps | Flags |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- |")
    for preset in args.only:
        print(row(preset, args), flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"table: {error}") from None
