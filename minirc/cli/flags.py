"""Kinds of argument that several commands share."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from minirc import nn
from minirc.autograd import plain
from minirc.autograd.support.memory import collect_garbage_seldom, reuse_freed_memory
from minirc.files import plugins
from minirc.models.base_model import holds_adapters
from minirc.models.same_code import allow_changed_code
from minirc.models.trained import TrainedModel
from minirc.reader import Ensemble, Reader


def positive_int(text: str) -> int:
    return _whole_number(text, least=1)


def non_negative_int(text: str) -> int:
    return _whole_number(text, least=0)


def _whole_number(text: str, least: int) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"give a whole number of {least} or more, not {text!r}")
    return int(text)


def add_engine(parser: argparse.ArgumentParser) -> None:
    """--device, --plain and the flags about code; run the command inside `engine(args)`."""
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    parser.add_argument(
        "--plain",
        action="store_true",
        help="run each layer as it is written, never as its fused twin; this is slower",
    )
    add_code(parser)


def add_code(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that opens a model; open it inside `engine(args)`."""
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="import this file first, for the parts that it registers; may be repeated",
    )
    parser.add_argument(
        "--allow-changed-code",
        action="store_true",
        help="open a checkpoint even if the model's output has changed since it was saved",
    )
    parser.add_argument(
        "--base", metavar="MODEL", help="where a LoRA run's base model is now, if it has moved"
    )
    parser.set_defaults(device="cpu", plain=False)


@contextmanager
def engine(args: argparse.Namespace) -> Iterator[None]:
    reuse_freed_memory()
    collect_garbage_seldom()
    allowing = allow_changed_code() if args.allow_changed_code else nullcontext()
    with plugins.using(args.plugin), plain() if args.plain else nullcontext(), allowing:
        yield


def open_models(
    args: argparse.Namespace, sources: Sequence[str | None], kind: Any = TrainedModel
) -> list[Any]:
    """Call it inside `engine(args)`. --base is for the LoRA runs, and refused if there is none."""
    adapted = [source for source in sources if source and holds_adapters(source)] or sources[:1]
    return [kind.load(s, args.device, args.base if s in adapted else None) for s in sources]


def add_inspection(parser: argparse.ArgumentParser, page: bool = True) -> None:
    """--knock-out and --html. Run the model inside `knocked_out(model, args)`."""
    parser.add_argument(
        "--knock-out",
        action="append",
        default=[],
        metavar="L.H",
        help="ablation: set the weights of head H in layer L to 0, counting both from 0, or those "
        "of a whole map given by its name; may be repeated",
    )
    if page:
        parser.add_argument(
            "--html", metavar="FILE", help="also write a page that shows every attention map"
        )


@contextmanager
def knocked_out(model: nn.Module, args: argparse.Namespace) -> Iterator[list[str]]:
    """Gives the edits in words, for a page."""
    edits = nn.knock_out(model, args.knock_out)
    with nn.edit_attention(model, edits) if edits else nullcontext():
        yield [f"Knock out {target}" for target in args.knock_out]


def add_reader(parser: argparse.ArgumentParser) -> None:
    """The flags of the commands that answer questions."""
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="a run folder, a checkpoint, or a BERT or DistilBERT as a folder or Hugging Face's "
        "owner/name (default: the small reader that ships with minirc); repeat it for an ensemble",
    )
    parser.add_argument(
        "--greedy",
        action="store_true",
        help="choose the likeliest start first and then its likeliest end, in place of the "
        "likeliest span",
    )
    add_engine(parser)


def load_reader(args: argparse.Namespace) -> Reader | Ensemble:
    """What --model names. Call it inside `engine(args)`."""
    readers = open_models(args, args.model or [None], Reader)
    return Ensemble(readers) if len(readers) > 1 else readers[0]
