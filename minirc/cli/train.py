"""minirc train"""

import argparse

from minirc.cli import flags, runs
from minirc.reader import PRESETS, ReaderConfig, TrainSettings, train
from minirc.reader.parts import PARTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_folder(parser)
    parser.add_argument("--preset", choices=list(PRESETS), help="default: bidaf")
    parser.add_argument(
        "--model",
        help="in place of a preset, fine-tune this BERT or DistilBERT, from a folder or as "
        "Hugging Face's owner/name[@revision]. The training flags then have different defaults",
    )
    parser.add_argument(
        "--train",
        metavar="FILE",
        help="the questions to train on (default: the SQuAD that `minirc download` fetched)",
    )
    parser.add_argument(
        "--dev",
        metavar="FILE",
        help="the validation set, on which the best checkpoint is chosen (default: articles "
        "held out of the training file)",
    )
    parser.add_argument(
        "--glove",
        metavar="FILE",
        help="pretrained word vectors, which stay frozen; without this flag, word vectors are "
        "learned",
    )
    flags.add_engine(parser)
    title = "training (each flag overrides the preset; the defaults are those of bidaf)"
    runs.add_fields(parser, title, TrainSettings)
    runs.add_fields(parser, "model (likewise)", ReaderConfig, PARTS)


def run(args: argparse.Namespace) -> int:
    given = {name: getattr(args, name) for name in ("preset", "model", "train", "dev", "glove")}
    given |= runs.given_fields(args, TrainSettings, ReaderConfig)
    with flags.engine(args):
        return runs.launch("minirc train", train, args, **given)
