"""`minirc download squad|glove`: fetch the files into the cache, and print their paths."""

import argparse
import signal

from minirc.squad.downloads import download

_FILES = {"squad": ("train", "dev"), "glove": ("glove",)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=_FILES, help="SQuAD 1.1 (35 MB) or GloVe 6B (862 MB)")
    parser.epilog = "Set the environment variable MINIRC_CACHE to move the cache."


def run(args: argparse.Namespace) -> None:
    # Treat SIGTERM as Ctrl-C, so that it too clears the half file away.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for name in _FILES[args.what]:
            print(download(name))
    finally:
        signal.signal(signal.SIGTERM, previous)
