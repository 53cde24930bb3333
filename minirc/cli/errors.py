"""`minirc errors FILE PREDICTIONS`: a system's answers by kind, question word and length."""

import argparse
from collections.abc import Callable, Iterable

from minirc.cli import evaluate
from minirc.cli.flags import non_negative_int
from minirc.squad import mistakes
from minirc.squad.mistakes import Outcome

Groups = dict[str, list[Outcome]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    evaluate.add_arguments(parser)
    parser.add_argument(
        "--examples",
        metavar="N",
        type=non_negative_int,
        default=3,
        help="how many examples of each kind to show (default: 3)",
    )


def run(args: argparse.Namespace) -> None:
    questions, predictions = evaluate.read_files(args)
    outcomes = [mistakes.judge(question, predictions) for question in questions]
    kinds = _group(outcomes, mistakes.KINDS, lambda outcome: outcome.kind)
    words = _group(outcomes, mistakes.QUESTION_WORDS, lambda o: mistakes.question_word(o.question))
    sizes = _group(outcomes, mistakes.ANSWER_LENGTHS, lambda o: mistakes.answer_length(o.question))

    _print_table("kind", kinds | {"all": outcomes}, len(outcomes))
    _print_table("question word", words, len(outcomes))
    _print_table("answer tokens", sizes, len(outcomes))
    for kind, members in kinds.items():
        if shown := min(args.examples, len(members)):
            print(f"{kind}: the prediction {mistakes.KINDS[kind]}\n")
            for i in range(shown):  # spread over the file, which is sorted by article
                _print_example(members[i * len(members) // shown])


def _group(outcomes: list[Outcome], names: Iterable[str], key: Callable[[Outcome], str]) -> Groups:
    groups: Groups = {name: [] for name in names}
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return groups


def _print_table(title: str, groups: Groups, total: int) -> None:
    print(f"{title:14}{'questions':>10}{'share':>8}{'EM':>7}{'F1':>7}")
    for name, members in groups.items():
        row = f"{name:14}{len(members):10,}{len(members) / total:8.1%}"
        if members:
            exact = sum(outcome.kind == "exact" for outcome in members) / len(members)
            f1 = sum(outcome.f1 for outcome in members) / len(members)
            row += f"{100 * exact:7.1f}{100 * f1:7.1f}"
        print(row)
    print()


def _print_example(outcome: Outcome) -> None:
    for label, text in (
        ("id", outcome.question.id),
        ("question", outcome.question.question),
        ("gold", outcome.gold),
        ("predicted", "(missing)" if outcome.prediction is None else outcome.prediction),
    ):
        line = "".join(c if c.isprintable() else " " for c in text)  # no breaks or terminal codes
        print(f"  {label:10} {line.strip()}")
    print()
