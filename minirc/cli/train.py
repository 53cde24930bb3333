"""minirc train"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from dataclasses import fields

from minirc.cli import flags
from minirc.reader import PRESETS, ReaderConfig, TrainSettings, train
from minirc.reader.parts import PARTS
from minirc.training.fields import flag
from minirc.training.progress import Interrupted

GROUPS = {
    "training (each flag overrides the preset; the defaults are those of bidaf)": TrainSettings,
    "model (likewise)": ReaderConfig,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
    parser.add_argument("--preset", choices=list(PRESETS), help="default: bidaf")
    parser.add_argument("--train", metavar="FILE", help="default: what `minirc download` fetched")
    parser.add_argument(
        "--dev", metavar="FILE", help="choose the best checkpoint on this, not on held-out articles"
    )
    parser.add_argument(
        "--glove", metavar="FILE", help="frozen word vectors; else they are learned"
    )
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")
    flags.add_engine(parser)

    for title, options in GROUPS.items():
        group = parser.add_argument_group(title)
        for option in fields(options):
            name, kind, text = flag(option.name), option.metadata["type"], option.metadata["help"]
            if kind is bool:
                group.add_argument(name, action=argparse.BooleanOptionalAction, help=text)
                continue
            choices = option.metadata.get("choices")
            text += "" if option.default is None else f" (default: {option.default})"
            if option.name in PARTS:
                text += f"; one of {', '.join(PARTS[option.name])}, or a plugin's part"
            metavar = None if choices else "NAME" if kind is str else "N"
            group.add_argument(name, type=kind, choices=choices, metavar=metavar, help=text)


def run(args: argparse.Namespace) -> int:
    names = ["preset", "train", "dev", "glove", "resume", "device"]
    names += [option.name for options in GROUPS.values() for option in fields(options)]
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    try:
        with flags.engine(args):
            print(json.dumps(train(args.out, **given)))
    except Interrupted as stop:
        words = ["minirc", "train", "--resume", f"--out={args.out}"]
        words += ["--device=cuda"] * (args.device == "cuda") + ["--plain"] * args.plain
        words += [f"--plugin={file}" for file in args.plugin]
        command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        print(f"minirc train: {stop}. To go on:\n  {command}", file=sys.stderr)
        return 128 + stop.number
    return 0
