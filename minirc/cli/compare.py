"""`minirc compare RUN RUN ... --dev FILE`: one table and one figure."""

import argparse
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from minirc.cli import flags
from minirc.errors import InputError
from minirc.files.writing import check_writable
from minirc.reader import Reader
from minirc.squad import Question, answered, read_predictions, read_questions
from minirc.squad.comparison import FEWEST, METRICS, Comparison, Estimate, compare
from minirc.training.history import History, read_history, used_as

logger = logging.getLogger(__name__)

PICTURES = (".png", ".svg", ".pdf")
PREDICTIONS = (".json", ".csv", ".tsv")
VERDICTS = {True: "yes", False: "no", None: "too few passages"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run folder, anything else that --model takes, or the .json file that `minirc "
        "predict` wrote; the others are measured against the first",
    )
    parser.add_argument(
        "--dev", required=True, metavar="FILE", help="questions with their gold answers"
    )
    parser.add_argument(
        "--out",
        default="comparison.png",
        metavar="FIGURE",
        help="a .png, .svg or .pdf file (default: comparison.png)",
    )
    flags.add_engine(parser)


def run(args: argparse.Namespace) -> None:
    if len(args.runs) < 2:
        raise InputError("give two runs or more; to score one, use `minirc predict` and `evaluate`")
    if Path(args.out).suffix.lower() not in PICTURES:
        raise InputError(f"--out {args.out} names the figure's file; end it in .png, .svg or .pdf")
    check_writable(args.out, inputs=[args.dev, *args.runs])
    questions = answered(read_questions(args.dev), args.dev)
    with flags.engine(args):  # all are opened first, so that a mistyped name costs no waiting
        opened = [_open(name, questions, args) for name in args.runs]
        predictions = [
            each.predict(questions, progress=True) if isinstance(each, Reader) else each
            for each in opened
        ]
    comparison, histories = compare(questions, predictions), [*map(read_history, args.runs)]
    _print(comparison, args.runs, histories)

    from minirc.viz.comparison import plot_comparison  # matplotlib is slow to import
    from minirc.viz.figures import save_figure

    save_figure(plot_comparison(comparison, args.runs, histories), args.out)
    logger.info("Wrote %s.", args.out)


def _open(
    name: str, questions: Sequence[Question], args: argparse.Namespace
) -> Reader | Mapping[str, str]:
    """A reader, or the predictions that one has made already."""
    if Path(name).suffix.lower() not in PREDICTIONS or Path(name).is_dir():
        if flag := used_as(name, args.dev):
            logger.warning(
                "%s had %s as its %s, so its score here is too high", name, args.dev, flag
            )
        return flags.open_models(args, [name], Reader)[0]
    predictions = read_predictions(name)
    missing = sum(question.id not in predictions for question in questions)
    if missing == len(questions):
        raise InputError(
            f"{name} answers none of the questions in {args.dev}; give a run folder, or the file "
            "that `minirc predict` wrote for those questions"
        )
    if missing:
        logger.warning("%s has no answer to %d of the questions, which score 0", name, missing)
    return predictions


def _print(comparison: Comparison, names: Sequence[str], histories: Sequence[History]) -> None:
    for number, name in enumerate(names, 1):
        print(f"run {number}:", "".join(c if c.isprintable() else " " for c in name))
    print()
    rows = _rows(comparison, histories)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        print("   ".join([label.ljust(widths[0]), *padded]).rstrip())
    print(
        "\nIn brackets are 95% confidence intervals, from resampling passages.\n"
        f"A row needs {FEWEST} passages to get one, and the file has {comparison.passages:,}.\n"
        "A gain is beyond chance if its interval leaves out 0. That covers only the chance in the\n"
        "choice of passages: training again with another --seed moves the scores too."
    )


def _rows(comparison: Comparison, histories: Sequence[History]) -> list[list[str]]:
    systems, others = comparison.systems, comparison.systems[1:]
    rows = [["", "questions", *(f"run {number + 1}" for number in range(len(systems)))]]
    for metric, title in METRICS.items():
        gains = [system.gains[metric] for system in others]
        rows += [
            [title, f"{comparison.questions:,}", *(_cell(s.overall[metric]) for s in systems)],
            ["  gain over run 1", "", "", *(_cell(gain, "+") for gain in gains)],
            ["  beyond chance?", "", "", *(VERDICTS[gain.beyond_chance] for gain in gains)],
        ]
    for word, count in comparison.kinds.items():
        rows.append([f"F1, {word}", f"{count:,}", *(_cell(s.f1_by_kind[word]) for s in systems)])
    if any(histories):
        minutes = [f"{own[-1]['seconds'] / 60:.1f}" if own else "" for own in histories]
        rows.append(["minutes trained", "", *minutes])
    return rows


def _cell(estimate: Estimate, sign: str = "") -> str:
    ends = ", ".join(f"{end:{sign}.1f}" for end in estimate.interval or ())
    return f"{estimate.value:{sign}.1f}" + (f" ({ends})" if ends else "")
