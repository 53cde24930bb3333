"""`minirc evaluate FILE PREDICTIONS`: print SQuAD's two scores as JSON."""

import argparse
import json

from minirc.squad import Question, answered, evaluate, read_predictions, read_questions
from minirc.squad.metrics import report_unmatched


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="questions with their gold answers")
    parser.add_argument(
        "predictions",
        metavar="PREDICTIONS",
        help='JSON, {"id": "answer", ...}, or a table of id and prediction',
    )


def run(args: argparse.Namespace) -> None:
    print(json.dumps(evaluate(*read_files(args))))


def read_files(args: argparse.Namespace) -> tuple[list[Question], dict[str, str]]:
    """The questions that can be scored, and the predictions."""
    questions, predictions = read_questions(args.file), read_predictions(args.predictions)
    scored = answered(questions, args.file)
    report_unmatched(questions, predictions)
    return scored, predictions
