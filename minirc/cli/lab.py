"""minirc lab"""

import argparse
import logging
from importlib.util import find_spec

from minirc.cli import flags
from minirc.errors import InputError
from minirc.lab.bench import Bench
from minirc.lm import LanguageModel
from minirc.reader import Reader

logger = logging.getLogger(__name__)

PORT = 8642


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="a model to offer besides the packaged ones: a run folder, a checkpoint, or a "
        "DistilBERT, GPT-2 or Llama as a folder or Hugging Face's owner/name; may be repeated",
    )
    parser.add_argument(
        "--port",
        type=flags.non_negative_int,
        default=PORT,
        help=f"the port to serve on; 0 chooses any free port (default: {PORT})",
    )
    flags.add_code(parser)


def run(args: argparse.Namespace) -> None:
    if find_spec("flask") is None:
        raise InputError('the lab needs Flask; in the minirc checkout, run `pip install ".[lab]"`')
    from minirc.lab.server import create_app, listen, server_on

    with listen(args.port) as listener, flags.engine(args):  # a taken port waits for no download
        models = [*zip(args.model, flags.open_models(args, args.model), strict=True)]
        models += [(None, Reader.load()), (None, LanguageModel.load())]
        server = server_on(listener, create_app(Bench(models, args.base)))
        print(f"http://{server.host}:{server.port}/", flush=True)
        logger.info("Open that address in a browser. Ctrl+C stops the lab.")
        server.serve_forever()
