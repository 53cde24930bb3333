"""`minirc evaluate FILE PREDICTIONS`: print SQuAD's two scores as JSON."""

import argparse
import json

from minirc.squad import answered, evaluate, read_predictions, read_questions
from minirc.squad.metrics import report_unmatched


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="questions with their gold answers")
    parser.add_argument("predictions", metavar="PREDICTIONS", help='JSON: {"id": "answer", ...}')


def run(args: argparse.Namespace) -> None:
    questions, predictions = read_questions(args.file), read_predictions(args.predictions)
    scored = answered(questions, args.file)
    report_unmatched(questions, predictions)
    print(json.dumps(evaluate(scored, predictions)))
