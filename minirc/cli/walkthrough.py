"""`minirc walkthrough`: one sentence through attention, as text, JSON, a page or a worksheet."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

from minirc.cli.flags import non_negative_int, positive_int
from minirc.course.walkthrough.computation import MAX_DIM, MAX_HEADS, MAX_WORDS, SENTENCE, walk
from minirc.course.walkthrough.page import as_page
from minirc.course.walkthrough.steps import lesson
from minirc.course.walkthrough.text import as_text
from minirc.course.walkthrough.worksheet import Worksheet
from minirc.errors import InputError
from minirc.files.writing import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sentence", default=SENTENCE, help=f"up to {MAX_WORDS} words, split at spaces"
    )
    parser.add_argument(
        "--dim",
        type=positive_int,
        help=f"features of each word, up to {MAX_DIM} (default: 16)",
    )
    parser.add_argument(
        "--heads",
        type=positive_int,
        help=f"attention heads: up to {MAX_HEADS}, and a divisor of --dim (default: 4). "
        "A worksheet has 1, or 2",
    )
    parser.add_argument(
        "--seed",
        type=non_negative_int,
        default=0,
        help="the seed of the random weights, and a worksheet's version (default: 0)",
    )
    parser.add_argument("--json", action="store_true", help="print every matrix as JSON instead")
    parser.add_argument("--html", metavar="FILE", help="write one page with heat maps instead")
    paper = parser.add_argument_group("on paper")
    paper.add_argument(
        "--worksheet",
        metavar="FILE",
        help="write a page to print and work by hand, such as sheet.html, and sheet-key.html",
    )
    paper.add_argument("--causal", action="store_true", help="give it a causal mask")
    paper.add_argument("--backward", action="store_true", help="add the backward pass to it")


def run(args: argparse.Namespace) -> None:
    if args.worksheet is not None:
        return _write_worksheet(args)
    if args.causal or args.backward:
        raise InputError("--causal and --backward are for a worksheet; add --worksheet sheet.html")
    walkthrough = walk(args.sentence, args.dim or 16, args.heads or 4, args.seed)
    if args.html is not None:
        write_text(args.html, as_page(lesson(walkthrough)))
        print(f"wrote {args.html}", file=sys.stderr)
    if args.json:
        print(json.dumps(walkthrough.as_json(), ensure_ascii=False))
    elif args.html is None:
        print(as_text(lesson(walkthrough)))


def _write_worksheet(args: argparse.Namespace) -> None:
    path, words = Path(args.worksheet), args.sentence.split()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            "a worksheet is a web page, so give a name such as sheet.html. A browser prints it, "
            "or saves it as a PDF"
        )
    if args.json or args.html is not None or args.dim not in (None, 4):
        raise InputError(
            "a worksheet has small numbers of its own; leave out --dim, --json and --html"
        )
    if len(words) != 6:
        raise InputError(f"a worksheet needs a --sentence of 6 words, and this has {len(words)}")
    if args.heads not in (None, 1, 2):
        raise InputError("a worksheet has one head or two; give --heads 2, or leave it out")
    sheet = Worksheet(words, args.seed, args.heads or 1, args.causal, args.backward)
    key = path.with_stem(f"{path.stem}-key")
    write_text(path, sheet.as_page())
    write_text(key, replace(sheet, is_key=True).as_page())
    print(f"wrote {path}, and its key {key}", file=sys.stderr)
