"""The lab's web server: one page, and a POST for each method of Bench. It serves no file.

Any site that you visit can send requests to your own computer, so the lab answers only those that
its own page sent, to an address that names this computer.
"""

import errno
import logging
import re
import socket
import threading

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from minirc.errors import InputError
from minirc.lab.bench import ACTIONS, Bench

LOOPBACK = "127.0.0.1"
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for the end of an SSH tunnel
MOST_BYTES = 400_000  # of a request
HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(bench: Bench) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    one_at_a_time = threading.Lock()  # a pass switches a model's mode and what it records

    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host", "")
        if not OWN_HOST.fullmatch(host):
            abort(403, f"the lab answers only at {LOOPBACK} and localhost")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "the lab answers only its own page")

    @app.get("/")
    def page() -> str:
        return bench.html()

    @app.post(f"/<any{ACTIONS}:name>")
    def act(name: str) -> Response:
        try:
            body = request.get_json()
        except RecursionError:
            body = None
        if not isinstance(body, dict):
            abort(400, "a request is one JSON object")
        with one_at_a_time:
            return jsonify(bench.reply(name, body))

    @app.errorhandler(InputError)
    def mistake(error: InputError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> tuple[Response, int]:
        causes = {413: "the text is too long for the lab; shorten it"}
        causes[500] = "the model failed; the terminal in which the lab runs has the details"
        return jsonify(error=causes.get(error.code or 500, error.description)), error.code or 500

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    return app


def listen(port: int) -> socket.socket:
    """Take the port, on this computer alone. 0 is any free one."""
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "is in use, perhaps by another lab" if taken else f"cannot be used ({error})"
        raise InputError(
            f"port {port} {cause}; choose another with --port, or --port 0 for any free one"
        ) from error


def server_on(listener: socket.socket, app: Flask) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # every click is a request
    port, fd = listener.getsockname()[1], listener.fileno()
    return make_server(LOOPBACK, port, app, threaded=True, fd=fd)
