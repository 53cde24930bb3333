"""Whom the lab's server answers, and how the command starts it."""

import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from minirc.cli import main
from minirc.lab.server import MOST_BYTES, create_app, listen
from tests.support.labs import PASSAGE, QUESTION, on_bench, table_of, tiny_lm

PLUGIN = """
import minirc
from minirc import nn


@minirc.reader.part("attention", "mine")
class Mine(nn.Module):
    attention_maps = {"weights": ("passage", "question")}

    def __init__(self, features):
        self.out_features = 2 * features

    def forward(self, context, question, context_mask, question_mask):
        weights = nn.tap(minirc.softmax(context @ question.mT, mask=question_mask[:, None, :]))
        return minirc.concatenate([context, weights @ question], axis=-1), weights
"""


@pytest.fixture
def lab():
    """Flask's test client, which opens no socket, and a good request."""
    bench, request = on_bench(tiny_lm())
    return create_app(bench).test_client(), request


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("127.0.0.1:8642", "http://127.0.0.1:8642", 200),
        ("localhost:9000", None, 200),
        ("elsewhere.invalid:8642", "http://elsewhere.invalid:8642", 403),
        ("localhost.elsewhere.invalid", None, 403),
        ("127.0.0.1:8642", "http://elsewhere.invalid", 403),
        ("127.0.0.1:8642", "http://127.0.0.1:8888", 403),
        ("127.0.0.1:8642", "null", 403),
    ],
)
def test_it_answers_only_its_own_page_at_its_own_address(lab, host, origin, status):
    client, request = lab
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert client.post("/view", json=request, headers=headers).status_code == status
    assert client.get("/", headers=headers).status_code == status


def test_a_request_that_is_too_large_or_no_json_object_gets_a_message(lab):
    client, request = lab
    for body, kind, status in [
        (json.dumps(request | {"prompt": "a" * MOST_BYTES}), "application/json", 413),
        (json.dumps(request), "text/plain", 415),
        ("{", "application/json", 400),
        ("[]", "application/json", 400),
        ("[" * 100_000, "application/json", 400),
    ]:
        reply = client.post("/view", data=body, content_type=kind)
        assert (reply.status_code, list(reply.json)) == (status, ["error"])


def test_it_loads_no_model_and_serves_no_file_that_a_request_names(lab, tmp_path):
    client, request = lab
    tiny_lm().save(tmp_path / "model")
    for name in (str(tmp_path / "model"), None, ["a"]):
        assert (
            "has not loaded" in client.post("/view", json=request | {"model": name}).json["error"]
        )
    for path in ("/static/lab.js", "/lab/lab.js", "/menu", "/_read"):
        assert client.post(path, json=request).status_code == 404
        assert client.get(path).status_code in (404, 405)


def test_its_page_refers_to_nothing_outside_itself(lab):
    page = lab[0].get("/").text
    assert "default-src 'none'" in page
    assert re.findall(r'(?:src|href)="(.*?)"', page) == ["data:,"]


def test_requests_at_the_same_time_do_not_share_their_edits(lab):
    client, request = lab
    names = [each["id"] for each in client.post("/view", json=request).json["view"]["maps"]]
    edits = [[], *([{"kind": "knock_out", "map": name}] for name in names)]

    def reply(listed):
        return client.application.test_client().post("/view", json=request | {"edits": listed}).text

    alone = list(map(reply, edits))
    assert len(set(alone)) == len(edits)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reply, edits * 3)) == alone * 3


def test_it_listens_on_loopback_and_a_port_in_use_gets_a_clear_error(capsys):
    with listen(0) as taken:
        address, port = taken.getsockname()
        assert address == "127.0.0.1"
        assert main(["lab", "--port", str(port)]) == 1
    assert re.search(f"port {port} is in use.*--port", capsys.readouterr().err)


def test_a_model_that_is_not_there_is_named(capsys, tmp_path):
    assert main(["lab", "--port", "0", "--model", str(tmp_path / "runn")]) == 1
    assert "runn does not exist" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_the_command_serves_a_run_with_a_plugin_and_its_program_runs_alone(tmp_path):
    def python(code):
        return subprocess.check_output([sys.executable, "-c", code], text=True)

    plugin, model = tmp_path / "mine.py", str(tmp_path / "model")
    plugin.write_text(PLUGIN, encoding="utf-8")
    saving = f"tiny_reader(attention='mine').save({model!r})"
    python(f"{PLUGIN}\nfrom tests.support.readers import tiny_reader\n{saving}")
    command = [
        sys.executable,
        "-m",
        "minirc",
        "lab",
        "--port=0",
        "--model",
        model,
        "--plugin",
        plugin,
    ]
    request = {"model": model, "passage": PASSAGE, "question": QUESTION}
    request["edits"] = [{"kind": "knock_out", "map": "attention.weights"}]

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as lab:
        try:
            port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\n", lab.stdout.readline())[1])

            def send(method, path):
                with closing(HTTPConnection("127.0.0.1", port)) as connection:
                    body = json.dumps(request) if method == "POST" else None
                    connection.request(method, path, body, {"Content-Type": "application/json"})
                    return connection.getresponse().read().decode()

            page, view, program = send("GET", "/"), send("POST", "/view"), send("POST", "/program")
        finally:
            lab.send_signal(signal.SIGINT)
        assert "Traceback" not in lab.communicate(timeout=30)[1]

    names = re.findall(r'"name": "(.*?)"', page)
    assert names == [model, "the packaged reader", "the packaged language model"]
    printed = re.findall(r"(?m)^  (\d\.\d{6})", python(json.loads(program)["text"]))
    expected = table_of(json.loads(view))[:, :2].T.ravel()
    assert list(map(float, printed)) == pytest.approx(expected, abs=5.1e-4)
