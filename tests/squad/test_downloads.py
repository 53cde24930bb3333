import errno
import hashlib
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest

from minirc.cli import main
from minirc.errors import InputError
from minirc.squad import downloads
from minirc.squad.downloads import Download, cached, download

GOOD, MIRROR = b"the real file " * 10_000, b"the same file, packed otherwise"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, body, length = {
            "/good": (200, GOOD, len(GOOD)),
            "/mirror": (200, MIRROR, len(MIRROR)),
            "/no-length": (200, GOOD, None),
            "/cut": (200, GOOD[:100_000], len(GOOD)),
            "/cut-no-length": (200, GOOD[:100_000], None),
            "/altered": (200, GOOD.upper(), len(GOOD)),
            "/sign-in": (200, b"<html>Sign in</html>", None),
            "/error": (503, b"<html>Try later</html>", None),
        }[self.path]
        self.send_response(status)
        if length:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "my cache"


@pytest.fixture(autouse=True)
def server(monkeypatch, cache):
    """A loopback server. The real addresses are out of every test's reach."""
    monkeypatch.setattr(downloads, "DOWNLOADS", {})
    monkeypatch.setenv("MINIRC_CACHE", str(cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def offer(server, name, *routes):
    hashes = {
        f"http://127.0.0.1:{server.server_port}/{route}": hashlib.sha256(
            MIRROR if route == "mirror" else GOOD
        ).hexdigest()
        for route in routes
    }
    downloads.DOWNLOADS[name] = Download(f"{name}.bin", hashes)


def test_the_command_fetches_each_file_once(server, cache, capsys):
    offer(server, "train", "good")
    offer(server, "dev", "no-length")
    assert cached("train") is None
    assert main(["download", "squad"]) == main(["download", "squad"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines() == [str(cache / "train.bin"), str(cache / "dev.bin")] * 2
    assert "B/s" in err
    assert cached("train").read_bytes() == cached("dev").read_bytes() == GOOD
    assert server.requests == ["/good", "/no-length"]


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ("cut", "the transfer failed"),
        ("cut-no-length", "wrong hash"),
        ("altered", "wrong hash"),
        ("sign-in", "wrong hash"),
        ("error", "503"),
    ],
)
def test_a_failed_download_leaves_nothing_behind(server, cache, capsys, route, cause):
    offer(server, "glove", route)
    assert main(["download", "glove"]) == 1
    err = capsys.readouterr().err
    assert cause in err
    assert f"save it as {cache / 'glove.bin'}" in err
    assert not list(cache.iterdir())


def test_the_second_address_has_its_own_hash(server):
    offer(server, "glove", "cut", "mirror")
    assert download("glove").read_bytes() == download("glove").read_bytes() == MIRROR
    assert server.requests == ["/cut", "/mirror"]


def test_a_damaged_copy_is_replaced(server):
    offer(server, "dev", "good")
    download("dev").write_bytes(b"damaged")
    assert download("dev").read_bytes() == GOOD


def fail_halfway(monkeypatch, fail):
    def transfer(self, url, path, _):
        with open(path, "wb") as file:
            file.write(b"half")
        fail()

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", transfer)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_download_leaves_nothing_behind(server, cache, monkeypatch, stop):
    offer(server, "glove", "good")
    # A test run in the background may have inherited an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    fail_halfway(monkeypatch, lambda: signal.raise_signal(stop))
    try:
        assert main(["download", "glove"]) == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not list(cache.iterdir())


def test_a_full_disk_says_how_to_move_the_cache(server, cache, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    offer(server, "glove", "good")
    fail_halfway(monkeypatch, full)
    with pytest.raises(InputError, match=r"No space left.*MINIRC_CACHE"):
        download("glove")
    assert not list(cache.iterdir())


def test_the_default_cache_is_the_systems(monkeypatch):
    monkeypatch.delenv("MINIRC_CACHE")
    assert downloads.cache_folder() == pooch.os_cache("minirc")
