"""minirc lm"""

import argparse
import json
import logging

import numpy as np

from minirc.autograd import Array, fast
from minirc.cli import flags, runs
from minirc.lm import LanguageModel, head_scores, train
from minirc.lm.corpus import read_corpus
from minirc.lm.evaluation import evaluate_blocks
from minirc.lm.sampling import Sampling
from minirc.lm.settings import Architecture, Origin, TextSettings
from minirc.nn.slots import PARTS

logger = logging.getLogger(__name__)

HEADS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        flags.add_engine(added)
        return added

    training = action("train", "train a language model on a text file, or fine-tune one")
    training.add_argument(
        "--text",
        metavar="FILE",
        help="the text to train on; its last tenth is held out as the validation set",
    )
    runs.add_folder(training)
    runs.add_fields(training, "start", Origin)
    runs.add_fields(training, "training", TextSettings)
    runs.add_fields(training, "a new model", Architecture, PARTS)

    evaluate = action("evaluate", "measure the loss, perplexity and bits per byte on a text file")
    evaluate.add_argument("--text", required=True, metavar="FILE", help="the text to evaluate on")
    _add_model(evaluate)

    generate = action("generate", "continue a prompt")
    generate.add_argument("--prompt", required=True, metavar="TEXT", help="the text to continue")
    generate.add_argument(
        "--tokens",
        type=flags.non_negative_int,
        default=200,
        metavar="N",
        help="the maximum number of new tokens (default: 200)",
    )
    _add_model(generate, page=True)
    generate.add_argument(
        "--stop",
        action="append",
        default=[],
        metavar="TEXT",
        help=r"stop at the token that completes this text; \n is a line end. May be repeated",
    )
    runs.add_fields(generate, "sampling", Sampling)

    heads = action("heads", "score every head for induction and for the previous token")
    _add_model(heads)
    heads.add_argument(
        "--json", action="store_true", help="print every score as JSON, with a row for each layer"
    )
    heads.add_argument(
        "--plot", metavar="FILE", help="save a heat map of the scores, as .png, .svg or .pdf"
    )
    heads.add_argument(
        "--seed",
        type=flags.non_negative_int,
        default=0,
        help="the seed of the random tokens (default: 0)",
    )


def _add_model(parser: argparse.ArgumentParser, page: bool = False) -> None:
    parser.add_argument(
        "--model",
        help="a run folder, a checkpoint, or a GPT-2 or Llama as a folder or Hugging Face's "
        "owner/name[@revision] (default: the small model that ships with minirc)",
    )
    flags.add_inspection(parser, page)


def run(args: argparse.Namespace) -> int:
    with flags.engine(args):
        if args.action == "train":
            options = runs.given_fields(args, Origin, TextSettings, Architecture)
            return runs.launch("minirc lm train", train, args, text=args.text, **options)
        {"evaluate": _evaluate, "generate": _generate, "heads": _heads}[args.action](args)
    return 0


def _evaluate(args: argparse.Namespace) -> None:
    blocks, _ = read_corpus(args.text)
    [lm] = flags.open_models(args, [args.model], LanguageModel)
    with flags.knocked_out(lm.model, args):
        print(json.dumps(evaluate_blocks(lm, blocks, progress=True)))


def _generate(args: argparse.Namespace) -> None:
    sampling = runs.given_fields(args, Sampling)
    stop = [*args.stop, *(text.replace(r"\n", "\n") for text in args.stop)]  # as typed, or as meant
    Sampling(**sampling)  # a mistyped flag should not wait for a download
    [lm] = flags.open_models(args, [args.model], LanguageModel)
    with flags.knocked_out(lm.model, args) as edits:
        pieces = lm.stream(args.prompt, args.tokens, stop=stop, **sampling)
        written = next(pieces, "")  # an error comes before any text
        print(args.prompt + written, end="", flush=True)
        for piece in pieces:
            written += piece
            print(piece, end="", flush=True)
        print(flush=True)
        if args.html is not None:
            from minirc.viz.text_page import save_page  # slow to load

            notice = save_page(lm, args.prompt, written, args.html, edits=edits)
            logger.info("%s", f"Wrote {args.html}. {notice}".strip())


def _heads(args: argparse.Namespace) -> None:
    [lm] = flags.open_models(args, [args.model], LanguageModel)
    with flags.knocked_out(lm.model, args), fast():
        scores = head_scores(lm, seed=args.seed)
    if args.json:
        print(json.dumps({kind: grid.round(4).tolist() for kind, grid in scores.items()}))
    else:
        print("\n\n".join(_table(kind, grid) for kind, grid in scores.items()))
    if args.plot is not None:
        from minirc.files.pictures import save_figure  # matplotlib is slow to load
        from minirc.viz.head_scores import score_grids

        edits = f"\nKnocked out: {', '.join(args.knock_out)}" if args.knock_out else ""
        save_figure(score_grids(scores, (args.model or "the packaged model") + edits), args.plot)
        logger.info("Wrote %s.", args.plot)


def _table(kind: str, grid: Array) -> str:
    lines = [kind.replace("_", " ").capitalize()]
    lines.append("  head  " + "".join(f"{head:5}" for head in range(grid.shape[1])))
    for layer, row in enumerate(grid):
        lines.append(f"layer {layer:<2}" + "".join(f"{score:5.2f}" for score in row))
    best = sorted(np.ndindex(grid.shape), key=lambda place: -grid[place])[:HEADS_SHOWN]
    lines.append("Highest: " + ", ".join(f"{i}.{j} ({grid[i, j]:.2f})" for i, j in best))
    return "\n".join(lines)
