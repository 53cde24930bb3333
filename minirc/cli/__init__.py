"""The `minirc` command: argument parsing and printing only.

Each command is the module of its name, with `add_arguments(parser)` and `run(args)`, which may
return an exit status. Only the command that was asked for is imported.
"""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from minirc import __version__
from minirc.errors import InputError
from minirc.files.writing import check_not_model, check_writable

__all__ = ["main"]

COMMANDS = {
    "demo": "train a small reader on a toy set, with no download",
    "walkthrough": "take one sentence through attention, forwards and backwards",
    "gradcheck": "check the gradient of every primitive and layer",
    "exercises": "list, start and grade the exercises",
    "download": "fetch SQuAD or GloVe into the cache",
    "stats": "measure the lengths, positions and characters in a question file",
    "train": "train a reader, or fine-tune a pretrained encoder as one",
    "predict": "answer every question in a file",
    "evaluate": "score predictions with SQuAD's exact match and F1",
    "compare": "score several runs side by side, with confidence intervals and learning curves",
    "errors": "sort a system's mistakes by kind",
    "ask": "answer one question about your own text",
    "lm": "train, fine-tune or evaluate a language model, generate text, or score its heads",
    "export": "write a model as a folder that Hugging Face's transformers opens",
    "lab": "serve a page on which you edit the attention and see how the answer changes",
}
OUTPUTS = ("out", "html", "plot", "worksheet")  # the arguments that name what a command writes


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = _parse(sys.argv[1:] if argv is None else list(argv))
    try:
        _check_outputs(args)
        with _notices_on_stderr():
            status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in `minirc ... | head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"minirc {args.command}: {error}", file=sys.stderr)
        return 1
    except MemoryError as error:
        print(f"minirc {args.command}: out of memory. {error}".strip(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="minirc", description="Attention from scratch.")
    parser.add_argument("--version", action="version", version=f"minirc {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = importlib.import_module(f"minirc.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _check_outputs(args: argparse.Namespace) -> None:
    """Before any work: no output may replace a file that the command reads."""
    for name in OUTPUTS:
        path = getattr(args, name, None)
        if path is not None and not (name == "out" and os.path.isdir(path)):
            others = [x for key, x in vars(args).items() if key not in (name, "command", "action")]
            words = [word for x in others for word in (x if isinstance(x, list) else [x])]
            check_writable(
                path, [os.path.expanduser(x) for x in words if isinstance(x, str | Path)]
            )
            check_not_model(path)


class _AboveTheBars(logging.Handler):
    """Prints each notice on a line of its own, even while a progress bar is showing."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # slow to import, and many commands have nothing to report

        with suppress(OSError):  # a log that cannot be written must not end the work
            tqdm.write(self.format(record), sys.stderr)


@contextmanager
def _notices_on_stderr() -> Iterator[None]:
    """The library reports through the `minirc` logger; a command shows its notices too."""
    logger, handler = logging.getLogger("minirc"), _AboveTheBars()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
