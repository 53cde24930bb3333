"""minirc export"""

import argparse
import logging

from minirc.cli import flags
from minirc.lm import LanguageModel
from minirc.models.huggingface.exporting import check_empty

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        required=True,
        help="a run folder or a checkpoint, of a language model or a fine-tuned reader",
    )
    parser.add_argument(
        "--out",
        required=True,
        metavar="DIR",
        help="the folder to write, which must be new or empty",
    )
    flags.add_code(parser)


def run(args: argparse.Namespace) -> None:
    check_empty(args.out)  # before a long load
    with flags.engine(args):
        [model] = flags.open_models(args, [args.model])
        model.export(args.out)
    kind = "CausalLM" if isinstance(model, LanguageModel) else "QuestionAnswering"
    logger.info(
        "Wrote %s. Open it with transformers' AutoModelFor%s and AutoTokenizer.", args.out, kind
    )
