"""minirc predict"""

import argparse
import sys

from minirc.cli import flags
from minirc.files.writing import check_writable, write_json
from minirc.squad import read_questions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="questions, with or without answers")
    parser.add_argument(
        "--out", required=True, metavar="PREDICTIONS.json", help="gets {question id: answer}"
    )
    flags.add_reader(parser)


def run(args: argparse.Namespace) -> None:
    check_writable(args.out)
    questions = read_questions(args.file)
    with flags.engine(args):
        reader = flags.load_reader(args)
        write_json(args.out, reader.predict(questions, greedy=args.greedy, progress=True))
    print(f"wrote {len(questions):,} answers to {args.out}", file=sys.stderr)
