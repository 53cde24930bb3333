"""minirc ask"""

import argparse
import json
from dataclasses import asdict

from minirc.cli import flags
from minirc.reader import Reader
from minirc.squad import read_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--question", required=True)
    passage = parser.add_mutually_exclusive_group(required=True)
    passage.add_argument("--context", metavar="TEXT", help="the passage that holds the answer")
    passage.add_argument("--context-file", metavar="FILE", help="the same, from a text file")
    parser.add_argument(
        "--json", action="store_true", help="print text, start, end and probability"
    )
    flags.add_reader(parser)


def run(args: argparse.Namespace) -> None:
    context = read_text(args.context_file) if args.context is None else args.context
    with flags.engine(args):
        reader = Reader.load(args.model, args.device)
        answer = reader.answer(context, args.question, greedy=args.greedy)
    print(json.dumps(asdict(answer), ensure_ascii=False) if args.json else answer.text)
