"""minirc ask"""

import argparse
import json
import logging
from dataclasses import asdict

from minirc.cli import flags
from minirc.errors import InputError
from minirc.reader import Answer, Reader
from minirc.squad import read_text
from minirc.viz.answer_page import save_page

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--question", required=True, help="the question to answer")
    passage = parser.add_mutually_exclusive_group(required=True)
    passage.add_argument("--context", metavar="TEXT", help="the passage that holds the answer")
    passage.add_argument(
        "--context-file", metavar="FILE", help="read the passage from this text file"
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the answer's text, start, end and probability as JSON",
    )
    flags.add_inspection(parser)
    flags.add_reader(parser)


def run(args: argparse.Namespace) -> None:
    if len(args.model) > 1 and (args.knock_out or args.html is not None):
        flag = "--knock-out edits" if args.knock_out else "--html shows"
        raise InputError(
            f"{flag} the attention maps of one reader, and an ensemble has none of its own; "
            "give --model once, and look at each member in turn"
        )
    context = read_text(args.context_file) if args.context is None else args.context
    with flags.engine(args):
        reader = flags.load_reader(args)
        if isinstance(reader, Reader):
            answer = _look_inside(reader, context, args)
        else:
            answer = reader.answer(context, args.question, greedy=args.greedy)
    print(json.dumps(asdict(answer), ensure_ascii=False) if args.json else answer.text)


def _look_inside(reader: Reader, context: str, args: argparse.Namespace) -> Answer:
    """One reader's answer, with any --knock-out and --html."""
    with flags.knocked_out(reader.model, args) as edits:
        if args.html is None:
            return reader.answer(context, args.question, greedy=args.greedy)
        explanation = reader.explain(context, args.question, greedy=args.greedy)
    save_page(explanation, args.html, edits=edits)
    logger.info("%s", f"Wrote {args.html}. {explanation.notice}".strip())
    return explanation.answer
