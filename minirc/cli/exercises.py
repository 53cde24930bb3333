"""`minirc exercises list | start DIR | check DIR`."""

import argparse
import json
import os
import textwrap
from dataclasses import asdict
from pathlib import Path

from minirc.cli.flags import positive_int
from minirc.course.exercises import folder
from minirc.course.exercises.catalogue import EXERCISES

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser("list", help="show the exercises, from easy to hard")
    start = actions.add_parser("start", help="write the starters; files that exist are kept")
    start.add_argument("folder", metavar="DIR", type=Path, help="the folder to work in")
    check = actions.add_parser(
        "check",
        help="grade a folder",
        epilog="The exit status is 0 if all pass, 1 if any does not, and 2 for a wrong argument.",
        allow_abbrev=False,
    )
    check.add_argument("folder", metavar="DIR", type=_folder, help="the folder that `start` wrote")
    check.add_argument("names", metavar="NAME", type=_name, nargs="*", help="grade only these")
    check.add_argument("--json", action="store_true", help="print the grades as JSON")
    check.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=positive_int,
        default=folder.TIME_LIMIT,
        help="time limit for each exercise (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    if args.action == "check":
        return _check(args)
    if args.action == "list":
        print("\n".join(folder.listing()))
    else:
        written, kept = folder.start(args.folder)
        others = f", and left the {len(kept)} that were there as they are" if kept else ""
        print(f"Wrote {len(written)} files to {args.folder}{others}. Begin with README.md.")
    return 0


def _check(args: argparse.Namespace) -> int:
    grades = []
    for grade in folder.grade(args.folder, args.names, args.timeout):
        grades.append(grade)
        if not args.json:
            hint = "\n" + textwrap.indent(grade.hint, "    ") if grade.hint else ""
            print(f"{grade.name:24}{grade.status}{hint}", flush=True)
    passed = sum(grade.status == "passed" for grade in grades)
    if args.json:
        totals = {"version": JSON_VERSION, "passed": passed, "total": len(grades)}
        print(json.dumps(totals | {"exercises": [asdict(grade) for grade in grades]}, indent=1))
    else:
        print(f"\n{passed} of {len(grades)} passed.")
    return 0 if passed == len(grades) else 1


def _folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(
            f"{text} is not a folder; name one that `minirc exercises start` has written"
        )
    return Path(text)


def _name(text: str) -> str:
    if Path(text).stem not in EXERCISES:  # "work/derive_matmul.py" will do
        raise argparse.ArgumentTypeError(f"{text} is no exercise; see `minirc exercises list`")
    return Path(text).stem
