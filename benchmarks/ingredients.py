"""What each ingredient of the `fast` preset is worth: short runs with one taken out at a time.

Every run has the same time, so an ingredient must pay for the steps that it costs. The scores are
on the held-out articles. A run whose folder is already there goes on from where it stopped.
"""

import argparse
import statistics
from pathlib import Path
from typing import Any

from minirc import InputError
from minirc.autograd.support.memory import reuse_freed_memory
from minirc.models.checkpoints import LATEST
from minirc.models.fields import flag
from minirc.reader import train
from minirc.training.history import read_history

WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "match-features": {"match_features": False},
    "forms": {"form_dim": 0},
    "cropping": {"crop": 0.0},
    "muon": {"muon_lr": 0.0},
    "narrowing": {"attention": "bidaf"},
    "cooldown": {"cooldown": 0.0},
    "warmup": {"warmup": 0},
    "weight-decay": {"weight_decay": 0.0},
}


def last_scores(name: str, seed: int, args: argparse.Namespace) -> dict[str, float]:
    """Train one run, and return the last row of its history."""
    folder = Path(args.out, f"without-{name}-{seed}")
    options: dict[str, Any] = WITHOUT[name] | {"minutes": args.minutes, "seed": seed}
    files: dict[str, Any] = {"train": args.train, "glove": args.glove}
    train(folder, preset="fast", resume=(folder / LATEST).exists(), **files, **options)
    return read_history(folder)[-1]


def row(name: str, args: argparse.Namespace) -> str:
    runs = [last_scores(name, seed, args) for seed in args.seeds]
    steps, f1 = (statistics.fmean(run[key] for run in runs) for key in ("step", "f1"))
    flags = [
        f"`{flag(f'no_{option}')}`" if value is False else f"`{flag(option)} {value}`"
        for option, value in WITHOUT[name].items()
    ]
    each = ", ".join(f"{run['f1']:.1f}" for run in runs)
    return f"| {name} | {' '.join(flags)} | {steps:,.0f} | {f1:.1f} | {each} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ingredients", description=__doc__)
    for name in ("--train", "--glove"):
        parser.add_argument(name, required=True, metavar="FILE")
    parser.add_argument("--out", default="runs/ingredients", metavar="DIR")
    parser.add_argument("--minutes", type=float, default=2.0, help="of each run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--only", nargs="+", choices=list(WITHOUT), default=list(WITHOUT))
    args = parser.parse_args()
    reuse_freed_memory()

    print("| Taken out | Flag | Steps | Held-out F1 | By seed |")
    print("| --- | --- | ---: | ---: | --- |")
    for name in args.only:
        print(row(name, args), flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"ingredients: {error}") from None
