"""Build the site in build/site, and serve it on this computer."""

import argparse
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from minirc.course.grading.authoring import opened
from minirc.errors import InputError
from website import SITE
from website.building import build
from website.pages import Options
from website.repository import find_repository


class Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path: object) -> str:
        """Windows may call a script plain text, which a browser refuses to run as a module."""
        return "text/javascript" if str(path).endswith(".js") else super().guess_type(str(path))

    def log_message(self, format: str, *args: object) -> None:
        """A page loads dozens of files, which is no news."""


class Server(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # there, it would share a port that is in use

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # as when a loading tab is closed
            super().handle_error(request, client_address)


def listen(port: int) -> Server:
    try:
        return Server(("127.0.0.1", port), partial(Handler, directory=str(SITE)))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"port {port} cannot be used ({error}); choose another with --port, or --port 0 for "
            "any free one"
        ) from error


def options(args: argparse.Namespace) -> Options:
    course = opened(args.course).for_students() if args.course else None
    return Options(find_repository(args.repository, args.branch), args.instructor, course)


def run(args: argparse.Namespace) -> None:
    if args.only == "serve" and (args.instructor or args.course):
        raise InputError("--instructor and --course change what is built; leave out `serve`")
    if args.only == "build":
        return build(options(args))
    with listen(args.port) as server:  # first, so that a taken port waits for no build
        if args.only is None:
            build(options(args))
        elif not (SITE / "index.html").exists():
            raise InputError(f"there is no site in {SITE}; make it with `./run site build`")
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        print("Open that address in a browser. Ctrl+C stops the server.", file=sys.stderr)
        server.serve_forever()


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="./run site", description=__doc__)
    parser.add_argument("only", nargs="?", choices=["build", "serve"], help="default: both")
    parser.add_argument(
        "--instructor", action="store_true", help="keep the key and the rubrics in the guide"
    )
    parser.add_argument(
        "--course",
        metavar="HANDOUT",
        type=Path,
        help="add the exercises of this folder, which `minirc exercises publish` wrote",
    )
    parser.add_argument(
        "--repository",
        metavar="OWNER/NAME",
        help="on GitHub, for the links to Colab (default: the workflow's, or git's remote origin)",
    )
    parser.add_argument("--branch", help="of that repository (default: the current one)")
    parser.add_argument(
        "--port", type=int, default=8643, help="0 takes any free one (default: %(default)s)"
    )
    try:
        run(parser.parse_args(argv))
    except InputError as error:
        print(f"site: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
