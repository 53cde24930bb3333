"""What the commands that train share: flags made from dataclasses, and the way to go on."""

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from minirc.models.fields import flag, names_of
from minirc.nn.parts import Parts
from minirc.training.progress import Interrupted


def add_fields(
    parser: argparse.ArgumentParser, title: str, options: Any, parts: Parts | None = None
) -> None:
    """A group of flags, one for each field of the dataclass `options`. All default to None."""
    group = parser.add_argument_group(title)
    for option in fields(options):
        name, kind, text = flag(option.name), option.metadata["type"], option.metadata["help"]
        if kind is bool:
            group.add_argument(name, action=argparse.BooleanOptionalAction, help=text)
            continue
        choices = option.metadata.get("choices")
        text += "" if option.default is None else f" (default: {option.default})"
        if parts and option.name in parts:
            text += f"; one of {', '.join(parts[option.name])}, or a plugin's part"
        metavar = None if choices else "NAME" if kind is str else "N"
        group.add_argument(name, type=kind, choices=choices, metavar=metavar, help=text)


def given_fields(args: argparse.Namespace, *kinds: Any) -> dict[str, Any]:
    """Those of the dataclasses' flags that were given."""
    return {name: value for name in names_of(*kinds) if (value := getattr(args, name)) is not None}


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")


def launch(
    command: str, train: Callable[..., Any], args: argparse.Namespace, /, **given: Any
) -> int:
    """Train, and print the best scores or else the command that goes on. Returns the status."""
    try:
        best = train(args.out, resume=args.resume, device=args.device, base=args.base, **given)
    except Interrupted as stop:
        words = [*command.split(), "--resume", f"--out={args.out}"]
        words += ["--device=cuda"] * (args.device == "cuda") + ["--plain"] * args.plain
        words += ["--allow-changed-code"] * args.allow_changed_code
        words += [f"--plugin={file}" for file in args.plugin]
        line = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        print(f"{command}: {stop}. To go on:\n  {line}", file=sys.stderr)
        return 128 + stop.number
    print(json.dumps(best))
    return 0
