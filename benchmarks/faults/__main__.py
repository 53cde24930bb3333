"""python -m benchmarks.faults: check every fault at every seed, and print the docs' table."""

import argparse
import json
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import minirc
from benchmarks.faults import judge
from benchmarks.faults.planting import SETS, Program, loaded, programs
from minirc.checker import locating, trial

Result = dict[str, Any]
ROWS: dict[str, Callable[[Result], bool]] = {
    "The planted line": lambda r: r["line"] == "planted",
    "Another line, with a repair that works": lambda r: r["line"] == "other" and r["repaired"],
    "Another line, without a repair": lambda r: r["line"] == "other" and not r["repaired"],
    "Caught, but no line": lambda r: r["line"] == "none" and bool(r["message"]),
    "Not caught": lambda r: not r["message"],
    "With a repair": lambda r: bool(r["repaired"]),
}


def result(program: Program, seed: int) -> Result:
    arrays, options = call = program.inputs(seed)
    start, error = time.process_time(), None
    try:
        minirc.gradcheck(minirc.primitive(loaded(program.lines)), *arrays, **options)
    except minirc.GradcheckError as caught:
        error = caught
    seconds, line = time.process_time() - start, error.faulty_line if error else None
    with np.errstate(all="ignore"):
        return {
            "is_right": judge.is_right(program.lines, program, call),
            "line": "planted" if line in program.planted else "other" if line else "none",
            "repaired": bool(error and error.repair),
            "false": judge.false_statements(program, seed, str(error)) if error else [],
            "message": str(error or ""),
            "seconds": seconds,
        }


def report(results: list[Result]) -> None:
    wrong, right = ([r for r in results if r["is_right"] == x] for x in (False, True))
    columns = [
        [r for r in wrong if (r["set"], r["is_slip"]) == (x, slip)]
        for x in SETS
        for slip in (True, False)
    ]
    columns.append(wrong)
    print(
        "| | Tuned on: slips | Formulas | Held out: slips | Formulas | All |\n| --- |"
        + " ---: |" * 5
    )
    print("| Faults |", " | ".join(str(len({r["name"] for r in x})) for x in columns), "|")
    print("| Checks |", " | ".join(f"{len(x):,}" for x in columns), "|")
    for row, test in ROWS.items():
        print(
            f"| {row} |",
            " | ".join(f"{sum(map(test, x)) / max(len(x), 1):.1%}" for x in columns),
            "|",
        )
    print(
        "| Checks with a false statement |",
        " | ".join(str(sum(bool(r["false"]) for r in x)) for x in columns),
        "|",
    )
    alarms = sum(bool(r["message"]) for r in right)
    print(f"\nFalse alarms: {alarms} in {len(right)} checks of right code")
    seconds = [r["seconds"] for r in wrong]
    print(
        f"CPU seconds for a failing check: median {np.median(seconds):.2f}, most {max(seconds):.2f}"
    )
    for r in (r for r in results if r["false"]):
        print(f"False at seed {r['seed']} of {r['name']}: {r['false']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", default="", help="a pattern for the set, layer or fault")
    parser.add_argument("--results", type=Path, help="keep every message here, and resume from it")
    args = parser.parse_args()
    kept = args.results.read_text("utf-8") if args.results and args.results.exists() else ""
    results = [json.loads(line) for line in kept.splitlines()]
    done = {(r["name"], r["seed"]) for r in results}
    chosen = [(x, p) for x in SETS for p in programs(x) if re.search(args.only, f"{x} {p.name}")]
    with (  # CPU time, so that a busy machine gives the same results as an idle one
        mock.patch.object(locating, "monotonic", time.process_time),
        mock.patch.object(trial, "monotonic", time.process_time),
        open(args.results or os.devnull, "a", encoding="utf-8") as file,
    ):
        for seed in range(args.seeds):
            for which, p in (x for x in chosen if (x[1].name, seed) not in done):
                results.append({"set": which, "name": p.name, "is_slip": p.is_slip, "seed": seed})
                results[-1] |= result(p, seed)
                print(json.dumps(results[-1]), file=file, flush=True)
    report([r for r in results if r["seed"] < args.seeds])


if __name__ == "__main__":
    main()
