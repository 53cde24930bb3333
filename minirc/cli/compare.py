"""`minirc compare RUN RUN ...`: readers by their F1, or language models by their bits per byte."""

import argparse
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from minirc.cli import compare_tables as tables
from minirc.cli import flags
from minirc.cli.compare_tables import Entry, Group
from minirc.errors import InputError
from minirc.files.writing import check_writable
from minirc.lm import LanguageModel
from minirc.lm.corpus import read_corpus, split
from minirc.lm.evaluation import evaluate_blocks
from minirc.reader import Reader
from minirc.squad import Question, answered, evaluate, read_predictions, read_questions
from minirc.squad.comparison import Comparison, compare
from minirc.training import seeds
from minirc.training.history import files_of, read_history, used_as

logger = logging.getLogger(__name__)

PICTURES = (".png", ".svg", ".pdf")
PREDICTIONS = (".json", ".csv", ".tsv")
MOST_HELD_OUT = 250_000  # characters of the runs' own held-out text that are scored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run folder, anything else that --model takes, or the .json file that `minirc "
        "predict` wrote. Runs that differ only in their seed are one group, and the others are "
        "measured against the first",
    )
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--dev", metavar="FILE", help="for readers: questions with gold answers")
    data.add_argument(
        "--text",
        metavar="FILE",
        help="for language models: the text to score (default: the runs' own held-out text)",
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
        raise InputError(
            "give two runs or more; to score one, use `minirc predict` and `evaluate`, or "
            "`minirc lm evaluate`"
        )
    if Path(args.out).suffix.lower() not in PICTURES:
        raise InputError(f"--out {args.out} names the figure's file; end it in .png, .svg or .pdf")
    check_writable(args.out)
    with flags.engine(args):  # all are opened first, so that a mistyped name costs no waiting
        names = [name for name in args.runs if not _is_predictions(name)]
        models = dict(zip(names, flags.open_models(args, names), strict=True))
        entries = [
            Entry(name, models.get(name), seeds.design_of(name), read_history(name))
            for name in args.runs
        ]
        groups = [[entries[i] for i in own] for own in seeds.grouped([e.design for e in entries])]
        kinds = {isinstance(entry.model, LanguageModel): entry.name for entry in entries}
        if len(kinds) > 1:
            raise InputError(
                f"{kinds[True]} is a language model, and {kinds[False]} is not; compare runs of "
                "one kind"
            )
        comparison = None
        if True in kinds:
            _score_language_models(entries, args)
        else:
            comparison = _score_readers(groups, args)

    unit = "group" if len(groups) < len(entries) else "run"
    labels = [tables.label(group, groups[0]) for group in groups]
    for number, (group, label) in enumerate(zip(groups, labels, strict=True), 1):
        line = ", ".join(entry.name for entry in group) + f"  ({label})" * bool(label)
        print(f"{unit} {number}:", "".join(c if c.isprintable() else " " for c in line))
    if comparison:
        tables.print_passages(comparison, unit)
    tables.print_seeds(groups, unit, *(("F1", 1, 1) if comparison else ("bits per byte", -1, 3)))

    from minirc.viz.comparison import plot_comparison  # matplotlib is slow to import
    from minirc.viz.figures import save_figure

    legend = [
        f"{unit} {n}: {label if unit == 'group' and label else group[0].name}"
        for n, (group, label) in enumerate(zip(groups, labels, strict=True), 1)
    ]
    runs = [[(entry.score, entry.history) for entry in group] for group in groups]
    save_figure(plot_comparison(comparison, legend, runs), args.out)
    logger.info("Wrote %s.", args.out)


def _is_predictions(name: str) -> bool:
    return Path(name).suffix.lower() in PREDICTIONS and not Path(name).is_dir()


def _score_language_models(entries: Sequence[Entry], args: argparse.Namespace) -> None:
    """All on one text. Of a text that any of them was trained on, only the held-out end counts."""
    if args.dev:
        raise InputError("--dev is for readers; give language models a --text, or neither flag")
    trained_on = [entry.design.get("others", {}).get("data") for entry in entries]
    file: str = args.text or files_of(entries[0].name).get("text", "")
    if not args.text and (len(set(trained_on)) > 1 or not file):
        raise InputError(
            "these models are not all runs on one text, so they have no held-out text in common; "
            "give one that none was trained on as --text FILE"
        )
    blocks, fingerprint = read_corpus(file) if args.text or Path(file).is_file() else ([], "")
    if fingerprint in trained_on:
        blocks = [b"".join(split(blocks)[1]).decode()[:MOST_HELD_OUT].encode()]
        logger.info(f"scoring on {len(blocks[0]):,} bytes that were held out of {file}")
    elif not args.text:
        raise InputError(f"the runs' text {file} has moved or changed; give it as --text FILE")
    for entry in entries:
        try:
            entry.score = evaluate_blocks(entry.model, blocks, progress=True)["bits_per_byte"]
        except InputError as error:
            raise InputError(f"cannot score {entry.name} on {file}: {error}") from error


def _score_readers(groups: Sequence[Group], args: argparse.Namespace) -> Comparison:
    if not args.dev:
        raise InputError("readers are compared on questions with gold answers; give --dev FILE")
    questions = answered(read_questions(args.dev), args.dev)
    entries = [entry for group in groups for entry in group]
    given = {e.name: _read(e.name, questions, args.dev) for e in entries if e.model is None}
    for entry in entries:
        if isinstance(entry.model, Reader):
            if role := used_as(entry.name, args.dev):
                problem = f"{entry.name} had {args.dev} as its {role}"
                logger.warning("%s, so its score here is too high", problem)
            given[entry.name] = entry.model.predict(questions, progress=True)
        entry.score = evaluate(questions, given[entry.name])["f1"]
    return compare(questions, [[given[entry.name] for entry in group] for group in groups])


def _read(name: str, questions: Sequence[Question], dev: str) -> Mapping[str, str]:
    predictions = read_predictions(name)
    missing = sum(question.id not in predictions for question in questions)
    if missing == len(questions):
        raise InputError(
            f"{name} answers none of the questions in {dev}; give a run folder, or the file "
            "that `minirc predict` wrote for those questions"
        )
    if missing:
        logger.warning("%s has no answer to %d of the questions, which score 0", name, missing)
    return predictions
