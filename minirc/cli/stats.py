"""`minirc stats FILE`: the lengths, positions and characters in a question file."""

import argparse
import logging
from pathlib import Path

from minirc.files.writing import check_writable, write_json
from minirc.squad import read_questions
from minirc.squad.statistics import ALPHABET_SIZE, Statistics, measure

logger = logging.getLogger(__name__)

FILES = ("distributions.png", "characters.png", "stats.json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="questions, with or without answers")
    parser.add_argument("--out", metavar="DIR", type=Path, help="save plots and stats.json here")


def run(args: argparse.Namespace) -> None:
    for name in FILES if args.out else ():
        check_writable(args.out / name, [args.file])
    questions = read_questions(args.file)
    statistics = measure(questions)
    unanswered = sum(not question.answers for question in questions)
    print(f"questions: {len(questions):,}; without an answer: {unanswered:,}\n")
    _print(statistics)
    if args.out is None:
        logger.info("add --out DIR for the plots")
    else:
        _save(statistics, args.out)


def _print(statistics: Statistics) -> None:
    headings = ("mean", "median", "99%", "max", "limit", "keeps")
    print(f"{'':26}{'count':>11}" + "".join(f"{heading:>9}" for heading in headings))
    for distribution in statistics.distributions:
        label = f"{distribution.name} ({distribution.unit})"
        row = "{count:11,}{mean:9.1f}{median:9,}{p99:9,}{max:9,}{limit:9}{kept:8.2f}%"
        print(f"{label:26}" + row.format(**distribution.summary()))
    alphabet = [character for character, _ in statistics.characters[:ALPHABET_SIZE]]
    print(
        f"\nThe {len(alphabet)} commonest of {len(statistics.characters):,} different characters "
        f"keep {statistics.alphabet_share():.2f}%:"
    )
    print(" ".join(c if c.isprintable() else f"U+{ord(c):04X}" for c in alphabet))


def _save(statistics: Statistics, folder: Path) -> None:
    from minirc.viz.figures import save_figure  # matplotlib is slow to import
    from minirc.viz.statistics import plot_characters, plot_distributions

    figures = {
        each.name.replace(" ", "_"): each.summary() | {"counts": dict(sorted(each.counts.items()))}
        for each in statistics.distributions
    }
    characters = {
        "limit": ALPHABET_SIZE,
        "kept": statistics.alphabet_share(),
        "counts": dict(statistics.characters),
    }
    write_json(folder / "stats.json", {"format": 1, **figures, "characters": characters})
    save_figure(plot_distributions(statistics.distributions), folder / "distributions.png")
    save_figure(plot_characters(statistics), folder / "characters.png")
    logger.info("saved distributions.png, characters.png and stats.json in %s", folder)
