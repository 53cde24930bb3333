"""The site that `./run site build` made, served under a sub-path, as slowly as a test wishes."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler
from urllib.parse import urlsplit

from website import SITE
from website.__main__ import Server

PATH = "/courses/attention/"
NO_OTHER_HOST = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; report-uri /refused"


class Host(SimpleHTTPRequestHandler):
    """An old web server, which knows nothing of WebAssembly or of .mjs."""

    def translate_path(self, path):
        path = urlsplit(path).path
        self.server.asked.append(path)
        self.server.before_sending(path)
        self.is_withheld = path.endswith(self.server.missing)
        self.directory = self.server.folder
        is_there = path.startswith(PATH) and not self.is_withheld
        return super().translate_path(path.removeprefix(PATH) if is_there else "/nowhere")

    def guess_type(self, path):
        is_new = path.endswith((".wasm", ".mjs"))
        return "application/octet-stream" if is_new else super().guess_type(path)

    def end_headers(self):
        self.send_header("Content-Security-Policy", NO_OTHER_HOST)
        super().end_headers()

    def do_POST(self):
        """The browser reports that a page asked another host for something."""
        self.server.faults.append(self.rfile.read(int(self.headers["Content-Length"])))

    def send_error(self, code, *args):
        if not self.is_withheld and self.path != "/favicon.ico":
            self.server.faults.append(self.path)
        super().send_error(code, *args)

    def log_message(self, *args):
        pass


@contextmanager
def serving(missing=(), before_sending=lambda path: None, folder=SITE):
    """A request for any file but the site's fails the test."""
    assert (folder / "index.html").exists(), "run `./run site build` first"
    with Server(("127.0.0.1", 0), partial(Host, directory=folder)) as server:
        vars(server).update(missing=missing, before_sending=before_sending, folder=folder)
        server.asked, server.faults = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.site = f"http://127.0.0.1:{server.server_port}{PATH}"
        try:
            yield server
        finally:
            server.shutdown()
    assert server.asked
    assert not server.faults


@contextmanager
def visit(new_tab, **options):
    """A tab, and a server with these options. A script's error fails the test."""
    with serving(**options) as server:
        tab = new_tab()
        tab.server, tab.site, tab.asked = server, server.site, server.asked
        try:
            yield tab
        finally:
            tab.close()
    assert not tab.errors
